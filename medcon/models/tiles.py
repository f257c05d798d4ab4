"""A count matrix cut into tiles: dense along its common rows and columns, sparse elsewhere.

Token ids fall with frequency, so most counts lie in an L along the top and the left edge. There
matrix units do far better than any sparse loop. Both kinds of tile offer the same three products.
"""

import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numba
import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import embedding_bag

#: Cells in a dense tile: few enough for the CPU's cache, or enough to keep a GPU busy.
_TILE_CELLS = {"cpu": 2**21, "cuda": 2**26}
_FEWEST_ROWS = 256


def product_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware multiplies it natively. Parameters always stay float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.bfloat16 if native else torch.float32


def head_size(size: int) -> int:
    """How many of the commonest tokens make up the dense L."""
    return size if size <= 2048 else min(max(size // 8, 1024), 2048, 2**28 // size)


@dataclass(frozen=True)
class DenseTile:
    rows: slice
    columns: slice
    values: Tensor

    def products(self, left: Tensor, right: Tensor) -> Tensor:
        """left[w] · right[c] for each cell (w, c)."""
        return left[self.rows] @ right[self.columns].T

    def times(self, values: Tensor, right: Tensor) -> Tensor:
        return values @ right[self.columns]

    def transposed_times(self, values: Tensor, left: Tensor) -> Tensor:
        return values.T @ left[self.rows]

    def by_row(self, vector: Tensor) -> Tensor:
        """One number per row, shaped to combine with `values`."""
        return vector[self.rows, None]

    def by_column(self, vector: Tensor) -> Tensor:
        return vector[self.columns]

    def sums(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """Of each row, and of each column."""
        return values.sum(1).float(), values.new_ones(len(values)) @ values


@dataclass(frozen=True)
class _Pattern:
    """Where a sparse tile's cells are."""

    matrix: csr_array
    device: torch.device

    @cached_property
    def offsets(self) -> Tensor:
        return self._tensor(self.matrix.indptr)

    @cached_property
    def columns(self) -> Tensor:
        return self._tensor(self.matrix.indices)

    @cached_property
    def rows(self) -> Tensor:
        lengths = np.diff(self.matrix.indptr)
        return self._tensor(np.repeat(np.arange(len(lengths), dtype=np.int32), lengths))

    @cached_property
    def transposed(self) -> tuple[Tensor, Tensor, Tensor]:
        """Offsets and columns of the transpose, and the order that its values take."""
        numbers = np.arange(self.matrix.nnz, dtype=np.int32)
        numbered = csr_array((numbers, self.matrix.indices, self.matrix.indptr), self.matrix.shape)
        flipped = numbered.tocsc()
        return (
            self._tensor(flipped.indptr),
            self._tensor(flipped.indices),
            self._tensor(flipped.data),
        )

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device, torch.int32)


@dataclass(frozen=True)
class SparseTile:
    rows: slice
    columns: slice
    values: Tensor
    pattern: _Pattern

    def products(self, left: Tensor, right: Tensor) -> Tensor:
        left, right = left[self.rows].float(), right[self.columns].float()
        offsets, columns = self.pattern.offsets, self.pattern.columns
        if left.device.type == "cpu":  # torch's own kernel takes three times as long here
            arrays = (tensor.numpy() for tensor in (offsets, columns, left, right))
            return torch.from_numpy(_sampled_products(*arrays)).to(self.values.dtype)
        with warnings.catch_warnings(action="ignore"):  # that sparse tensors are in beta
            zeros = left.new_zeros(len(columns))
            cells = torch.sparse_csr_tensor(offsets, columns, zeros, (len(left), len(right)))
        return torch.sparse.sampled_addmm(cells, left, right.T).values().to(self.values.dtype)

    def times(self, values: Tensor, right: Tensor) -> Tensor:
        return sparse_times(self.pattern.offsets, self.pattern.columns, values, right[self.columns])

    def transposed_times(self, values: Tensor, left: Tensor) -> Tensor:
        offsets, rows, order = self.pattern.transposed
        return sparse_times(offsets, rows, values.index_select(0, order), left[self.rows])

    def by_row(self, vector: Tensor) -> Tensor:
        return vector[self.rows].index_select(0, self.pattern.rows)

    def by_column(self, vector: Tensor) -> Tensor:
        return vector[self.columns].index_select(0, self.pattern.columns)

    def sums(self, values: Tensor) -> tuple[Tensor, Tensor]:
        offsets, _, order = self.pattern.transposed
        return (
            _span_sums(values, self.pattern.offsets),
            _span_sums(values.index_select(0, order), offsets),
        )


Tile = DenseTile | SparseTile


def cut(
    matrix: csr_array, head_rows: int, head: int, device: torch.device, dtype: torch.dtype
) -> Iterator[Tile]:
    """The first `head_rows` rows whole, the others' first `head` columns, and the sparse rest."""
    height, size = matrix.shape
    corner = slice(head_rows, height), slice(head, size)
    for first, last, width in (0, head_rows, size), (head_rows, height, head):
        step = max(_TILE_CELLS[device.type] // max(width, 2 * head), _FEWEST_ROWS)
        for start in range(first, last, step):
            rows = slice(start, min(start + step, last))
            cells = torch.from_numpy(_dense(matrix.indptr[start : rows.stop + 1], matrix, width))
            yield DenseTile(rows, slice(0, width), cells.to(device).to(dtype))
    if head_rows < height:
        rest = matrix[corner]
        yield SparseTile(
            *corner, torch.from_numpy(rest.data).to(device, dtype), _Pattern(rest, device)
        )


def with_values(tile: Tile, values: Tensor) -> Tile:
    return replace(tile, values=values)


def sparse_times(offsets: Tensor, columns: Tensor, values: Tensor, table: Tensor) -> Tensor:
    """A CSR matrix times a table. torch's fastest way, on CPU and GPU, in any precision."""
    return embedding_bag(
        columns, table, offsets, mode="sum", per_sample_weights=values, include_last_offset=True
    )


def _span_sums(values: Tensor, offsets: Tensor) -> Tensor:
    return torch.segment_reduce(values.float(), "sum", offsets=offsets, unsafe=True)


def _dense(offsets: np.ndarray, matrix: csr_array, width: int) -> np.ndarray:
    cells = np.zeros((len(offsets) - 1, width), np.float32)
    _scatter(offsets, matrix.indices, matrix.data, cells)
    return cells


@numba.njit(cache=True)
def _scatter(
    offsets: np.ndarray, columns: np.ndarray, values: np.ndarray, cells: np.ndarray
) -> None:
    for row in range(len(cells)):
        for entry in range(offsets[row], offsets[row + 1]):
            if columns[entry] >= cells.shape[1]:
                break  # columns ascend
            cells[row, columns[entry]] = values[entry]


def _sampled_products(
    offsets: np.ndarray, columns: np.ndarray, left: np.ndarray, right: np.ndarray
) -> np.ndarray:
    products, threads = np.empty(len(columns), np.float32), torch.get_num_threads()
    fill = partial(_fill_products, offsets, columns, left, right, products, threads)
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(fill, range(threads)))
    return products


@numba.njit(cache=True, fastmath=True, nogil=True)
def _fill_products(
    offsets: np.ndarray,
    columns: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    products: np.ndarray,
    stride: int,
    first: int,
) -> None:
    """Rows shorten down the tile, so each thread takes them in strides."""
    for row in range(first, len(left), stride):
        for entry in range(offsets[row], offsets[row + 1]):
            word, context, total = left[row], right[columns[entry]], np.float32(0)
            for axis in range(len(word)):
                total += word[axis] * context[axis]
            products[entry] = total
