"""Workers as Spark tasks: through `horovod.spark.run`, or TorchDistributor for torch.distributed.

Both launchers bring the workers' output to the driver, and neither brings their exceptions. So a
worker that fails prints its failure on one marked line, which the driver picks out of the stream.
"""

import io
import json
import os
import re
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import asdict
from functools import partial
from typing import Any, TextIO

from py4j.protocol import Py4JJavaError
from pyspark.sql import SparkSession

from medcon.errors import MedconError
from medcon.lake.session import spark_session
from medcon.progress import log
from medcon.training.failures import RESUME_HINT, Failure, explain
from medcon.training.worker import RANK_VARIABLES, Task

FAILURE_MARK = "medcon-worker-failure:"
HOROVOD_PREFIX = re.compile(r"^\[\d+\]<std(out|err)>:")


def run_on_executors(task: Task) -> Any:
    spark, workers = spark_session(), task.settings.workers
    log.info(
        "Starting %d %s workers on the executors; each needs a free task slot",
        workers,
        task.backend,
    )
    relay, work = Relay(sys.stderr), partial(_work, task)
    try:
        with redirect_stderr(relay), redirect_stdout(relay):
            if task.backend == "torch":
                return _start_torch(spark, work, workers)
            relay.on_failure = lambda: _cancel_horovod(spark)
            with _signal_handlers_kept():
                return _start_horovod(spark, work, workers)
    except Exception as error:
        raise _diagnose(relay.failures, error) from error


def _start_horovod(spark: SparkSession, work: Callable[[], Any], workers: int) -> Any:
    import horovod.spark

    interface = os.environ.get("HOROVOD_GLOO_IFACE")  # by default Horovod tries them all
    return horovod.spark.run(
        work,
        num_proc=workers,
        use_gloo=True,
        nics=interface and {interface},
        executable=spark.sparkContext.pythonExec,
        stdout=sys.stdout,
        stderr=sys.stderr,
        verbose=0,
    )[0]


def _cancel_horovod(spark: SparkSession) -> None:
    """On Spark, Horovod waits for every worker to exit, and a stalled one never would."""
    from horovod.spark.driver import job_id

    spark.sparkContext.cancelJobGroup(f"horovod.spark.run.{job_id.JOB_ID}")


@contextmanager
def _signal_handlers_kept() -> Iterator[None]:
    """Horovod leaves its own in place, after which Ctrl-C and `kill` would do nothing."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _start_torch(spark: SparkSession, work: Callable[[], Any], workers: int) -> Any:
    from pyspark.ml.torch.distributor import TorchDistributor

    use_gpu = float(spark.conf.get("spark.task.resource.gpu.amount", "0") or 0) >= 1
    return TorchDistributor(workers, local_mode=False, use_gpu=use_gpu).run(work)


def _work(task: Task) -> Any:
    try:
        _keep_to_own_gpus(task.backend)
        result = task.run()
    except Exception as error:
        print(f"\n{FAILURE_MARK}{json.dumps(asdict(Failure.of(error)))}", file=sys.stderr)
        sys.stderr.flush()
        os._exit(1)
    return result if os.environ[RANK_VARIABLES[task.backend]] == "0" else None


def _keep_to_own_gpus(backend: str) -> None:
    """Use the GPU that Spark gave this task. TorchDistributor sees to that by itself."""
    if backend == "horovod":
        from horovod.spark.task import get_available_devices

        if devices := get_available_devices():
            os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(devices)


def _diagnose(failures: list[Failure], error: Exception) -> MedconError:
    if failures:
        return explain(failures)
    # Py4J's own first line names only the call; Spark's says why it refused or ended the job.
    cause = error.java_exception.getMessage() if isinstance(error, Py4JJavaError) else error
    summary = str(cause).strip().partition("\n")[0]
    return MedconError(f"A training worker died or could not start ({summary}). {RESUME_HINT}")


class Relay(io.TextIOBase):
    """Passes the workers' lines on until one reports a failure; what follows is launcher noise."""

    def __init__(self, terminal: TextIO) -> None:
        self.failures: list[Failure] = []
        self.on_failure: Callable[[], None] = lambda: None
        self._terminal = terminal
        self._unfinished = ""

    def write(self, text: str) -> int:
        *lines, self._unfinished = (self._unfinished + text).split("\n")
        for line in lines:
            self._take(HOROVOD_PREFIX.sub("", line))
        return len(text)

    def _take(self, line: str) -> None:
        if line.startswith(FAILURE_MARK):
            self.failures.append(Failure(**json.loads(line.removeprefix(FAILURE_MARK))))
            self.on_failure()
        elif line.strip() and not self.failures:
            print(line, file=self._terminal, flush=True)
