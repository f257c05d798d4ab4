"""One writer, or any number of readers, on an output folder. A killed holder leaves no lock."""

import fcntl
import os
import random
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from upath import UPath

from medcon.errors import MedconError
from medcon.lake.manifest import Manifest, read_manifest
from medcon.progress import log
from medcon.storage import is_local, write_atomically

#: A lease that has not been renewed for this long belongs to a run that was killed.
LEASE_SECONDS = 60.0
RETRY_SECONDS = 3.0

#: Mounted object stores refuse to open a file for appending.
_NO_APPEND = os.O_RDWR | os.O_CREAT

_held = threading.local()


@contextmanager
def lock(output: UPath, shared: bool = False) -> Iterator[None]:
    """Waits for other runs. A thread that holds the lock may take it again."""
    held: dict[str, bool] = vars(_held)
    if str(output) in held:
        assert shared or not held[str(output)], "a shared lock cannot become exclusive"
        yield
        return
    with _file_lock(output, shared) if is_local(output) else lease(output, shared):
        held[str(output)] = shared
        try:
            yield
        finally:
            del held[str(output)]


@contextmanager
def lock_after(output: UPath, stage: str, shared: bool = False) -> Iterator[Manifest]:
    """The lock, and the manifest of the stage that must have finished."""
    read_manifest(output, stage)  # first, or the lock would make a folder that was mistyped
    with lock(output, shared):
        yield read_manifest(output, stage)


@contextmanager
def _file_lock(output: UPath, shared: bool) -> Iterator[None]:
    mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    with ExitStack() as stack:
        try:
            output.mkdir(parents=True, exist_ok=True)
            file = os.open(f"{output.path}/.lock", _NO_APPEND, 0o666)
            stack.callback(os.close, file)
        except OSError as error:
            raise MedconError(f"Cannot write to {output}: {error.strerror}") from None
        try:
            fcntl.flock(file, mode | fcntl.LOCK_NB)
        except BlockingIOError:
            _say_waiting(output)
            fcntl.flock(file, mode)
        except OSError:  # a mounted object store, or a network disk without locks
            stack.enter_context(lease(output, shared))
        yield


@contextmanager
def lease(output: UPath, shared: bool) -> Iterator[None]:
    """A lock for object stores: write a claim, then look for others, and step back if there are.

    Of two claims the later always sees the earlier, as listings are consistent with writes.
    """
    claim = output / ".leases" / f"{uuid.uuid4().hex}.{'shared' if shared else 'exclusive'}"
    if not _stake(claim):
        _say_waiting(output)
        while not _stake(claim):
            time.sleep(random.uniform(0, RETRY_SECONDS))
    released = threading.Event()
    renewal = threading.Thread(target=_renew, args=(claim, released), daemon=True)
    renewal.start()
    try:
        yield
    finally:
        released.set()
        renewal.join()
        claim.unlink(missing_ok=True)


def _stake(claim: UPath) -> bool:
    write_atomically(claim, b"")
    claim.fs.invalidate_cache()
    now = claim.stat().st_mtime  # the store's clock, not this machine's
    others = (other for other in claim.parent.iterdir() if other.name != claim.name)
    rivals = [other for other in others if ".exclusive" in (other.suffix, claim.suffix)]
    if any(_is_live(rival, now) for rival in rivals):
        claim.unlink()
        return False
    return True


def _is_live(claim: UPath, now: float) -> bool:
    try:
        return now - claim.stat().st_mtime < LEASE_SECONDS
    except FileNotFoundError:
        return False


def _renew(claim: UPath, released: threading.Event) -> None:
    while not released.wait(LEASE_SECONDS / 6):
        with suppress(OSError):  # five more tries remain
            write_atomically(claim, b"")


def _say_waiting(output: UPath) -> None:
    log.info("Waiting for another run to finish with %s", output)
