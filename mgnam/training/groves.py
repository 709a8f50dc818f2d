"""Groves of neural additive models. An FCNN is one grove; a NAM has a term for each feature."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
import torch
from torch import Tensor

from mgnam.model.inputs import Level
from mgnam.model.schema import Columns
from mgnam.model.terms import Term
from mgnam.training.network import Network


class Groves:
    """A network for each term. `theta` holds the intercept, then each network's weights."""

    def __init__(self, terms: Sequence[Term]) -> None:
        self.terms = tuple(terms)
        self.networks = [Network(len(term.inputs), term.hidden) for term in terms]
        ends = list(accumulate((network.size for network in self.networks), initial=1))
        self.spans = [slice(start, stop) for start, stop in pairwise(ends)]
        self.size = ends[-1]

    def score(self, theta: Tensor, columns: Columns) -> Tensor:
        """Equation 15: f(x) = alpha + sum of f_p(x_p) over P + sum of f_q(x_q) over Q."""
        alpha = theta[0]
        return sum((self.term(t, theta, columns) for t in range(len(self.terms))), start=alpha)

    def term(self, t: int, theta: Tensor, columns: Columns) -> Tensor:
        term, weights = self.terms[t], theta[self.spans[t]]
        if not term.hidden and isinstance(term.inputs[0], Level):
            # A look-up spares a row of zeros and ones for each level. Unseen levels reach the 0.
            codes = np.nan_to_num(columns[term.inputs[0].feature], nan=-1).astype(np.int64)
            return torch.cat([weights, weights.new_zeros(1)])[torch.from_numpy(codes)]
        return self.networks[t](weights, torch.from_numpy(term.encode(columns)))

    def rescaled(self, theta: Tensor, scale: float, shift: float) -> Tensor:
        """The weights of ``scale * f + shift``."""
        theta = theta.clone()
        theta[0] = scale * theta[0] + shift
        for network, span in zip(self.networks, self.spans, strict=True):
            network.unpack(theta[span])[1].mul_(scale)
        return theta
