"""The loss on the training rows, its gradient, and the rows that give its curvature."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from torch import Tensor

from mgnam.training.networks.cells import Cells
from mgnam.training.networks.design import Design, Received
from mgnam.training.networks.groves import Groves
from mgnam.training.rows import Rows
from mgnam.training.threads import in_parallel

LEAST_CURVATURE_ROWS = 2048
CURVATURE_ROWS_PER_WEIGHT = 24


@dataclass(frozen=True)
class Pass:
    """What a forward pass leaves for the derivatives."""

    theta: Tensor
    value: float
    scores: np.ndarray
    by_score: np.ndarray  # the value's derivative in each row's score
    received: Received


@dataclass(frozen=True)
class Sample:
    """Rows that stand for all in the curvature, which shapes the steps but not the optimum."""

    design: Design
    rows: np.ndarray
    weights: np.ndarray


class TrainingLoss:
    """The weighted mean of the rows' loss, over the target's dispersion."""

    def __init__(
        self, groves: Groves, rows: Rows, random: np.random.Generator, dispersion: float = 1
    ) -> None:
        self.groves, self.rows, self._random = groves, rows, random
        self.weights = rows.shares / dispersion
        cells = in_parallel(lambda term: Cells.of(term, rows.columns, rows.shares), groves.terms)
        self.design = Design(groves, cells)
        self.mass = self.design.to_cells(rows.shares)  # each cell's share of the weight
        self._samples: dict[tuple[int, bool], Sample] = {}

    def at(self, theta: Tensor) -> Pass:
        y, loss, offset = self.rows.y, self.rows.loss, self.rows.offset
        scores, by_score = np.empty(len(y)), np.empty(len(y))

        def chunk_loss(rows: slice, chunk: np.ndarray) -> float:
            scores[rows] = chunk if offset is None else chunk + offset[rows]
            value, gradient = loss.value_and_gradient(y[rows], scores[rows])
            np.multiply(self.weights[rows], gradient, out=by_score[rows])
            return float(np.einsum("i,i", self.weights[rows], value))

        values, received = self.design.forward(theta)
        value = sum(self.design.by_chunk(values, float(theta[0]), chunk_loss))
        return Pass(theta, value, scores, by_score, received)

    def gradient(self, at: Pass) -> Tensor:
        return self.design.gradient(at.theta, at.received, at.by_score)

    def term_means(self, theta: Tensor) -> tuple[float, ...]:
        weighted = self.design.forward(theta)[0] * self.mass
        return tuple(float(weighted[span].sum()) for span in self.design.spans)

    def sample_size(self, weights: int) -> int:
        """A power of two, so that few samples are drawn; or all the rows."""
        wanted = 2 ** round(np.log2(CURVATURE_ROWS_PER_WEIGHT * weights))
        return min(max(wanted, LEAST_CURVATURE_ROWS), self.design.rows)

    def sample(self, size: int, merged: bool) -> Sample:
        """Rare cells are favoured, as they alone inform some weights."""
        if (size, merged) not in self._samples:
            rows, weights = np.arange(self.design.rows), self.weights
            if size < len(rows):
                chance = np.minimum(size * self._importance, 1)
                rows = np.flatnonzero(self._draws < chance)
                weights = weights[rows] / chance[rows]
            is_whole = merged and len(rows) == self.design.rows
            design = self.design if is_whole else self.design.taken(rows, merged)
            self._samples[size, merged] = Sample(design, rows, weights)
        return self._samples[size, merged]

    @cached_property
    def _importance(self) -> np.ndarray:
        """Sums to 1. Each term gives an equal share to each of its cells."""
        rarity = np.zeros(self.design.cells)
        for span in self.design.spans:
            used = span.start + np.flatnonzero(self.mass[span])
            rarity[used] = 1 / (len(self.design.spans) * len(used) * self.mass[used])
        return self.rows.shares * self.design.to_rows(rarity)

    @cached_property
    def _draws(self) -> np.ndarray:
        return self._random.random(self.design.rows)
