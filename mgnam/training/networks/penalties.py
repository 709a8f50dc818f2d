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
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from mgnam.constraints import KINDS, Kind
from mgnam.training.networks.network import Network, logistic_slope

if TYPE_CHECKING:
    from mgnam.training.networks.penalty_kernel import FusedPenalty

MARGIN = 1e-3  # the paper's epsilon, in score per standard deviation of an input
CURVATURE_ENTRIES = 4096  # of more shortfalls than this, the curvature takes a sample
COMPILED_FROM = 15_000  # units times slopes times points; fewer would not repay compiling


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
        self._kinds = torch.tensor([[KINDS.index(kind)] for kind in kinds])  # a row for each slope
        self._points = _with_ones(points)
        self._weight = 1 / points.shape[1]  # points added later must not dilute the others
        positions, directions = [], []
        for part in parts:
            [(w, b)], v = part.network.unpack(torch.arange(part.span.start, part.span.stop))
            positions.append(torch.column_stack([w, b, v]))
            directions.append(pad(part.directions, (0, 1)).expand(len(v), -1, -1))
        self.positions = torch.cat(positions)  # in theta: a row (w_k, b_k, v_k) for each unit
        self._directions = torch.cat(directions)  # by unit, slope and input

    def add_points(self, points: Tensor) -> None:
        self._points = torch.cat([self._points, _with_ones(points)], dim=1)
        vars(self).pop("_fused", None)

    def violated(self, theta: Tensor, slack: float) -> Tensor:
        """For h1, h2 and h3: whether a slope is negative at one of the points."""
        shortfalls = self._forward(theta, theta.new_ones(len(self._kinds), 1)).shortfalls
        negative = self._kinds[shortfalls.amax(1) > MARGIN + slack]
        return torch.bincount(negative.view(-1), minlength=len(KINDS)) > 0

    def value_and_gradient(self, theta: Tensor, lambdas: Tensor) -> tuple[float, Tensor]:
        """``lambdas @ (h1, h2, h3)``, and its gradient in `theta`."""
        if self._fused is None:
            return self.plain_value_and_gradient(theta, lambdas)
        scales = np.sqrt(self._weight * lambdas.numpy()).take(self._kinds.numpy())
        value, gradient = self._fused(theta.numpy(), scales.ravel(), MARGIN)
        return value, torch.from_numpy(gradient)

    def plain_value_and_gradient(self, theta: Tensor, lambdas: Tensor) -> tuple[float, Tensor]:
        """The statement that the compiled kernel is tested against."""
        d, v, along, s, ds, shortfalls = self._forward(theta, self._roots(lambdas))
        by_c = torch.mm(ds, shortfalls.T).unsqueeze_(1)
        # Arrays over the points are reused: s becomes s'', and ds the derivative in z.
        torch.addcmul(ds, ds, s, value=-2, out=s)
        by_z = torch.mm(along * v, shortfalls, out=ds).mul_(s)
        by_w = torch.bmm(by_c, d).squeeze_(1).mul_(v).addmm_(by_z, self._points.T)
        by_v = torch.linalg.vecdot(by_c, along.unsqueeze(1))
        gradient = torch.zeros_like(theta).put_(self.positions, torch.cat([by_w, by_v], dim=1))
        flat = shortfalls.view(-1)
        return float(flat.dot(flat)), gradient.mul_(-2)

    def curvature(self, theta: Tensor, lambdas: Tensor) -> Tensor:
        """The Gauss-Newton curvature in the weights at `positions`."""
        d, v, along, s, ds, shortfalls = self._forward(theta, self._roots(lambdas))
        short = shortfalls.nonzero()
        stride = 1 + len(short) // CURVATURE_ENTRIES
        slope, point = short[::stride].unbind(1)
        s, ds, x = s[:, point], ds[:, point], self._points[:, point]
        by_v = (ds * along[:, slope]).unsqueeze(1)
        by_w = by_v * (v * (1 - 2 * s)).unsqueeze(1) * x + (v * ds).unsqueeze(1) * d[:, slope].mT
        jacobian = torch.cat([by_w, by_v], dim=1).flatten(0, 1)
        return 2 * stride * jacobian @ jacobian.T

    @cached_property
    def _fused(self) -> FusedPenalty | None:
        if len(self.positions) * len(self._kinds) * self._points.shape[1] < COMPILED_FROM:
            return None
        from mgnam.training.networks.penalty_kernel import FusedPenalty  # numba is slow to load

        return FusedPenalty(self.positions.numpy(), self._directions.numpy(), self._points.numpy())

    def _roots(self, lambdas: Tensor) -> Tensor:
        """Scaled by these, the shortfalls' squares sum to the weighted penalties."""
        return lambdas.take(self._kinds).mul_(self._weight).sqrt_()

    def _forward(self, theta: Tensor, scales: Tensor) -> _Forward:
        w, v = theta.take(self.positions).split_with_sizes([len(self._points), 1], dim=1)
        d = self._directions * scales
        along = torch.linalg.vecdot(d, w.unsqueeze(1))
        s = torch.mm(w, self._points).sigmoid_()
        ds = logistic_slope(s)
        shortfalls = torch.addmm(scales, (v * along).T.contiguous(), ds, beta=MARGIN, alpha=-1)
        return _Forward(d, v, along, s, ds, shortfalls.relu_())


class _Forward(NamedTuple):
    d: Tensor  # the scaled directions, by unit, slope and input
    v: Tensor  # a column
    along: Tensor  # w_k . d, by unit and slope
    s: Tensor  # s(z_k), by unit and point
    ds: Tensor  # s'(z_k)
    shortfalls: Tensor  # the scaled max(0, margin - slope), by slope and point


def _with_ones(points: Tensor) -> Tensor:
    return pad(points, (0, 0, 0, 1), value=1).contiguous()
