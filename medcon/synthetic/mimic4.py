"""Writes synthetic patients as files in MIMIC-IV's layout."""

from collections.abc import Iterator
from contextlib import ExitStack

import numpy as np
from isal.igzip import IGzipFile
from upath import UPath

from medcon import storage
from medcon.errors import MedconError
from medcon.progress import bar
from medcon.synthetic.cells import Columns, header, lines
from medcon.synthetic.draws import FULL_SIZE, check_request, chunk_starts, draw_chunk
from medcon.synthetic.tables import ChunkTables, Phrases, dictionaries
from medcon.synthetic.world import World, build_world

_NOTE_FILE = "SYNTHETIC.txt"
_NOTE = """These files are synthetic: no row describes a real person.

They have the layout of MIMIC-IV 2.2, and were made by
    medcon synth --patients {patients} --seed {seed} --length {length:g} --breadth {breadth:g}

The ICD codes and drug names are real, but what goes with what is invented.
truth.csv gives the planted condition behind each token.
"""


def write_mimic4(
    output: UPath | str, patients: int, seed: int = 0, length: float = 1.0, breadth: float = 1.0
) -> None:
    """Write `hosp/*.csv.gz`, `truth.csv` and a note that the data is synthetic under `output`.

    `length` multiplies the events of a stay, and `breadth` the diagnosis and procedure codes.
    """
    check_request(patients, seed, length, breadth)
    folder, world = storage.locate(str(output)), build_world(breadth)
    _claim(folder)
    written = _write_tables(folder / "hosp", _pieces(world, patients, seed, length))
    for partial in written:
        partial.rename(partial.with_suffix(""))
    truth = "".join(f"{token},{condition}\n" for token, condition in world.truth().items())
    storage.write_atomically(folder / "truth.csv", f"token,condition\n{truth}".encode())
    note = _NOTE.format(patients=patients, seed=seed, length=length, breadth=breadth)
    storage.write_atomically(folder / _NOTE_FILE, note.encode())


def _claim(folder: UPath) -> None:
    """Refuse a folder that may hold real records, and mark ours before anything is in it."""
    if (folder / _NOTE_FILE).exists():
        return
    if folder.is_file() or (folder.exists() and any(folder.iterdir())):
        raise MedconError(f"{folder} holds other files. Name a new or empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    storage.write_atomically(folder / _NOTE_FILE, _NOTE.splitlines()[0].encode())


def _pieces(world: World, patients: int, seed: int, length: float) -> Iterator[tuple[str, Columns]]:
    yield from dictionaries().items()
    phrases = Phrases(world)
    for first in bar(chunk_starts(patients), "Synthetic patients (thousands)"):
        chunk = draw_chunk(world, first, patients, seed, length)
        tables = ChunkTables(world, phrases, chunk, np.random.default_rng([seed, first, 1]))
        yield from ((name, getattr(tables, name)()) for name in FULL_SIZE)


def _write_tables(folder: UPath, pieces: Iterator[tuple[str, Columns]]) -> list[UPath]:
    """Append each piece to its table, under a name that no reader takes for a whole table."""
    folder.mkdir(parents=True, exist_ok=True)
    streams: dict[UPath, IGzipFile] = {}
    with ExitStack() as stack:
        for name, columns in pieces:
            path = folder / f"{name}.csv.gz.partial"
            if path not in streams:
                file = stack.enter_context(path.open("wb"))
                streams[path] = stack.enter_context(IGzipFile("", "wb", 1, file, mtime=0))
                streams[path].write(header(columns))
            streams[path].write(lines(columns))
    return list(streams)
