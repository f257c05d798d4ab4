import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import torch
from joblib import cpu_count
from py4j.protocol import Py4JJavaError

from medcon.config.train import Train
from medcon.errors import MedconError
from medcon.training import launch as launching
from medcon.training.launch import choose_backend, is_chief, launch
from medcon.training.spark_workers import _diagnose
from tests.training import scenarios
from tests.training.scenarios import check_arithmetic, outcomes_in

SCRIPT = [sys.executable, scenarios.__file__]
slow = pytest.mark.slow
both_backends = pytest.mark.parametrize("backend", ["horovod", "torch"])
mainly_horovod = pytest.mark.parametrize("backend", ["horovod", pytest.param("torch", marks=slow)])


def run(*command):
    environment = {k: v for k, v in os.environ.items() if not k.endswith("_NUM_THREADS")}
    # Far below the hour for which a scenario's stalled worker sleeps.
    done = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=240)
    assert done.returncode == 0, done.stderr
    return outcomes_in(done.stdout), done.stderr


def test_one_worker_is_this_process():
    def work(collective, value):
        return os.getpid(), collective.size, collective.gather(collective.sum_(value))

    pid, size, value = launch(work, (torch.tensor([3]),), Train())
    assert (pid, size, value.tolist(), is_chief()) == (os.getpid(), 1, [3], True)


@both_backends
def test_two_workers_sum_gather_share_the_cores_and_show_progress(backend):
    outcomes, terminal = run(*SCRIPT, backend, "cpu", "arithmetic")
    check_arithmetic(outcomes["arithmetic"])
    assert outcomes["arithmetic"]["threads"] == [max(1, cpu_count() // 2)] * 2
    assert [line.split(" ", 1)[1] for line in terminal.splitlines()] == ["progress from rank 0"]


@both_backends
@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_each_worker_has_its_own_gpu(backend):
    outcomes, _ = run(*SCRIPT, backend, "cuda", "arithmetic")
    check_arithmetic(outcomes["arithmetic"])
    assert outcomes["arithmetic"]["devices"] == [0, 1]


@slow
def test_under_horovodrun_its_processes_are_the_workers():
    # horovodrun's servers listen on every interface unless their socket is chosen for them.
    launcher = Path(__file__).with_name("horovodrun_on_loopback.py")
    outcomes, _ = run(sys.executable, launcher, "-np", "2", *SCRIPT, "auto", "cpu", "arithmetic")
    check_arithmetic(outcomes["arithmetic"])


@mainly_horovod
def test_a_workers_error_arrives_as_its_message(backend):
    outcomes, terminal = run(*SCRIPT, backend, "cpu", "refusal")
    assert outcomes["refusal"] == "The counts are stale.\nRun `medcon count`."
    assert terminal == ""


@mainly_horovod
def test_a_dead_worker_is_named(backend):
    outcomes, _ = run(*SCRIPT, backend, "cpu", "death")
    assert outcomes["death"].startswith("Training worker 1 was killed")


@slow
@both_backends
def test_a_stalled_or_frozen_worker_ends_the_job(backend):
    outcomes, _ = run(*SCRIPT, backend, "cpu", "stall", "freeze")
    assert outcomes["stall"] == outcomes["freeze"]
    assert outcomes["stall"].startswith("A training worker stalled: the others waited 3 seconds")


@slow
def test_a_bug_in_a_worker_keeps_its_traceback():
    outcomes, _ = run(*SCRIPT, "horovod", "cpu", "bug")
    assert "Traceback" in outcomes["bug"]
    assert outcomes["bug"].endswith("ZeroDivisionError: division by zero")


@mainly_horovod
def test_a_killed_driver_leaves_no_worker(backend):
    with subprocess.Popen([*SCRIPT, backend, "cpu", "idle"], stdout=subprocess.PIPE) as driver:
        workers = [psutil.Process(int(driver.stdout.readline().split()[1])) for _ in range(2)]
        driver.kill()
    _, alive = psutil.wait_procs(workers, timeout=60)
    assert [worker for worker in alive if worker.status() != psutil.STATUS_ZOMBIE] == []


def test_sparks_reason_for_refusing_a_barrier_job_reaches_the_user(spark):
    with pytest.raises(Py4JJavaError) as refusal:
        spark.sparkContext.range(2, numSlices=2).barrier().mapPartitions(iter).coalesce(1).collect()
    assert "Barrier execution mode does not allow" in str(_diagnose([], refusal.value))


def test_without_horovod_auto_falls_to_torch_and_asking_for_it_names_the_remedy(monkeypatch):
    assert choose_backend("auto") == "horovod"
    monkeypatch.setattr(launching.importlib.util, "find_spec", lambda name: None)
    assert choose_backend("auto") == "torch"
    with pytest.raises(MedconError, match="medcon setup --horovod"):
        choose_backend("horovod")


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_asking_for_an_absent_gpu_is_refused():
    with pytest.raises(MedconError, match="no GPU"):
        launch(lambda collective: None, (), Train(device="cuda"))
