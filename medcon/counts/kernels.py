"""Compiled loops that count pairs one row at a time, so that no dense matrix is ever held."""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

#: Ends a sequence in a stream of token ids.
END = -1

#: Row offsets, columns and values of a sparse matrix.
Csr = tuple[np.ndarray, np.ndarray, np.ndarray]
#: `places_by_token` of a stream, the stream, and the weight of a pair at each distance.
Windows = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]

_LOOK_AHEAD = 8
_compiled = numba.njit(cache=True, nogil=True)


@_compiled
def bags(ids: np.ndarray, offsets: np.ndarray, weights: np.ndarray) -> Csr:
    """The sequence-by-token matrix that adds `weights[token]` for each occurrence."""
    starts = np.zeros(len(offsets), np.int32)
    tokens, values = np.empty(len(ids), np.int32), np.empty(len(ids), np.float32)
    sums = np.zeros(len(weights), np.float64)
    used = 0
    for row in range(len(offsets) - 1):
        for token in ids[offsets[row] : offsets[row + 1]]:
            tokens[used] = token
            used += sums[token] == 0
            sums[token] += weights[token]
        for entry in range(starts[row], used):
            values[entry] = sums[tokens[entry]]
            sums[tokens[entry]] = 0
        starts[row + 1] = used
    return starts, tokens[:used], values[:used]


@_compiled
def _next_random(state: np.uint64) -> tuple[np.uint64, float]:
    """SplitMix64: the next state, and a number in [0, 1)."""
    state += np.uint64(0x9E3779B97F4A7C15)
    mixed = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state, np.int64(mixed >> np.uint64(11)) / 2.0**53


@_compiled
def draw_stream(
    ids: np.ndarray,
    offsets: np.ndarray,
    seeds: np.ndarray,
    keep: np.ndarray,
    floats: np.ndarray,
    draws: int,
) -> np.ndarray:
    """Subsampled copies of each sequence, with the tokens that float moved to random places."""
    stream = np.empty(draws * (len(ids) + len(seeds)) + 1, np.int32)
    stream[0], used = END, 1
    for row in range(len(seeds)):
        state = seeds[row]
        for _ in range(draws):
            first = used
            # Backwards, which windows cannot tell: floating tokens lead, so they are placed last.
            for position in range(offsets[row + 1] - 1, offsets[row] - 1, -1):
                token = ids[position]
                state, chance = _next_random(state)
                place = used
                if floats[token] and chance < keep[token]:
                    place = first + int(chance / keep[token] * (used - first + 1))
                    for later in range(used, place, -1):
                        stream[later] = stream[later - 1]
                stream[place] = token
                used += chance < keep[token]
            stream[used] = END
            used += 1
    return stream[:used]


