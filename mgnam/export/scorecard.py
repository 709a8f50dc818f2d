"""The closest banded card to a model that keeps every constraint.

Features in pairs are banded as dominance sums. A card that rises in each sum keeps the pairs
everywhere, which no banding of the features one by one could do.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from mgnam.constraints import Constraints
from mgnam.export.bands import Bands
from mgnam.importers import columns as made
from mgnam.importers.forms import Plain, Table, Tables
from mgnam.schema.special import Codes, without_codes
from mgnam.sums.arithmetic import Rounding
from mgnam.sums.plan import SumPlan

FINE_QUANTILES = (1 - np.cos(np.linspace(0, np.pi, 66)[1:-1])) / 2  # denser in the tails
MOST_BANDS = 12
NEGLIGIBLE = 2e-5  # a share of the score's variance, for which no band is kept
SWEEPS = 500


@dataclass(frozen=True)
class Characteristic:
    """A feature or a dominance sum, with the effect on the score of each cell of its bands."""

    terms: dict[str, int]  # each summed feature's sign
    fills: dict[str, float] = field(default_factory=dict)  # in a sum, for a missing value or a code
    rounding: Rounding | None = None  # of a sum
    bands: Bands = field(default_factory=Bands)
    effects: tuple[float, ...] = ()
    shares: tuple[float, ...] = ()  # of the training rows

    def values(self, X: pd.DataFrame, codes: Codes) -> pd.Series:
        return pd.Series(self._sum(codes).values(X)) if self.fills else X[next(iter(self.terms))]

    def tables(self, codes: Codes) -> Iterator[tuple[made.Column, tuple[float, ...], list[float]]]:
        """As plain look-ups: a column, its cuts, and the values for missing and for each range."""
        name, bands = next(iter(self.terms)), self.bands
        *known, missing = self.effects
        if bands.levels is not None:
            numbers = {level: float(at) for at, level in enumerate(bands.levels, start=1)}
            yield made.Level(name, numbers, other=0), tuple(numbers.values()), [missing, *known]
            return
        column = self._sum(codes) if self.fills else _ordinary(name, codes)
        yield column, bands.edges, [missing, *known[: bands.ranges]]
        for code, effect in zip(bands.codes, known[bands.ranges :], strict=True):
            yield made.Flag(made.Feature(name), code), (1.0,), [0, 0, effect - missing]

    def _sum(self, codes: Codes) -> made.Column:
        parts = tuple(made.Fill(_ordinary(name, codes), self.fills[name]) for name in self.terms)
        return made.Sum(parts, tuple(self.terms.values()), self.rounding)


@dataclass(frozen=True)
class Card:
    base: float
    characteristics: tuple[Characteristic, ...]
    codes: Codes

    def plain(self) -> Plain:
        """The form in which it is scored and proved."""
        parts = [part for c in self.characteristics for part in c.tables(self.codes)]
        tables = (
            Table((at,), (np.array(cuts),), np.array(values))
            for at, (_, cuts, values) in enumerate(parts)
        )
        columns = tuple(column for column, _, _ in parts)
        return Plain(columns, Tables(tuple(tables)), self.base, special_values=self.codes)

    def rounded(self, step: float) -> Card:
        """Each effect as a whole number of steps. Rounding never reverses an order."""
        characteristics = tuple(
            replace(c, effects=tuple((np.round(np.divide(c.effects, step)) * step).tolist()))
            for c in self.characteristics
        )
        return replace(self, characteristics=characteristics)


def fit_card(
    X: pd.DataFrame, scores: np.ndarray, weights: np.ndarray, constraints: Constraints, codes: Codes
) -> Card:
    """Least squares on a model's `scores`: fit fine bands, merge the nearest, and fit again."""
    drafts, signs = map(list, zip(*_drafts(X, constraints, codes), strict=True))
    columns, shares = [draft.values(X, codes) for draft in drafts], weights / weights.sum()
    base = float(shares @ scores)
    negligible = NEGLIGIBLE * shares @ (scores - base) ** 2
    fine = [draft.bands for draft in drafts]
    fitted = _fit(columns, fine, signs, scores - base, shares)
    coarse = [_merged(*each, negligible) for each in zip(fine, *fitted, strict=True)]
    effects, _ = _fit(columns, coarse, signs, scores - base, shares)

    characteristics = []
    for draft, column, bands, own in zip(drafts, columns, coarse, effects, strict=True):
        cells = bands.cells(column)
        counts = np.bincount(cells, minlength=len(own))
        # A cell that no row reached counts as a typical row does, or for a level as the mean.
        ordinary = cells[cells < bands.ranges]
        own[counts == 0] = own[int(np.median(ordinary))] if len(ordinary) else 0
        if np.ptp(own):
            found = {"effects": tuple(own.tolist()), "shares": tuple((counts / len(X)).tolist())}
            characteristics.append(replace(draft, bands=bands, **found))
    return Card(base, tuple(characteristics), codes)


