"""Independent pieces of work, side by side on the cores. The kernels release the GIL."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

from joblib import cpu_count
from threadpoolctl import threadpool_limits

from medcon.progress import bar

#: Each thread holds a few hundred megabytes at MIMIC-IV's size.
_MOST_THREADS = 8


def side_by_side[Result](work: Iterable[Callable[[], Result]], label: str) -> list[Result]:
    """The results, in order. One BLAS thread each makes them independent of the cores."""
    with threadpool_limits(1), ThreadPoolExecutor(min(cpu_count(), _MOST_THREADS)) as pool:
        try:
            return [piece.result() for piece in bar(list(map(pool.submit, work)), label)]
        finally:  # so that an interruption does not wait for all the work
            pool.shutdown(cancel_futures=True)
