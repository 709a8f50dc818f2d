"""The loss on the training rows, its gradient, and its Gauss-Newton curvature."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from mgnam.training.cells import Cells
from mgnam.training.groves import Groves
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


class TrainingLoss:
    """The weighted mean of the rows' loss, over the target's dispersion."""

    def __init__(
        self, groves: Groves, rows: Rows, random: np.random.Generator, dispersion: float = 1
    ) -> None:
        self.groves, self.loss, self.count = groves, rows.loss, rows.count
        self.y, self.shares = rows.y, torch.from_numpy(rows.shares)
        self._weights = rows.shares / dispersion
        self.cells = [Cells.of(term, rows.columns, rows.shares) for term in groves.terms]
        self._terms = list(zip(groves.networks, groves.spans, self.cells, strict=True))
        self._sample, shares = self._draw_sample(random)
        self._sample_shares = shares / dispersion
        self._sample_cells = [cells.index[self._sample].long() for cells in self.cells]

    def at(self, theta: Tensor) -> Pass:
        scores, received = theta[0].repeat(len(self.y)), []
        for network, span, cells in self._terms:
            values, layers = network.activations(theta[span], cells.points)
            scores += values.index_select(0, cells.index)
            received.append(layers)
        value = float(self._weights @ self.loss.value(self.y, scores.numpy()))
        return Pass(theta, value, scores, received)

    def gradient(self, at: Pass) -> Tensor:
        by_row = torch.from_numpy(self._weights * self.loss.gradient(self.y, at.scores.numpy()))
        parts = [
            network.gradient(at.theta[span], received, cells.totals(by_row))
            for (network, span, cells), received in zip(self._terms, at.received, strict=True)
        ]
        return torch.cat([by_row.sum(0, keepdim=True), *parts])

    def curvature(self, at: Pass) -> Tensor:
        """From a sample of the rows. It only shapes the steps, so the optimum does not move."""
        information = self.loss.information(at.scores[self._sample].numpy())
        weights = self._sample_shares * torch.from_numpy(information)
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
