"""Columns of the design matrix, made a chunk of rows at a time and never held whole."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from mgnam.training.adaptive import kernels
from mgnam.training.adaptive.blocks import Block
from mgnam.training.adaptive.gaussian import NormalEquations
from mgnam.training.threads import in_parallel

CHUNK_ROWS = 1024  # a chunk stays in the cache
LEAST_CHUNKS, MOST_PARTS = 16, 4  # rows are split alike for any number of threads
SINGLE_PRECISION_FROM = 5e6  # rows times columns squared


class Design:
    """A column of ones, and then the stated directions of each block."""

    def __init__(self, cells: np.ndarray, parts: Sequence[tuple[Block, np.ndarray]]) -> None:
        self._cells = cells  # (scales, rows)
        self.width = 1 + sum(len(directions) for _, directions in parts)
        is_large = cells.shape[1] * self.width**2 > SINGLE_PRECISION_FROM
        self.dtype = np.float32 if is_large else np.float64
        order = max((len(block.key) for block, _ in parts), default=1)
        self._factors = np.full((self.width, order), -1)
        self._factors[0, 0] = 0
        functions, scales, column = [np.ones((1, cells[0].max() + 1))], [0], 1
        for block, directions in parts:
            own = self._factors[column : column + len(directions)]
            column += len(directions)
            for axis, indices in enumerate(np.unravel_index(directions, block.shape)):
                used, place = indices, np.arange(len(indices))
                if block.is_table:
                    used, place = np.unique(indices, return_inverse=True)
                own[:, axis] = len(scales) + place
                functions.append(block.bases[axis].at_cells[used])
                scales += [block.key[axis]] * len(used)
        self._scales = np.array(scales)
        self._functions = np.zeros((len(scales), max(f.shape[1] for f in functions)), self.dtype)
        first = 0
        for table in functions:
            self._functions[first : first + len(table), : table.shape[1]] = table
            first += len(table)

    def chunks(
        self, weights: np.ndarray, starts: range | None = None
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """Some rows, and their weighted columns as (columns, rows). The next overwrites them."""
        weights = weights.astype(self.dtype, copy=False)
        gathered = np.empty((len(self._scales), CHUNK_ROWS), self.dtype)
        products = np.empty((self.width, CHUNK_ROWS), self.dtype)
        tables = self._scales, self._functions, self._factors
        for start in starts or range(0, len(weights), CHUNK_ROWS):
            rows = slice(start, start + CHUNK_ROWS)
            kernels.multiply_out(self._cells, start, *tables, weights[rows], gathered, products)
            yield rows, products[:, : len(weights[rows])]

    def normal_equations(self, weight: np.ndarray, weighted_target: np.ndarray) -> NormalEquations:
        """Of weighted least squares: ``Z' diag(weight) Z`` and ``Z' weighted_target``."""
        root = np.sqrt(weight)
        target, root = (weighted_target / root).astype(self.dtype), root.astype(self.dtype)

        def sums(starts: range) -> tuple[np.ndarray, np.ndarray]:
            gram, moments = np.zeros((self.width, self.width)), np.zeros(self.width)
            for rows, columns in self.chunks(root, starts):
                gram += columns @ columns.T
                moments += columns @ target[rows]
            return gram, moments

        starts = range(0, len(root), CHUNK_ROWS)
        count = min(len(starts) // LEAST_CHUNKS + 1, MOST_PARTS)
        (gram, moments), *others = in_parallel(sums, [starts[at::count] for at in range(count)])
        for more_gram, more_moments in others:
            gram += more_gram
            moments += more_moments
        return NormalEquations(gram, moments, 2 * float(np.finfo(self.dtype).eps))
