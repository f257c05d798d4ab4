"""Workers as child processes of this one, talking over loopback only.

Each has a private connection to the driver. The task goes down it and the outcome comes back, and
when either end dies the other sees it close. Horovod's own launcher is not used: it listens on
every interface, and reports a failure as an exit code alone.
"""

import gc
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection, Pipe, wait
from pathlib import Path
from typing import Any

import cloudpickle

from medcon.training.failures import RESUME_HINT, Failure, LostContact, explain
from medcon.training.worker import Task, threads_for_each

LOOPBACK = "lo" if sys.platform == "linux" else "lo0"
THREAD_VARIABLES = ("OMP", "MKL", "OPENBLAS", "NUMBA")
# How long after a worker loses contact the driver waits to learn why.
CAUSE_SECONDS = 2.0


def run_locally(task: Task) -> Any:
    """Rank 0's result. However this ends, no worker is left running."""
    workers = task.settings.workers
    with ExitStack() as stack:
        task, meeting = stack.enter_context(_meeting_point(task, workers))
        children = [
            stack.enter_context(_child(rank, _environment(rank, workers) | meeting))
            for rank in range(workers)
        ]
        message = cloudpickle.dumps(task)
        for child in children:
            with suppress(OSError):  # already dead, which _await_outcomes reports
                child.connection.send_bytes(message)
        return _await_outcomes(children, task.settings.stall_seconds)


@dataclass
class _Child:
    rank: int
    process: subprocess.Popen[bytes]
    connection: Connection

    def outcome(self) -> Any:
        try:
            return self.connection.recv()
        except (EOFError, OSError):
            return Failure(f"Training worker {self.rank} {_fate(self.process)}. {RESUME_HINT}")


def _fate(process: subprocess.Popen[bytes]) -> str:
    code = process.wait()
    if code == -signal.SIGKILL:
        return "was killed (the system does that when memory runs out)"
    return f"died of {signal.Signals(-code).name}" if code < 0 else f"exited with status {code}"


def _await_outcomes(children: list[_Child], stall_seconds: float) -> Any:
    running = {child.connection: child for child in children}
    outcomes: dict[int, Any] = {}
    timeout = None
    while running and (ready := wait(running, timeout)):
        for child in [child for connection, child in running.items() if connection in ready]:
            outcomes[child.rank] = running.pop(child.connection).outcome()
        failures = [outcome for outcome in outcomes.values() if isinstance(outcome, Failure)]
        if any(not failure.is_symptom for failure in failures):
            break
        timeout = CAUSE_SECONDS if failures else stall_seconds
    if failures:
        raise explain(failures)
    if running:
        raise LostContact(stall_seconds)
    return outcomes[0]


@contextmanager
def _child(rank: int, environment: dict[str, str]) -> Iterator[_Child]:
    ours, theirs = Pipe()
    with theirs:
        command = [sys.executable, "-m", __name__, str(theirs.fileno())]
        process = subprocess.Popen(
            command, env=environment, stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()]
        )
    try:
        yield _Child(rank, process, ours)
    finally:
        process.kill()
        process.wait()
        ours.close()


def _environment(rank: int, workers: int) -> dict[str, str]:
    threads = threads_for_each(workers)
    settings = {f"{library}_NUM_THREADS": threads for library in THREAD_VARIABLES} | {
        "RANK": rank,
        "LOCAL_RANK": rank,
        "WORLD_SIZE": workers,
        "LOCAL_WORLD_SIZE": workers,
        "HOROVOD_RANK": rank,
        "HOROVOD_LOCAL_RANK": rank,
        "HOROVOD_SIZE": workers,
        "HOROVOD_LOCAL_SIZE": workers,
        "HOROVOD_CONTROLLER": "gloo",
        "HOROVOD_CPU_OPERATIONS": "gloo",
        "HOROVOD_GLOO_IFACE": LOOPBACK,
        "GLOO_SOCKET_IFNAME": LOOPBACK,
        "NCCL_SOCKET_IFNAME": LOOPBACK,
        "PYTHONPATH": os.pathsep.join(sys.path),
        "PYTHONSAFEPATH": 1,
        "PYTHONUNBUFFERED": 1,
    }
    return os.environ | {name: str(value) for name, value in settings.items()}


@contextmanager
def _meeting_point(task: Task, workers: int) -> Iterator[tuple[Task, dict[str, str]]]:
    """Where the workers learn each other's ports: a file for torch, a server for Horovod."""
    if task.backend == "torch":
        with tempfile.TemporaryDirectory(prefix="medcon-") as folder:
            yield replace(task, rendezvous=f"file://{Path(folder, 'rendezvous')}"), {}
        return
    from horovod.runner.http.http_server import RendezvousHandler, RendezvousHTTPServer

    with RendezvousHTTPServer(("127.0.0.1", 0), RendezvousHandler, verbose=False) as server:
        server.scope_size = {"global": workers, "local_localhost": workers}
        server.scope_size |= {f"cross_{rank}": 1 for rank in range(workers)}
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        address = {"ADDR": "127.0.0.1", "PORT": str(server.server_port)}
        try:
            yield task, {f"HOROVOD_GLOO_RENDEZVOUS_{key}": value for key, value in address.items()}
        finally:
            server.shutdown()


def _serve(driver: Connection) -> None:
    """A child's whole life. It stays after reporting, so that its peers do not lose contact."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the driver's to handle
    gc.set_threshold(100_000)  # or importing torch would search its objects over and over
    message = driver.recv_bytes()
    watcher = threading.Thread(target=_exit_with, args=(driver,))
    watcher.start()
    try:
        result = cloudpickle.loads(message).run()
        outcome = cloudpickle.dumps(result if os.environ["RANK"] == "0" else None)
    except BaseException as error:
        outcome = cloudpickle.dumps(Failure.of(error))
    with suppress(OSError):
        driver.send_bytes(outcome)
    watcher.join()


def _exit_with(driver: Connection) -> None:
    wait([driver])
    os._exit(1)


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
