"""Run a training function on one worker or several, wherever this process finds itself."""

import importlib.util
import os
from collections.abc import Callable, Sequence
from typing import Any, cast

from medcon.config.train import Train
from medcon.errors import MedconError
from medcon.training.worker import RANK_VARIABLES, Task


def launch[Result](function: Callable[..., Result], args: Sequence[Any], settings: Train) -> Result:
    """Call `function(collective, *args)` on every worker, and return rank 0's result.

    Under `horovodrun` or `torchrun` this process is itself a worker, and gets its own result.
    Otherwise `settings.workers` workers start: on the executors if Spark runs on a cluster, else
    on this machine. One worker needs no other process.
    """
    if backend := outside_launcher():
        return cast(Result, Task(function, args, settings, backend).run())
    if settings.workers == 1:
        from medcon.training.collective import Alone

        return function(Alone(settings.device), *args)
    task = Task(function, args, settings, choose_backend(settings.backend))
    return cast(Result, _launcher()(task))


def is_chief() -> bool:
    """Whether this process should write the results: all but ranks above 0 of an outside launch."""
    backend = outside_launcher()
    return backend is None or os.environ[RANK_VARIABLES[backend]] == "0"


def outside_launcher() -> str | None:
    """The backend whose launcher started this process, if one did."""
    if "HOROVOD_RANK" in os.environ:
        return "horovod"
    return "torch" if "TORCHELASTIC_RUN_ID" in os.environ else None


def choose_backend(wanted: str) -> str:
    """`auto` is Horovod where it is installed, and torch.distributed elsewhere."""
    has_horovod = importlib.util.find_spec("horovod") is not None
    if wanted == "horovod" and not has_horovod:
        raise MedconError(
            "Horovod is not installed. Run `medcon setup --horovod`, or set train.backend=torch."
        )
    return "horovod" if has_horovod and wanted != "torch" else "torch"


def _launcher() -> Callable[[Task], Any]:
    from medcon.lake.session import on_cluster

    if on_cluster():
        from medcon.training.spark_workers import run_on_executors

        return run_on_executors
    from medcon.training.local_workers import run_locally

    return run_locally
