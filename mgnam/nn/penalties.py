"""h1, h2 and h3 in closed form, on the constrained terms alone.

A term is ``sum_k v_k s(z_k)`` with ``z_k = w_k . x + b_k`` and `s` logistic, so its slope in a
direction `d` is ``sum_k c_k s'(z_k)`` with ``c_k = v_k (w_k . d)``. Each penalty is the mean of
``max(0, margin - slope) ** 2`` over some points, and they differ only in the direction:

- h1: up one feature
- h2: up one feature and down a lesser one, in separate terms, where the two are equal
- h3: up one feature and down a lesser one, inside a grove, anywhere
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from mgnam.constraints import KINDS, Kind
from mgnam.nn.network import Network, logistic_slope

MARGIN = 1e-3  # the paper's epsilon, in score per standard deviation of an input
CURVATURE_ENTRIES = 4096  # of more shortfalls than this, the curvature takes a sample


@dataclass(frozen=True)
class Part:
    """A network's share in the slopes."""

    network: Network
    span: slice  # of theta
    directions: Tensor  # a row for each slope, a column for each of the network's inputs

    def units(self, theta: Tensor, points: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """``s(z_k)`` at each point, ``w_k . d`` for each direction, and ``v_k``."""
        [(w, b)], v = self.network.unpack(theta[self.span])
        return torch.addmm(b, w, points).sigmoid_(), self.directions @ w.T, v


class Penalty:
    """The penalties on one grove, or on the separate terms of one group."""

    def __init__(self, parts: Sequence[Part], kinds: Sequence[Kind], points: Tensor) -> None:
        self.parts, self.points = parts, points
        self.kinds = torch.tensor([KINDS.index(kind) for kind in kinds])  # of each slope
        self._weight = 1 / points.shape[1]  # points added later must not dilute the others

    def add_points(self, points: Tensor) -> None:
        self.points = torch.cat([self.points, points], dim=1)

    def violated(self, theta: Tensor, slack: float) -> Tensor:
        """For h1, h2 and h3: whether a slope is negative at one of the points."""
        negative = self._shortfalls(theta)[0].amax(1) > MARGIN + slack
        return torch.bincount(self.kinds[negative], minlength=len(KINDS)) > 0

    def value_and_gradient(self, theta: Tensor, lambdas: Tensor) -> tuple[float, Tensor]:
        """``lambdas @ (h1, h2, h3)``, and its gradient in `theta`."""
        shortfalls, forward = self._shortfalls(theta)
        weights = self._weight * lambdas[self.kinds]
        pull = -2 * weights.unsqueeze(1)
        gradient = torch.zeros_like(theta)
        for part, (s, ds, along, v) in zip(self.parts, forward, strict=True):
            [(w_gradient, b_gradient)], v_gradient = part.network.unpack(gradient[part.span])
            by_c = pull * (shortfalls @ ds.T)
            by_z = ((pull * along * v).T @ shortfalls).mul_(ds.addcmul_(ds, s, value=-2))
            w_gradient += (by_c * v).T @ part.directions + by_z @ self.points.T
            b_gradient += by_z.sum(1, keepdim=True)
            v_gradient += (by_c * along).sum(0)
        return float(weights @ shortfalls.square_().sum(1)), gradient

    def curvature(self, theta: Tensor, lambdas: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """The Gauss-Newton curvature, with the positions in `theta` to which it belongs."""
        shortfalls, forward = self._shortfalls(theta)
        weights = 2 * self._weight * lambdas[self.kinds]
        slope, point = (shortfalls * weights.unsqueeze(1)).nonzero().unbind(1)
        if not len(slope):
            return
        stride = -(-len(slope) // CURVATURE_ENTRIES)
        slope, point = slope[::stride], point[::stride]
        x, blocks = self.points[:, point], []
        for part, (s, ds, along, v) in zip(self.parts, forward, strict=True):
            by_v = ds[:, point] * along.T[:, slope]
            by_b = by_v * v.unsqueeze(1) * (1 - 2 * s[:, point])
            turned = (ds[:, point] * v.unsqueeze(1)).unsqueeze(1) * part.directions.T[:, slope]
            blocks += [(by_b.unsqueeze(1) * x + turned).flatten(0, 1), by_b, by_v]
        jacobian = torch.cat(blocks) * (stride * weights[slope]).sqrt()
        positions = [torch.arange(part.span.start, part.span.stop) for part in self.parts]
        yield torch.cat(positions), jacobian @ jacobian.T

    def _shortfalls(self, theta: Tensor) -> tuple[Tensor, list[tuple[Tensor, ...]]]:
        """``max(0, margin - slope)`` by slope and point, and each part's forward pass."""
        shortfalls = self.points.new_full((len(self.kinds), self.points.shape[1]), MARGIN)
        forward: list[tuple[Tensor, ...]] = []
        for part in self.parts:
            s, along, v = part.units(theta, self.points)
            ds = logistic_slope(s)
            shortfalls.addmm_(along * v, ds, alpha=-1)
            forward.append((s, ds, along, v))
        return shortfalls.relu_(), forward