@_compiled
def places_by_token(stream: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """For each token, where it stands in the stream: offsets, and places."""
    tallies = np.zeros(size + 1, np.int64)
    for token in stream:
        tallies[token + 1] += token != END
    starts = np.cumsum(tallies)
    places, cursors = np.empty(starts[-1], np.uint32), starts[:-1].copy()
    for place, token in enumerate(stream):
        if token != END:
            places[cursors[token]] = place
            cursors[token] += 1
    return starts, places


def _prefetch_intrinsic(_: Any, array: Any, index: Any) -> Any:
    """Start to fetch array[index]. These loops would otherwise spend most of their time waiting."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(data, [values[1]]), ir.IntType(8).as_pointer())
        flags = [ir.IntType(32)(flag) for flag in (0, 3, 1)]  # read, keep, data
        kind = ir.FunctionType(ir.VoidType(), [address.type, *(flag.type for flag in flags)])
        prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(prefetch, [address, *flags])

    return numba.void(array, numba.int64), emit


_prefetch: Any = intrinsic(_prefetch_intrinsic)


@_compiled
def _add_bags(sums: np.ndarray, centre: int, postings: Csr, contexts: Csr) -> None:
    starts, rows, weights = postings
    offsets, tokens, values = contexts
    last = len(rows) - 1
    for posting in range(starts[centre], starts[centre + 1]):
        _prefetch(offsets, rows[min(posting + 2 * _LOOK_AHEAD, last)])
        soon = offsets[rows[min(posting + _LOOK_AHEAD, last)]]
        for line in (0, 16, 32):
            _prefetch(tokens, soon + line)
            _prefetch(values, soon + line)
        row, weight = rows[posting], np.float64(weights[posting])
        for entry in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            if tokens[entry] > centre:
                break
            sums[np.uint32(tokens[entry])] += weight * values[entry]


@_compiled
def _add_windows(sums: np.ndarray, centre: int, windows: Windows) -> None:
    starts, places, stream, by_distance = windows
    for entry in range(starts[centre], starts[centre + 1]):
        soon = np.int64(places[min(entry + _LOOK_AHEAD, len(places) - 1)])
        _prefetch(stream, soon - 5)
        _prefetch(stream, soon + 5)
        for direction in (-1, 1):
            for distance, weight in enumerate(by_distance):
                token = stream[np.uint64(places[entry] + direction * (distance + 1))]
                if token == END:
                    break
                sums[np.uint32(token)] += weight * (token <= centre)


@_compiled
def _drain(sums: np.ndarray, last: int, columns: np.ndarray, values: np.ndarray, used: int) -> int:
    """Append the row's cells and clear it. Runs of 32 empty cells are skipped at once."""
    bits = sums.view(np.int64)
    for start in range(0, last + 1, 32):
        occupied = 0
        for step in range(32):
            occupied |= bits[np.uint64(start + step)]
        if occupied:
            for column in range(np.uint64(start), np.uint64(min(start + 32, last + 1))):
                columns[np.uint64(used)], values[np.uint64(used)] = column, sums[column]
                used += sums[column] > 0
                sums[column] = 0
    return used


@_compiled
def count_lower_rows(
    first: int, postings: Csr, contexts: Csr, own: np.ndarray, windows: Windows, out: Csr
) -> None:
    """Rows from `first` on, up to the diagonal, of postings · contexts plus the windows' pairs.

    `postings` is token by sequence, and `contexts` sequence by token with ascending columns.
    A position is not its own context: `own[w]` times each posting is taken off cell (w, w).
    """
    starts, columns, values = out
    sums = np.zeros(len(own) + 32, np.float64)
    for row in range(len(starts) - 1):
        centre = first + row
        _add_bags(sums, centre, postings, contexts)
        for weight in postings[2][postings[0][centre] : postings[0][centre + 1]]:
            sums[centre] -= np.float64(weight) * own[centre]
        _add_windows(sums, centre, windows)
        starts[row + 1] = _drain(sums, centre, columns, values, starts[row])


@_compiled
def join_triangles(lower: Csr, flipped_upper: Csr, out: Csr) -> None:
    """A whole matrix, from its lower triangle and from its transpose's."""
    starts, columns, values = out
    offsets, rows, cells = flipped_upper
    for column in range(len(offsets) - 1):
        starts[column + 1] += lower[0][column + 1] - lower[0][column]
        for row in rows[offsets[column] : offsets[column + 1]]:
            starts[np.uint32(row + 1)] += row != column
    starts[:] = np.cumsum(starts)
    cursors = starts[:-1] + np.diff(lower[0])
    for token in range(len(offsets) - 1):
        first, last = lower[0][token], lower[0][token + 1]
        columns[starts[token] : cursors[token]] = lower[1][first:last]
        values[starts[token] : cursors[token]] = lower[2][first:last]
        for entry in range(offsets[token], offsets[token + 1]):
            soon = cursors[rows[min(entry + 2 * _LOOK_AHEAD, len(rows) - 1)]]
            _prefetch(columns, soon)
            _prefetch(values, soon)
            row = np.uint32(rows[entry])
            if row != token:
                columns[cursors[row]], values[cursors[row]] = token, cells[entry]
                cursors[row] += 1


@_compiled
def add_rows(partials: Csr, order: np.ndarray, groups: np.ndarray, size: int, out: Csr) -> None:
    """Row i of `out` is the sum of the partial rows `order[groups[i]:groups[i + 1]]`."""
    offsets, tokens, cells = partials
    starts, columns, values = out
    sums = np.zeros(size + 32, np.float64)
    for row in range(len(groups) - 1):
        for partial in order[groups[row] : groups[row + 1]]:
            for entry in range(np.uint64(offsets[partial]), np.uint64(offsets[partial + 1])):
                sums[np.uint32(tokens[entry])] += cells[entry]
        starts[row + 1] = _drain(sums, size - 1, columns, values, starts[row])
