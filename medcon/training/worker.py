"""What a worker does: join the group, then run the training function."""

import logging
import multiprocessing
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from medcon.config.train import Train
from medcon.progress import log, show_progress

#: The variable by which each backend's launcher tells a process its rank.
RANK_VARIABLES = {"horovod": "HOROVOD_RANK", "torch": "RANK"}


@dataclass(frozen=True)
class Task:
    """A training function and its arguments, with how its workers reach each other."""

    function: Callable[..., Any]
    args: Sequence[Any]
    settings: Train
    backend: str
    rendezvous: str = "env://"
    shows_progress: bool = field(default_factory=lambda: log.isEnabledFor(logging.INFO))

    def run(self) -> Any:
        """Be one of the workers. The launcher has put this one's rank in the environment."""
        from medcon.training.backends import Group, HorovodGroup, TorchGroup

        # Or numba's and tqdm's locks get names, and are reported as leaks when a worker is ended.
        multiprocessing.set_start_method("fork", force=True)
        group: Group
        if self.backend == "horovod":
            group = HorovodGroup(self.settings)
        else:
            group = TorchGroup(self.settings, self.rendezvous)
        _share_cores(group.local_size)
        if self.shows_progress:
            show_progress()
        if group.rank > 0:
            log.setLevel(logging.WARNING)
        return self.function(group, *self.args)


def threads_for_each(workers: int) -> int:
    """The user's OMP_NUM_THREADS, or else an equal share of the cores that this process may use."""
    from joblib import cpu_count

    return int(os.environ.get("OMP_NUM_THREADS") or max(1, cpu_count() // workers))


def _share_cores(workers: int) -> None:
    import numba
    import torch
    from threadpoolctl import threadpool_limits

    threads = threads_for_each(workers)
    numba.set_num_threads(min(threads, numba.get_num_threads()))
    threadpool_limits(threads)
    torch.set_num_threads(threads)
