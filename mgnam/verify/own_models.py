"""The certificate of one of our own fitted models."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from mgnam.constraints import Constraints
from mgnam.importers.columns import ANYHOW, STILL, Combined, Feature, NoPlainForm, Span, Step
from mgnam.importers.inputs import Outside, features_for
from mgnam.importers.lattice import summed
from mgnam.model.fitted import FittedModel
from mgnam.model.levels import LevelTerm
from mgnam.model.networks import NetworkTerm
from mgnam.verify.certificate import Certificate, Finding, unproved
from mgnam.verify.networks.prover import NetworkProver
from mgnam.verify.tables.prover import TableProver


def prove(model: FittedModel, constraints: Constraints, deadline: float = math.inf) -> Certificate:
    """The constraints need not be the model's own. Bounds that they omit are its training range.

    Past `deadline`, by `time.monotonic`, whatever needs a search stays unknown.
    """
    features = {feature.name: feature for feature in model.features}
    for name in constraints.signs:
        if name not in features or features[name].is_category:
            return unproved(constraints, f"The model has no ordered feature named {name!r}.")
    if unbounded := [name for name in constraints.signs if name not in constraints.bounds]:
        ranges = {name: (features[name].low, features[name].high) for name in unbounded}
        constraints = constraints.with_bounds(ranges | constraints.bounds)
    if has_tables(model):
        certificate = TableProver(model, constraints).certify(deadline)
    else:
        certificate = NetworkProver(model, constraints, deadline).certify()
    return replace(certificate, findings=tuple(map(_with_gap, certificate.findings)))


def has_tables(model: FittedModel) -> bool:
    return not all(isinstance(term, NetworkTerm | LevelTerm) for term in model.terms)


def read_own(model: FittedModel, X: pd.DataFrame) -> Outside:
    """The model as the last step of a pipeline, whose other steps make `X`."""
    if any(feature.levels is not None for feature in model.features):
        raise NoPlainForm("Behind other steps, an MGNAM is proved only if it takes just numbers.")
    stored = [feature.name for feature in model.features]
    names = features_for(stored if {*stored} <= {*X} else None, len(stored), X)
    plain = summed([_Score(tuple(map(Feature, names)), model)])
    return Outside(plain.scores, lambda: plain, names)


@dataclass(frozen=True, eq=False)
class _Score(Combined):
    """A model of the `parts`. It rises where its own proof says that it does."""

    model: FittedModel = field(repr=False)

    def values(self, X: pd.DataFrame) -> np.ndarray:
        named = zip(self.model.features, self.parts, strict=True)
        return self.model.score({feature.name: part.values(X) for feature, part in named})

    def slope(self, step: Step) -> Span:
        named = zip(self.model.features, self.parts, strict=True)
        moved = {feature: span for feature, part in named if (span := part.slope(step)) != STILL}
        if any(feature.special or least < 0 < most for feature, (least, most) in moved.items()):
            return ANYHOW
        signs = {feature.name: 1 if most > 0 else -1 for feature, (_, most) in moved.items()}
        if self._obeys(signs, []):
            return (0.0, math.inf) if moved else STILL
        # One feature's move may make up for another's, if it dominates and is at least as large.
        sizes = {feature.name: sorted(map(abs, span)) for feature, span in moved.items()}
        pairs = [(a, b) for a in sizes for b in sizes if a != b and sizes[a][0] >= sizes[b][1]]
        if len(moved) == 2 and any(self._obeys(signs | {b: -signs[b]}, [(a, b)]) for a, b in pairs):
            return 0.0, math.inf
        return ANYHOW

    def _obeys(self, signs: Mapping[str, int], strong: list[tuple[str, str]]) -> bool:
        constraints = Constraints(
            increasing=[name for name in signs if signs[name] > 0],
            decreasing=[name for name in signs if signs[name] < 0],
            strong=strong,
        )
        return prove(self.model, constraints, deadline=-math.inf).everywhere


def _with_gap(finding: Finding) -> Finding:
    if finding.status == "proved":
        return replace(finding, worst_gap=0.0, gap_bound=0.0)
    return replace(
        finding, worst_gap=finding.counterexample.gap if finding.counterexample else None
    )
