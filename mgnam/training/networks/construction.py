"""Monotonicity by construction: weights that cannot break a constraint, on any input.

A grove ``sum_k v_k s(w_k . x + b_k)`` obeys its constraints if each `v_k` is non-negative and each
`w_k` is non-negative and ordered as the features are. Separate terms obey their weak pairs if they
share `w_k >= 0` and `b_k`, and their `v_k` are non-negative and ordered.

The optimizer moves `steps`. An ordered weight is its own step, which is never negative, plus the
largest weight that it must dominate. So the cost grows with the pairs, and there is no grid.
"""

from __future__ import annotations

from itertools import accumulate, chain
from typing import cast

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from mgnam.constraints import Group
from mgnam.model.networks import NetworkTerm
from mgnam.model.terms import Names
from mgnam.training.networks.groves import Groves
from mgnam.training.networks.layout import ConstrainedTerms, Layout

Links = list[tuple[int, int]]  # a weight and the one on which it stands, lesser weights first
MANY_LINKS = 128  # with more, tied weights are let apart a few at a time


class Construction:
    def __init__(self, groves: Groves, layout: Layout) -> None:
        self.lower = torch.full((groves.size,), -torch.inf, dtype=torch.float64)
        self.upper = -self.lower
        self._below: dict[int, list[int]] = {}  # lesser weights come first
        constrained = [members for members in layout.constrained if members.constructed]
        for members in constrained:
            if len(members.terms) == 1 and groves.networks[members.terms[0]].hidden:
                self._order_grove(groves, members)
            else:
                self._order_separate_terms(groves, members)
        for t, hidden in layout.blind.items():
            self._blind(groves, t, hidden)

    def weights(self, steps: Tensor) -> tuple[Tensor, Links]:
        """`theta`, and the links that give it."""
        if not self._below:
            return steps, []
        theta, links = steps.tolist(), []
        for weight, below in self._below.items():
            base = max(below, key=theta.__getitem__) if len(below) > 1 else below[0]
            theta[weight] += theta[base]
            links.append((weight, base))
        return torch.tensor(theta, dtype=torch.float64), links

    def steps(self, theta: Tensor) -> Tensor:
        """The steps of `theta`, or of allowed weights near it."""
        weights, steps = theta.tolist(), theta.tolist()
        for weight, below in self._below.items():
            steps[weight] -= max(map(weights.__getitem__, below))
        return theta.new_tensor(steps).clamp(self.lower, self.upper)

    def moving(self, steps: Tensor, gradient: Tensor, links: Links) -> Tensor:
        """The positions of the steps that are off their bound, or that the gradient lifts off it.

        A long chain's weights settle in a few runs of equal ones. Each run is split at its most
        promising place only, so that few steps move at a time.
        """
        at_bound = steps <= self.lower
        may_move = (self.lower < self.upper) & ~(at_bound & (gradient > 0))
        if len(links) > MANY_LINKS:
            tied, allowed, slopes = at_bound.tolist(), may_move.tolist(), gradient.tolist()
            runs: dict[int, int] = {}  # by tied weight, the lowest weight of its run
            splits: dict[int, int] = {}
            for weight, base in (link for link in links if tied[link[0]]):
                run = runs[weight] = runs.get(base, base)
                if allowed[weight] and slopes[weight] <= slopes[splits.get(run, weight)]:
                    splits[run] = weight
            may_move[list(runs)] = False
            may_move[list(splits.values())] = True
        return may_move.nonzero().view(-1)

    def _order_grove(self, groves: Groves, members: ConstrainedTerms) -> None:
        [t] = members.terms
        [(w, _)], v = _positions(groves, t)
        self.lower[v] = 0
        at = cast(NetworkTerm, groves.terms[t]).positions
        self._order(members.group, {name: w[:, at[name]] for name in members.group.features})

    def _order_separate_terms(self, groves: Groves, members: ConstrainedTerms) -> None:
        positions = {groves.terms[t].features[0]: _positions(groves, t) for t in members.terms}
        self._order(members.group, {name: v for name, (_, v) in positions.items()})
        first_layers = [torch.cat(layer, 1) for layers, _ in positions.values() for layer in layers]
        for layer in first_layers[:1]:
            self.lower[layer[:, 0]] = 0
        for layer in first_layers[1:]:  # steps held at zero make these copies of the first
            self.lower[layer] = self.upper[layer] = 0
            copies = zip(layer.view(-1).tolist(), first_layers[0].view(-1).tolist(), strict=True)
            self._below |= {copy: [original] for copy, original in copies}

    def _blind(self, groves: Groves, t: int, hidden: tuple[Names, ...]) -> None:
        """Hold some weights at zero, and with them every weight that they dominate."""
        [(w, _)], _ = _positions(groves, t)
        zeros, inputs = [], cast(NetworkTerm, groves.terms[t]).inputs
        for units, names in zip(w.chunk(2), hidden, strict=True):
            at = [j for j, read in enumerate(inputs) if read.feature in names]
            zeros += units[:, at].flatten().tolist()
        while zeros:
            weight = zeros.pop()
            self.lower[weight] = self.upper[weight] = 0
            zeros += self._below.pop(weight, [])

    def _order(self, group: Group, positions: dict[str, Tensor]) -> None:
        lesser: dict[str, list[list[int]]] = {name: [] for name in group.features}
        for greater, under in group.pairs:
            lesser[greater].append(positions[under].tolist())
        for name in reversed(group.features):
            self.lower[positions[name]] = 0
            for weight, *below in zip(positions[name].tolist(), *lesser[name], strict=True):
                if below:
                    self._below[weight] = below


def in_steps(derivative: Tensor, links: Links) -> Tensor:
    """Turn derivatives in the weights, a row for each, into those in the steps, in place."""
    array = derivative.numpy()
    for weight, base in reversed(links):
        array[base] += array[weight]
    return derivative


def in_weights(moves: Tensor, links: Links) -> Tensor:
    """Turn moves of the steps, a row for each, into those of the weights, in place."""
    array = moves.numpy()
    for weight, base in links:
        array[weight] += array[base]
    return moves


def basis(size: int, links: Links, moving: list[int]) -> sparse.csr_array:
    """`in_weights` as a sparse matrix: by weight and moving step, 1 where one moves the other."""
    movers: list[list[int]] = [[] for _ in range(size)]
    for column, step in enumerate(moving):
        movers[step].append(column)
    for weight, base in links:
        movers[weight] += movers[base]
    columns = np.fromiter(chain.from_iterable(movers), np.int32)
    starts = np.fromiter(accumulate(map(len, movers), initial=0), np.int32)
    return sparse.csr_array((np.ones(len(columns)), columns, starts), (size, len(moving)))


def _positions(groves: Groves, t: int) -> tuple[list[tuple[Tensor, Tensor]], Tensor]:
    return groves.networks[t].unpack(torch.arange(groves.spans[t].start, groves.spans[t].stop))
