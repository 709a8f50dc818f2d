"""What training minimizes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from mgnam.constraints import KINDS
from mgnam.training.networks.construction import Construction, Links, in_steps
from mgnam.training.networks.loss import Pass, TrainingLoss
from mgnam.training.networks.penalties import Penalty


@dataclass(frozen=True)
class Point:
    steps: Tensor
    value: float
    forward: Pass
    links: Links
    penalty_gradient: Tensor


class Objective:
    """A function of the construction's steps. With nothing constructed, they are the weights."""

    def __init__(
        self,
        loss: TrainingLoss,
        penalties: Sequence[Penalty],
        construction: Construction,
        ridge: float,
    ) -> None:
        self.loss, self.penalties, self.construction = loss, penalties, construction
        self.lambdas = torch.zeros(len(KINDS), dtype=torch.float64)
        self.ridges = torch.full_like(construction.lower, ridge / loss.rows.count)  # by weight
        self.ridges[0] = 0  # the intercept is free

    def at(self, steps: Tensor) -> Point:
        """Equation 16: loss + lambda1 h1 + lambda2 h2 + lambda3 h3, and a ridge."""
        theta, links = self.construction.weights(steps)
        forward = self.loss.at(theta)
        gradient = self.ridges * theta
        value = forward.value + float(gradient @ theta) / 2
        for penalty in self._in_force():
            h, h_gradient = penalty.value_and_gradient(theta, self.lambdas)
            value, gradient = value + h, gradient + h_gradient
        return Point(steps, value, forward, links, gradient)

    def gradient(self, point: Point) -> Tensor:
        return in_steps(self.loss.gradient(point.forward) + point.penalty_gradient, point.links)

    def penalty_curvatures(self, point: Point) -> list[tuple[Tensor, Tensor]]:
        """For each penalty: the positions of its weights, and its curvature in them."""
        return [
            (penalty.positions.view(-1), penalty.curvature(point.forward.theta, self.lambdas))
            for penalty in self._in_force()
        ]

    def _in_force(self) -> Sequence[Penalty]:
        return self.penalties if self.lambdas.any() else ()
