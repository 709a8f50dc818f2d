"""The model on the training rows: its scores, and their derivatives in the weights."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from mgnam.training.networks.cells import Cells
from mgnam.training.networks.groves import Groves
from mgnam.training.networks.kernels import add_cells, add_rows
from mgnam.training.networks.network import Network
from mgnam.training.threads import in_parallel

CHUNK_ROWS = 16_384  # a chunk's arrays stay in the cache
FEW_CELLS = 512  # terms with no more are evaluated together, whatever padding that takes
TERMS_AT_ONCE = 4
MANY_INPUTS = 200_000  # over all cells
Result = TypeVar("Result")
Received = list[list[Tensor]]  # by stack, what each layer received


@dataclass(frozen=True)
class Stack:
    """Terms of one shape, evaluated in one call. Those with fewer cells are padded."""

    network: Network
    positions: Tensor  # in theta, by term and weight
    points: Tensor  # by term, input and cell
    cells: slice  # among all cells


class Design:
    """Arrays over cells hold those of every stack, one after another."""

    def __init__(self, groves: Groves, cells: Sequence[Cells]) -> None:
        self.groves, self.rows = groves, len(cells[0].of_row)
        self.stacks: list[Stack] = []
        self.spans = [slice(0)] * len(cells)  # each term's cells among all
        self.points = [own.points for own in cells]
        self._index = np.empty((len(cells), self.rows), dtype=np.uint32)
        self.cells = 0
        for terms in _alike(groves, cells):
            self._add_stack(terms, cells)

    @property
    def is_mostly_groves(self) -> bool:
        """Whether evaluating the networks is more work than taking their values to the rows."""
        return sum(stack.points.numel() for stack in self.stacks) >= max(
            self._index.size, MANY_INPUTS
        )

    def taken(self, rows: np.ndarray, merged: bool) -> Design:
        """Of some rows. Unless `merged`, each row is a cell of its own in every term."""
        cells = [
            Cells(points, index.take(rows) - span.start).compact(merged)
            for points, index, span in zip(self.points, self._index, self.spans, strict=True)
        ]
        return Design(self.groves, cells)

    def forward(self, theta: Tensor) -> tuple[np.ndarray, Received]:
        """The terms' values in the cells."""
        passes = [s.network.activations(theta.take(s.positions), s.points) for s in self.stacks]
        return _joined([values for values, _ in passes]), [received for _, received in passes]

    def by_chunk(
        self, values: np.ndarray, intercept: float, use: Callable[[slice, np.ndarray], Result]
    ) -> list[Result]:
        """Sum the cells' values in each chunk of rows, and hand it on while it is in the cache."""

        def chunk(start: int) -> Result:
            scores = np.full(min(CHUNK_ROWS, self.rows - start), intercept)
            add_cells(values, self._index, start, scores)
            return use(slice(start, start + CHUNK_ROWS), scores)

        return in_parallel(chunk, range(0, self.rows, CHUNK_ROWS))

    def to_rows(self, values: np.ndarray, intercept: float = 0.0) -> np.ndarray:
        return np.concatenate(self.by_chunk(values, intercept, lambda _, scores: scores))

    def to_cells(self, by_row: np.ndarray) -> np.ndarray:
        totals, terms = np.zeros(self.cells), range(len(self._index))
        # Enough work in each part to be worth handing to a thread.
        at_once = TERMS_AT_ONCE * (1 + 4 * CHUNK_ROWS // self.rows)
        parts = [terms[first : first + at_once] for first in terms[::at_once]]
        in_parallel(lambda part: add_rows(by_row, self._index, part, totals), parts)
        return totals

    def tangent(self, theta: Tensor, received: Received, move: Tensor) -> np.ndarray:
        """The derivative of each row's score along a move of the weights."""
        changes = [
            stack.network.tangent(weights, layers, move.take(stack.positions))
            for stack, weights, layers in self.each(theta, received)
        ]
        return self.to_rows(_joined(changes), float(move[0]))

    def gradient(self, theta: Tensor, received: Received, by_row: np.ndarray) -> Tensor:
        """The gradient in `theta` of ``by_row @ scores``."""
        totals = torch.from_numpy(self.to_cells(by_row))
        gradient = torch.full_like(theta, by_row.sum())
        for stack, weights, layers in self.each(theta, received):
            by_cell = totals[stack.cells].view(len(weights), -1)
            gradient.put_(stack.positions, stack.network.gradient(weights, layers, by_cell))
        return gradient

    def jacobian(self, theta: Tensor, received: Received) -> Tensor:
        """By weight and row, where each row is a cell of its own."""
        jacobian = theta.new_empty(len(theta), self.rows)
        jacobian[0] = 1
        for stack, weights, layers in self.each(theta, received):
            part = stack.network.jacobian(weights, layers).flatten(0, 1)
            jacobian.index_copy_(0, stack.positions.view(-1), part)
        return jacobian

    def each(
        self, theta: Tensor, received: Received
    ) -> Iterator[tuple[Stack, Tensor, list[Tensor]]]:
        for stack, layers in zip(self.stacks, received, strict=True):
            yield stack, theta.take(stack.positions), layers

    def _add_stack(self, terms: list[int], cells: Sequence[Cells]) -> None:
        first, widest = self.cells, max(self.points[t].shape[1] for t in terms)
        if len(terms) == 1:
            points = self.points[terms[0]][None]
        else:
            points = np.zeros((len(terms), len(self.points[terms[0]]), widest))
        for t, padded in zip(terms, points, strict=True):
            count = self.points[t].shape[1]
            if len(terms) > 1:
                padded[:, :count] = self.points[t]
            self.points[t], self.spans[t] = padded[:, :count], slice(self.cells, self.cells + count)
            np.add(cells[t].of_row, self.cells, out=self._index[t], casting="unsafe")
            self.cells += widest
        network = self.groves.networks[terms[0]]
        starts = torch.tensor([[self.groves.spans[t].start] for t in terms])
        positions = starts + torch.arange(network.size)
        self.stacks.append(
            Stack(network, positions, torch.from_numpy(points), slice(first, self.cells))
        )


def _alike(groves: Groves, cells: Sequence[Cells]) -> list[list[int]]:
    """The terms, by the shape of their networks and the rough number of their cells."""
    alike: dict[object, list[int]] = {}
    for t, network in enumerate(groves.networks):
        magnitude = (cells[t].points.shape[1] // FEW_CELLS).bit_length()
        alike.setdefault((type(network), network.inputs, network.hidden, magnitude), []).append(t)
    return list(alike.values())


def _joined(by_stack: list[Tensor]) -> np.ndarray:
    return np.concatenate([values.numpy().ravel() for values in by_stack])
