"""A fitted model: its terms and weights, apart from how they were found."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from mgnam.constraints import Constraints
from mgnam.model.schema import Columns, Feature, take
from mgnam.model.terms import Term
from mgnam.training.groves import Groves
from mgnam.verify.proof.certificate import Certificate
from mgnam.verify.proof.prover import Prover
from mgnam.verify.proof.slopes import Summand

CHUNK_ROWS = 16_384  # a chunk's activations stay in the cache


@dataclass(frozen=True)
class FittedModel:
    features: tuple[Feature, ...]
    terms: tuple[Term, ...]
    weights: tuple[float, ...]  # the intercept, then each term's
    means: tuple[float, ...]  # of each term over the training rows
    slack: float
    constructed: bool
    notes: tuple[str, ...] = ()

    @property
    def intercept(self) -> float:
        return self.weights[0] + sum(self.means)

    @property
    def parts(self) -> list[tuple[str, ...]]:
        """The features of each contribution."""
        return list(dict.fromkeys(term.features for term in self.terms))

    def score(self, columns: Columns) -> np.ndarray:
        scores = np.empty(len(columns[self.features[0].name]))
        for start in range(0, len(scores), CHUNK_ROWS):
            chunk = slice(start, start + CHUNK_ROWS)
            scores[chunk] = self.groves.score(self.theta, take(columns, chunk)).numpy()
        return scores

    def contribution(self, part: tuple[str, ...], columns: Columns) -> np.ndarray:
        """The terms in these features, less their mean over the training rows."""
        own = [t for t, term in enumerate(self.terms) if term.features == part]
        values = (self.groves.term(t, self.theta, columns).numpy() - self.means[t] for t in own)
        return sum(values, start=np.zeros(()))

    def certify(self, constraints: Constraints) -> Certificate:
        signs = constraints.signs.keys()
        summands = [self._summand(t) for t, term in enumerate(self.terms) if signs & term.positions]
        prover = Prover(summands, self.features, self.score, constraints, self.slack)
        certificate = prover.certify(self.constructed)
        return replace(certificate, notes=self.notes + certificate.notes)

    def _summand(self, t: int) -> Summand:
        layers, v = self.groves.networks[t].unpack(self.theta[self.groves.spans[t]])
        [(w, b)] = layers or [(v[:0], v[:0])]
        return Summand(self.terms[t], w.numpy(), b.numpy().ravel(), v.numpy())

    @cached_property
    def groves(self) -> Groves:
        return Groves(self.terms)

    @property
    def theta(self) -> torch.Tensor:
        return torch.from_numpy(self._array)

    @cached_property
    def _array(self) -> np.ndarray:
        return np.array(self.weights)
