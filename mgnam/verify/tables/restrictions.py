"""The modeller's `shapes`, `caps` and `forbid`, checked for the whole model as it is stored."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from mgnam.model.axes import Category, Number
from mgnam.model.fitted import FittedModel
from mgnam.model.restrictions import Shape
from mgnam.model.tables import GridTerm, ShapeTerm
from mgnam.model.terms import Term
from mgnam.schema.features import Feature
from mgnam.verify.certificate import Finding, RestrictionKind, Status
from mgnam.verify.tables.slopes import falls, profiles_of


def restriction_findings(model: FittedModel, slack: float) -> Iterator[Finding]:
    """What fails for a feature that acts alone is refuted. Beside others it is only not shown."""
    stated, features = model.restrictions, {feature.name: feature for feature in model.features}

    def reading(name: str) -> list[Term]:
        return [term for term in model.terms if name in term.reads]

    def judged(kind: RestrictionKind, name: str, text: str, excess: float) -> Finding:
        kinds = ([*map(type, term.quantities)] for term in reading(name))
        acts_alone = all(own in ([Number], [Category]) for own in kinds)
        is_sure = acts_alone and np.isfinite(excess)
        status: Status = "proved" if excess <= slack else "refuted" if is_sure else "unknown"
        return Finding(kind, name, None, status, stated=text)

    for name, shape in stated.shapes.items():
        yield judged("shape", name, shape, _beyond_shape(reading(name), features[name], shape))
    for name, (low, high) in stated.caps.items():
        yield judged("cap", name, f"{low:g} to {high:g}", _beyond_cap(model, name, low, high))
    for entry in stated.forbid:
        is_broken = any(_joins(term, entry) for term in model.terms)
        over = entry[1] if len(entry) > 1 else None
        status: Status = "refuted" if is_broken else "proved"
        yield Finding("forbid", entry[0], over, status, stated=" with ".join(entry))


def _joins(term: Term, entry: Sequence[str]) -> bool:
    """A paired feature's sums are its main effect, and no interaction."""
    read, is_one_quantity = set(term.reads), len(term.quantities) == 1
    return {*entry} <= read and len(read) > 1 and not (len(entry) == 1 and is_one_quantity)


def _beyond_shape(terms: list[Term], feature: Feature, shape: Shape) -> float:
    """How far, in score, the model may depart from the shape."""
    own = Number(feature.name, feature.special)
    every = [profile for term in terms for profile in profiles_of(term)]
    along = [profile for profile in every if feature.name in profile.quantity.rates]
    is_read = all(term.quantities for term in terms)
    if not is_read or any(p.quantity != own or not p.is_readable for p in along):
        return np.inf
    if not along:
        return 0.0
    if shape in ("valley", "peak"):
        first = -1 if shape == "valley" else 1
        before = np.append(0, falls(along, first).cumsum())
        after = np.append(falls(along, -first)[::-1].cumsum()[::-1], 0)
        return float((before + after).min())  # for the best place to turn
    if not all(isinstance(term, ShapeTerm) for term in terms):
        return np.inf
    knots = np.concatenate([[feature.low, feature.high], *(profile.knots for profile in along)])
    knots = np.unique(knots.clip(feature.low, feature.high))
    lines = (np.interp(knots, t.corners, t.values) for t in terms if isinstance(t, ShapeTerm))
    values = np.sum(list(lines), axis=0)
    signs = {"convex": [1], "concave": [-1], "linear": [1, -1]}[shape]
    return max(_above_convex_hull(knots, sign * values) for sign in signs)


def _above_convex_hull(knots: np.ndarray, values: np.ndarray) -> float:
    """The slopes of the greatest convex minorant are the isotonic regression of the slopes."""
    from scipy.optimize import isotonic_regression

    if len(knots) < 3:
        return 0.0
    widths = np.diff(knots)
    slopes = isotonic_regression(np.diff(values) / widths, weights=widths).x
    return float(np.abs(values[1:] - values[0] - np.cumsum(slopes * widths)).max())


def _beyond_cap(model: FittedModel, name: str, low: float, high: float) -> float:
    """Of all the terms that read the feature, each less its mean over the training rows."""
    least = most = 0.0
    for term, mean in zip(model.terms, model.means, strict=True):
        if name not in term.reads:
            continue
        if not isinstance(term, ShapeTerm | GridTerm):
            return np.inf
        values = np.array([*term.values, *getattr(term, "state_values", ())]) - mean
        least, most = least + values.min(), most + values.max()
    return float(np.max([low - least, most - high]))
