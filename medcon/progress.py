"""What the user sees while work is under way."""

import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

log = logging.getLogger("medcon")


def show_progress() -> None:
    """Send medcon's messages to the terminal. Commands call this; library use stays silent."""
    if not log.handlers:
        handler = logging.StreamHandler()
        handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S"))
        log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False


@contextmanager
def step(text: str) -> Iterator[None]:
    log.info("%s ...", text)
    start = time.perf_counter()
    yield
    log.info("%s: done in %.1f s", text, time.perf_counter() - start)


def bar[Item](items: Iterable[Item], label: str, total: int | None = None) -> Iterable[Item]:
    """A progress bar, drawn only on a terminal and only for work that takes over two seconds."""
    from tqdm import tqdm

    hidden = None if log.isEnabledFor(logging.INFO) else True
    return tqdm(items, desc=label, total=total, delay=2, leave=False, disable=hidden)
