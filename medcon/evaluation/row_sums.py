"""Running sums of a table's rows, the inner loop of every prediction task."""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

#: Columns summed at a time: as many as the vector registers hold.
STRIP = 128


def _add_rows_intrinsic(_: Any, total: Any, table: Any, ids: Any, first: Any, last: Any) -> Any:
    """total += table[ids[i]] for i in range(first, last), for rows of STRIP float32.

    As one LLVM vector, `total` stays in registers. A loop over an array would store it each time.
    """
    row = ir.VectorType(ir.FloatType(), STRIP)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        total, table, ids = (
            context.make_array(kind)(context, builder, value).data
            for kind, value in zip(signature.args[:3], values, strict=False)
        )
        total, table = (builder.bitcast(data, row.as_pointer()) for data in (total, table))
        running = cgutils.alloca_once_value(builder, builder.load(total, align=4))
        with cgutils.for_range(builder, values[4], start=values[3]) as loop:
            token = builder.load(builder.gep(ids, [loop.index]))
            added = builder.load(builder.gep(table, [token]), align=4)
            builder.store(builder.fadd(builder.load(running), added), running)
        builder.store(builder.load(running), total, align=4)

    return numba.void(total, table, ids, numba.int64, numba.int64), emit


_add_rows: Any = intrinsic(_add_rows_intrinsic)


def prefix_sums(
    ids: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    table: np.ndarray,
    scales: np.ndarray,
    out: np.ndarray,
) -> None:
    """out[v, i] = scales[v, i] · Σ table[ids[starts[i]:ends[v, i]]].

    Tokens are always added in order, so a prefix gets the same bits in any set of cases.
    """
    strip = _aligned_strip(len(table))
    for first in range(0, table.shape[1], STRIP):
        width = min(STRIP, table.shape[1] - first)
        strip[:, :width] = table[:, first : first + width]
        _sum_strip(ids, starts, ends, strip, scales, out, first, width)


def _aligned_strip(rows: int) -> np.ndarray:
    """A load that straddles two cache lines takes twice as long."""
    room = np.zeros(rows * STRIP + 16, np.float32)
    skipped = -room.ctypes.data % 64 // 4
    return room[skipped : skipped + rows * STRIP].reshape(rows, STRIP)


@numba.njit(cache=True, nogil=True)
def _sum_strip(
    ids: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    strip: np.ndarray,
    scales: np.ndarray,
    out: np.ndarray,
    first: int,
    width: int,
) -> None:
    total = np.zeros(STRIP, np.float32)
    start = reached = -1
    for case in range(len(starts)):
        for variant in range(len(ends)):
            end = ends[variant, case]
            if starts[case] != start or end < reached:
                start = reached = starts[case]
                total[:] = 0
            _add_rows(total, strip, ids, reached, end)
            reached, scale = end, scales[variant, case]
            for j in range(np.uint64(width)):
                out[variant, case, np.uint64(first) + j] = total[j] * scale
