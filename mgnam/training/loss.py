"""The loss on the training rows, its gradient, and its Gauss-Newton curvature."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from mgnam.training.cells import Cells
from mgnam.training.groves import Groves
from mgnam.training.network import logistic_slope
from mgnam.training.rows import Rows

CURVATURE_ROWS = (2048, 8192)  # the least and the most
CURVATURE_ROWS_PER_WEIGHT = 24


@dataclass(frozen=True)
class Pass:
    """What a forward pass leaves for the derivatives."""

    theta: Tensor
    value: float
    scores: Tensor
    received: list[list[Tensor]]  # by term, then by layer


class Loss:
    """The weighted mean of the log loss, or of half the squared error."""

    def __init__(self, groves: Groves, rows: Rows, random: np.random.Generator) -> None:
        self.groves, self.classify, self.total_weight = groves, rows.classify, rows.total_weight
        self.y, self.shares = torch.tensor(rows.y), torch.from_numpy(rows.shares)
        self.cells = [Cells.of(term, rows.columns, rows.shares) for term in groves.terms]
        self._terms = list(zip(groves.networks, groves.spans, self.cells, strict=True))
        self._sample, self._sample_shares = self._draw_sample(random)
        self._sample_cells = [cells.index[self._sample].long() for cells in self.cells]

    def at(self, theta: Tensor) -> Pass:
        scores, received = theta[0].repeat(len(self.y)), []
        for network, span, cells in self._terms:
            values, layers = network.activations(theta[span], cells.points)
            scores += values.index_select(0, cells.index)
            received.append(layers)
        value = float(self.shares @ row_losses(scores, self.y, self.classify))
        return Pass(theta, value, scores, received)

    def gradient(self, at: Pass) -> Tensor:
        predicted = at.scores.sigmoid() if self.classify else at.scores
        pull = (predicted - self.y).mul_(self.shares)
        parts = [
            network.gradient(at.theta[span], received, cells.totals(pull))
            for (network, span, cells), received in zip(self._terms, at.received, strict=True)
        ]
        return torch.cat([pull.sum(0, keepdim=True), *parts])

    def curvature(self, at: Pass) -> Tensor:
        """From a sample of the rows. It only shapes the steps, so the optimum does not move."""
        weights = self._sample_shares
        if self.classify:
            weights = weights * logistic_slope(at.scores[self._sample].sigmoid())
        jacobian = weights.new_ones(self.groves.size, len(weights))
        for t, (network, span, _) in enumerate(self._terms):
            picked = self._sample_cells[t]
            received = [layer.gather(1, picked.expand(len(layer), -1)) for layer in at.received[t]]
            jacobian[span] = network.jacobian(at.theta[span], received)
        jacobian *= weights.sqrt()
        return jacobian @ jacobian.T

    def term_means(self, theta: Tensor) -> tuple[float, ...]:
        return tuple(
            float(network(theta[span], cells.points) @ cells.mass)
            for network, span, cells in self._terms
        )

    def _draw_sample(self, random: np.random.Generator) -> tuple[Tensor, Tensor]:
        """Rows and their weights. Rare cells are favoured, as they alone inform some weights."""
        size = int(np.clip(CURVATURE_ROWS_PER_WEIGHT * self.groves.size, *CURVATURE_ROWS))
        if len(self.y) <= size:
            return torch.arange(len(self.y)), self.shares
        rarity = torch.zeros_like(self.shares)
        for cells in self.cells:
            rarity += (1 / (len(cells.mass) * cells.mass)).index_select(0, cells.index)
        chance = (size * self.shares * rarity / len(self.cells)).clamp_(max=1)
        sample = (torch.from_numpy(random.random(len(chance))) < chance).nonzero().view(-1)
        return sample, self.shares[sample] / chance[sample]


def row_losses(scores: Tensor, y: Tensor, classify: bool) -> Tensor:
    if classify:
        return torch.nn.functional.softplus(scores).addcmul_(scores, y, value=-1)
    return (scores - y).square_().div_(2)
