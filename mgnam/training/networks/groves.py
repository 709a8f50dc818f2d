"""The terms of a model in training, with all their weights in one vector."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

from torch import Tensor

from mgnam.model.levels import LevelTerm
from mgnam.training.networks.layout import PaperTerm
from mgnam.training.networks.network import Lookup, Network


class Groves:
    """A network for each term. `theta` holds the intercept, then each network's weights."""

    def __init__(self, terms: Sequence[PaperTerm]) -> None:
        self.terms = tuple(terms)
        self.networks = [
            Lookup(term.size)
            if isinstance(term, LevelTerm)
            else Network(len(term.inputs), term.hidden)
            for term in terms
        ]
        ends = list(accumulate((network.size for network in self.networks), initial=1))
        self.spans = [slice(start, stop) for start, stop in pairwise(ends)]
        self.size = ends[-1]

    def weighted(self, theta: Tensor) -> tuple[PaperTerm, ...]:
        """The terms with these weights, as a fitted model holds them."""
        weights = tuple(theta.tolist())
        spans = zip(self.terms, self.spans, strict=True)
        return tuple(replace(term, weights=weights[span]) for term, span in spans)

    def rescaled(self, theta: Tensor, scale: float, shift: float) -> Tensor:
        """The weights of ``scale * f + shift``."""
        theta = theta.clone()
        theta[0] = scale * theta[0] + shift
        for network, span in zip(self.networks, self.spans, strict=True):
            network.unpack(theta[span])[1].mul_(scale)
        return theta
