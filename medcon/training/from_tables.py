"""What each worker does: read its rows through Petastorm, and train the models on them."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from scipy.sparse import csr_array
from upath import UPath

from medcon.config import Settings
from medcon.counts import rows
from medcon.counts.pairs import MATRIX_OF
from medcon.counts.vocabulary import Vocabulary
from medcon.embeddings import Embeddings
from medcon.models.shard import Shard
from medcon.progress import step
from medcon.sequences import Sequences, offsets_of
from medcon.training.checkpoint import Checkpoints
from medcon.training.collective import Collective
from medcon.training.count_based import train_count_model
from medcon.training.feed import read_shard


def train_models(
    collective: Collective,
    checkpoint_folders: Mapping[str, UPath | None],
    files: Mapping[str, Sequence[UPath]],
    vocabulary: Vocabulary,
    settings: Settings,
) -> list[Embeddings]:
    """Train each model that `checkpoint_folders` names. `files` lists each table's files."""
    trained = []
    shards: dict[str, Shard] = {}
    for model, folder in checkpoint_folders.items():
        checkpoints = Checkpoints(folder, collective, settings.train.checkpoint_seconds)
        with step(f"Training {model}"):
            if matrix := MATRIX_OF.get(model):
                if matrix not in shards:
                    shards.clear()
                    shards[matrix] = read_counts(files[matrix], len(vocabulary), collective)
                result = train_count_model(model, shards[matrix], vocabulary, settings, checkpoints)
            else:
                from medcon.training.language import train_language_model

                parts = _read_trajectories(files["trajectories"], collective)
                result = train_language_model(
                    model, *parts, vocabulary, settings, collective, checkpoints
                )
        trained.append(result)
    return trained


def read_counts(files: Sequence[UPath], size: int, collective: Collective) -> Shard:
    """A worker owns the tokens whose training rows it reads, and is sent their validation rows."""
    table = _read(files, rows.SCHEMA.names, collective)
    train_ids, train = _split_matrix(table, "train", size)
    held_out_ids, held_out = _gathered(*_split_matrix(table, "validation", size), collective)
    del table
    anyone = collective.gather(torch.tensor(train_ids, device=collective.device)).cpu().numpy()
    unread = np.setdiff1d(np.arange(size), anyone)
    owned = np.union1d(train_ids, unread[collective.rank :: collective.size])
    train, held_out = _pick(train_ids, train, owned), _pick(held_out_ids, held_out, owned)
    return Shard(owned, train, held_out, collective)


def _read(
    files: Sequence[UPath], columns: Sequence[str], collective: Collective
) -> pa.Table | None:
    batches = list(read_shard(files, columns, collective.rank, collective.size))
    return pa.Table.from_batches(batches) if batches else None


def _split_matrix(table: pa.Table | None, split: str, size: int) -> tuple[np.ndarray, csr_array]:
    if table is None:
        return np.empty(0, np.int32), csr_array((0, size), dtype=np.float32)
    return rows.to_matrix(table.filter(pc.field("split") == split), size)


def _gathered(
    token_ids: np.ndarray, matrix: csr_array, collective: Collective
) -> tuple[np.ndarray, csr_array]:
    parts = (
        token_ids,
        np.diff(matrix.indptr).astype(np.int32),
        matrix.indices.astype(np.int32),
        matrix.data,
    )
    token_ids, lengths, columns, counts = (
        collective.gather(torch.tensor(part, device=collective.device)).cpu().numpy()
        for part in parts
    )
    return token_ids, csr_array(
        (counts, columns, offsets_of(lengths)), (len(lengths), matrix.shape[1])
    )


def _pick(token_ids: np.ndarray, matrix: csr_array, wanted: np.ndarray) -> csr_array:
    """A row for each wanted token: its own, or an empty one."""
    places = np.full(matrix.shape[1], len(token_ids))
    places[token_ids] = np.arange(len(token_ids))
    matrix.resize(len(token_ids) + 1, matrix.shape[1])
    return matrix[places[wanted]]


def _read_trajectories(
    files: Sequence[UPath], collective: Collective
) -> tuple[Sequences, Sequences]:
    table = _read(files, ("split", "tokens"), collective)
    train, validation = (
        Sequences.of(table.filter(pc.field("split") == split)["tokens"] if table else [])
        for split in rows.SPLITS
    )
    return train, validation
