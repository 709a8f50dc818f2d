"""A fitted model: a sum of terms and a loss, apart from how they were found."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mgnam.model.bands import Band
from mgnam.model.levels import LevelTerm
from mgnam.model.losses import TWEEDIE_POWER, Loss, LossName, loss_named
from mgnam.model.networks import NetworkTerm
from mgnam.model.restrictions import Restrictions
from mgnam.model.surfaces import SurfaceTerm
from mgnam.model.tables import ShapeTerm, TableTerm
from mgnam.model.terms import Names, Term
from mgnam.schema.features import Columns, Feature, take

# The kinds that a model file may hold.
StoredTerm = NetworkTerm | LevelTerm | ShapeTerm | TableTerm | SurfaceTerm
UNRESTRICTED = Restrictions()
CHUNK_ROWS = 16_384  # a chunk's activations stay in the cache


@dataclass(frozen=True)
class FittedModel:
    features: tuple[Feature, ...]
    terms: tuple[StoredTerm, ...]
    bias: float
    means: tuple[float, ...]  # of each term over the training rows
    loss_name: LossName
    slack: float  # what its proof may overlook, in score
    constructed: bool  # whether it is meant to obey its constraints on all real inputs
    notes: tuple[str, ...] = ()  # for its certificate
    bands: tuple[Band, ...] = ()  # of an adaptive model's main effects
    restrictions: Restrictions = UNRESTRICTED
    tweedie_power: float = TWEEDIE_POWER
    has_offset: bool = False  # it was fitted beside one, which its score leaves out

    def score(self, columns: Columns) -> np.ndarray:
        """Equation 15: f(x) = alpha + sum of f_p(x_p) over P + sum of f_q(x_q) over Q."""
        scores = np.full(len(columns[self.features[0].name]), float(self.bias))
        for start in range(0, len(scores), CHUNK_ROWS):
            rows = slice(start, start + CHUNK_ROWS)
            chunk = take(columns, rows)
            for term in self.terms:
                scores[rows] += term(chunk)
        return scores

    def contribution(self, part: Names, columns: Columns) -> np.ndarray:
        """The terms in these features, less their mean over the training rows.

        A main effect includes what the interactions hold of it, and they do not.
        """
        values = (sign * (term(columns) - mean) for sign, term, mean in self._summands[part])
        return sum(values, start=np.zeros(()))

    @property
    def parts(self) -> list[Names]:
        """The features of each contribution."""
        return list(self._summands)

    @property
    def intercept(self) -> float:
        """The score, less the contributions."""
        return self.bias + sum(self.means)

    @property
    def loss(self) -> Loss:
        return loss_named(self.loss_name, self.tweedie_power)

    @property
    def size(self) -> int:
        """The number of fitted values."""
        return 1 + sum(term.size for term in self.terms)

    @cached_property
    def _summands(self) -> dict[Names, list[tuple[int, Term, float]]]:
        """By part: signs, terms and their means."""
        summands: dict[Names, list[tuple[int, Term, float]]] = {}
        for term, mean in zip(self.terms, self.means, strict=True):
            summands.setdefault(term.features, []).append((1, term, mean))
            for effect in term.main_effects():
                summands[term.features].append((-1, effect, 0))
                summands.setdefault(effect.features, []).append((1, effect, 0))
        return summands


@dataclass(frozen=True)
class Fit:
    """A model, and what its training took."""

    model: FittedModel
    iterations: int
    rounds: int = 0  # of Algorithm 1
    converged: bool = True