def _drafts(
    X: pd.DataFrame, constraints: Constraints, codes: Codes
) -> Iterator[tuple[Characteristic, int]]:
    """Finely banded, each with its direction."""
    plan = SumPlan.learn(without_codes(X, codes), constraints)
    sums = {total.feature: total for total in plan.sums if len(total.terms) > 1}
    signs = constraints.signs
    for name in X:
        own = codes.get(name, ())
        if (total := sums.get(name)) is None:
            bands = Bands.of(X[name], FINE_QUANTILES, own)
            yield Characteristic({name: 1}, bands=bands), signs.get(name, 0)
            continue
        draft = Characteristic(total.terms, {n: plan.fills[n] for n in total.terms}, total.rounding)
        yield replace(draft, bands=Bands.of(draft.values(X, codes), FINE_QUANTILES)), 1
        yield Characteristic({name: 1}, bands=Bands(codes=own)), 0  # for what is not an amount


def _ordinary(name: str, codes: Codes) -> made.Column:
    return made.Blank(made.Feature(name), codes[name]) if name in codes else made.Feature(name)


def _fit(
    columns: list[pd.Series],
    bands: list[Bands],
    signs: list[int],
    y: np.ndarray,
    shares: np.ndarray,
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Each column's effects and weights by cell. One column at a time, on the normal equations."""
    from scipy.optimize import isotonic_regression
    from scipy.sparse import csr_array

    starts = np.cumsum([0, *(len(own.names) for own in bands)])
    blocks = [slice(*ends) for ends in pairwise(starts)]
    cells = np.transpose([own.cells(column) for column, own in zip(columns, bands, strict=True)])
    roots = np.sqrt(shares)
    places = (cells + starts[:-1]).ravel(), np.arange(len(y) + 1) * len(bands)
    design = csr_array((roots.repeat(len(bands)), *places), shape=(len(y), starts[-1]))
    gram, moments = (design.T @ design).tocsr(), design.T @ (roots * y)
    mass, effects = np.maximum(gram.diagonal(), 1e-300), np.zeros(starts[-1])
    parts = list(zip(blocks, (gram[block] for block in blocks), bands, signs, strict=True))
    for _ in range(SWEEPS):
        before = effects.copy()
        for block, rows, own, sign in parts:
            best = effects[block] + (moments[block] - rows @ effects) / mass[block]
            if sign:
                ranges = slice(own.ranges)
                best[ranges] = isotonic_regression(
                    best[ranges], weights=mass[block][ranges], increasing=sign > 0
                ).x
            effects[block] = best
        if np.abs(effects - before).max() <= 1e-5 * np.abs(effects).max():
            break
    return [effects[block] for block in blocks], [mass[block] for block in blocks]


def _merged(bands: Bands, effects: np.ndarray, mass: np.ndarray, negligible: float) -> Bands:
    """Join the two neighbours whose joining loses least, while there are too many or it is free."""
    edges, effects, mass = list(bands.edges), effects[: bands.ranges], mass[: bands.ranges]
    while edges:
        losses = np.diff(effects) ** 2 / (1 / mass[1:] + 1 / mass[:-1])
        at = int(losses.argmin())
        if len(edges) < MOST_BANDS and losses[at] > negligible:
            break
        pair = slice(at, at + 2)
        joined = np.average(effects[pair], weights=mass[pair]), mass[pair].sum()
        effects, mass = np.delete(effects, at), np.delete(mass, at)
        effects[at], mass[at] = joined
        del edges[at]
    return replace(bands, edges=tuple(edges))
