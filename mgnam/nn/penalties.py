"""h1, h2 and h3 in closed form, on the constrained terms alone.

A term is ``sum_k v_k s(z_k)`` with ``z_k = w_k . x + b_k`` and `s` logistic, so its slope in a
direction `d` is ``sum_k c_k s'(z_k)`` with ``c_k = v_k (w_k . d)``. Each penalty is the mean of
``max(0, margin - slope) ** 2`` over some points, and they differ only in the direction:

- h1: up one feature
- h2: up one feature and down a lesser one, in separate terms, where the two are equal
- h3: up one feature and down a lesser one, inside a grove, anywhere
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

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


class Penalty:
    """The penalties on one grove, or on the separate terms of one group.

    The parts share their points, so their units are treated as one layer. The points carry a last
    row of ones, which makes a unit's bias the last of its weights.
    """

    def __init__(self, parts: Sequence[Part], kinds: Sequence[Kind], points: Tensor) -> None:
        self._kinds = torch.tensor([KINDS.index(kind) for kind in kinds])  # of each slope
        self._points = _with_ones(points)
        self._weight = 1 / points.shape[1]  # points added later must not dilute the others
        self._margin = points.new_tensor(MARGIN)
        positions, directions = [], []
        for part in parts:
            [(w, b)], v = part.network.unpack(torch.arange(part.span.start, part.span.stop))
            positions.append(torch.column_stack([w, b, v]))
            directions.append(pad(part.directions, (0, 1)).expand(len(v), -1, -1))
        self.positions = torch.cat(positions)  # in theta: a row (w_k, b_k, v_k) for each unit
        self._directions = torch.cat(directions)  # by unit, slope and input

    def add_points(self, points: Tensor) -> None:
        self._points = torch.cat([self._points, _with_ones(points)], dim=1)

    def violated(self, theta: Tensor, slack: float) -> Tensor:
        """For h1, h2 and h3: whether a slope is negative at one of the points."""
        negative = self._forward(theta).shortfalls.amax(1) > MARGIN + slack
        return torch.bincount(self._kinds[negative], minlength=len(KINDS)) > 0

    def value_and_gradient(self, theta: Tensor, lambdas: Tensor) -> tuple[float, Tensor]:
        """``lambdas @ (h1, h2, h3)``, and its gradient in `theta`."""
        v, along, s, ds, shortfalls = self._forward(theta)
        weights = self._weight * lambdas[self._kinds]
        value = float(weights @ torch.linalg.vector_norm(shortfalls, dim=1).square_())
        by_c = (ds @ shortfalls.T).mul_(weights)
        # Arrays over the points are reused: s becomes s'', and ds the derivative in z.
        torch.addcmul(ds, ds, s, value=-2, out=s)
        by_z = torch.mm(along * v * weights, shortfalls, out=ds).mul_(s)
        by_w = (
            (by_c.unsqueeze(1) @ self._directions).squeeze(1).mul_(v).addmm_(by_z, self._points.T)
        )
        by_unit = torch.cat([by_w, (by_c * along).sum(1, keepdim=True)], dim=1)
        return value, torch.zeros_like(theta).put_(self.positions, by_unit.mul_(-2))

    def curvature(self, theta: Tensor, lambdas: Tensor) -> Tensor:
        """The Gauss-Newton curvature in the weights at `positions`."""
        v, along, s, ds, shortfalls = self._forward(theta)
        weights = 2 * self._weight * lambdas[self._kinds]
        short = (shortfalls * weights.unsqueeze(1)).nonzero()
        stride = 1 + len(short) // CURVATURE_ENTRIES
        slope, point = short[::stride].unbind(1)
        s, ds, x = s[:, point], ds[:, point], self._points[:, point]
        by_v = (ds * along[:, slope]).unsqueeze(1)
        by_w = by_v * (v * (1 - 2 * s)).unsqueeze(1) * x
        by_w += (v * ds).unsqueeze(1) * self._directions[:, slope].mT
        jacobian = torch.cat([by_w, by_v], 1).flatten(0, 1) * (stride * weights[slope]).sqrt()
        return jacobian @ jacobian.T

    def _forward(self, theta: Tensor) -> _Forward:
        w, v = theta.take(self.positions).split(len(self._points), dim=1)
        along = (self._directions @ w.unsqueeze(2)).squeeze(2)
        s = (w @ self._points).sigmoid_()
        ds = logistic_slope(s)
        shortfalls = torch.addmm(self._margin, (v * along).T, ds, alpha=-1).relu_()
        return _Forward(v, along, s, ds, shortfalls)


class _Forward(NamedTuple):
    v: Tensor  # a column
    along: Tensor  # w_k . d, by unit and slope
    s: Tensor  # s(z_k), by unit and point
    ds: Tensor  # s'(z_k)
    shortfalls: Tensor  # max(0, margin - slope), by slope and point


def _with_ones(points: Tensor) -> Tensor:
    return pad(points, (0, 0, 0, 1), value=1).contiguous()
