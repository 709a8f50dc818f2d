"""The closest banded card to a model that keeps every constraint.

Features in pairs are banded as dominance sums. A card that rises in each sum keeps the pairs
everywhere, which no banding of the features one by one could do.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import pandas as pd

from mgnam.constraints import Constraints
from mgnam.errors import InputError, did_you_mean
from mgnam.export import two_way
from mgnam.export.backfitting import backfit
from mgnam.export.bands import Bands
from mgnam.export.options import Banding
from mgnam.export.scorecard import Card, Characteristic, Pair
from mgnam.model.terms import Names
from mgnam.schema.special import Codes, without_codes
from mgnam.sums.plan import SumPlan

FINE_QUANTILES = (1 - np.cos(np.linspace(0, np.pi, 66)[1:-1])) / 2  # denser in the tails


@dataclass(frozen=True)
class Detail:
    """How finely a kind of card follows its model."""

    most_bands: int
    negligible: float  # a share of the score's variance, for which no band is kept
    min_share: float  # of a range, unless the user states one
    most_pairs: int


DETAILS = {
    "scorecard": Detail(most_bands=12, negligible=2e-5, min_share=0.01, most_pairs=0),
    "rating": Detail(most_bands=20, negligible=1e-14, min_share=0, most_pairs=10),
}


@dataclass(frozen=True)
class CardFitter:
    constraints: Constraints
    codes: Codes
    banding: Banding
    detail: Detail
    linked: Sequence[Names] = ()  # the features that share a term of the model

    def fit(
        self,
        X: pd.DataFrame,
        score: Callable[[pd.DataFrame], np.ndarray],
        weights: np.ndarray,
        emphasis: np.ndarray,
    ) -> Card:
        """Least squares on the model's scores: fit fine bands, merge the nearest, and fit again.

        `weights` give a band's size, and `emphasis` how much an error in each row matters.
        """
        rows = with_ranks(X, self.constraints)
        parts, signs = map(list, zip(*self._drafts(rows, weights), strict=True))
        self._require_edges_used(parts)
        shares, scores = emphasis / emphasis.sum(), score(X)
        base = float(shares @ scores)
        cells = [part.cells(rows, self.codes) for part in parts]
        effects, masses = backfit(cells, [p.bands for p in parts], signs, scores - base, shares)
        negligible = self.detail.negligible * shares @ (scores - base) ** 2
        for at, part in enumerate(parts):
            if part.name() not in self.banding.edges:
                sizes = np.bincount(cells[at], weights / weights.sum(), len(effects[at]))
                merged = self._merged(part.bands, effects[at], masses[at], sizes, negligible)
                parts[at] = replace(part, bands=merged)

        candidates = two_way.candidates(parts, self.linked) if self.detail.most_pairs else []
        if self.detail.most_pairs:
            extra = two_way.shuffled_rows(X, self.codes, self.constraints.signs)
            shares = np.append(shares, np.full(len(extra), two_way.SHUFFLED_SHARE / len(extra)))
            rows = pd.concat([rows, with_ranks(extra, self.constraints)], ignore_index=True)
            scores = np.append(scores, score(extra))
        cells, bands = [part.cells(rows, self.codes) for part in parts], [p.bands for p in parts]
        effects, _ = backfit(cells, bands, signs, scores - base, shares)
        tables = two_way.fit_pairs(
            candidates, cells, bands, signs, effects, scores - base, shares, self.detail.most_pairs
        )

        kept = [at for at, own in enumerate(effects) if np.ptp(own) or at in np.ravel(list(tables))]
        characteristics = tuple(
            replace(parts[at], effects=tuple(effects[at].tolist())) for at in kept
        )
        pairs = tuple(
            Pair((kept.index(a), kept.index(b)), tuple(table.ravel().tolist()))
            for (a, b), table in tables.items()
        )
        return Card(base, characteristics, self.codes, pairs)

    def _drafts(self, X: pd.DataFrame, weights: np.ndarray) -> Iterator[tuple[Characteristic, int]]:
        """Finely banded or as the user says, each with its direction."""
        plan = SumPlan.learn(without_codes(X, self.codes), self.constraints)
        sums = {total.feature: total for total in plan.sums if len(total.terms) > 1}
        for name in X:
            own = Characteristic({name: 1}, bands=Bands(codes=self.codes.get(name, ())))
            if (total := sums.get(name)) is None:
                yield self._banded(own, X, weights), self.constraints.signs.get(name, 0)
                continue
            fills = {term: plan.fills[term] for term in total.terms}
            yield self._banded(Characteristic(total.terms, fills, total.rounding), X, weights), 1
            yield own, 0  # for what is not an amount

    def _banded(self, part: Characteristic, X: pd.DataFrame, weights: np.ndarray) -> Characteristic:
        values = part.values(X, self.codes)
        bands = Bands.of(values, FINE_QUANTILES, part.bands.codes)
        if bands.levels is None:
            edges = self.banding.edges.get(part.name(), bands.edges)
            return replace(part, bands=replace(bands, edges=tuple(edges)))
        sizes = np.bincount(bands.cells(values), weights / weights.sum())[1:]
        large = compress(bands.levels, sizes >= (self.banding.min_share or 0))
        return replace(part, bands=Bands(levels=tuple(large)))

    def _require_edges_used(self, parts: Sequence[Characteristic]) -> None:
        cut = {part.name(): part for part in parts if part.bands.edges}
        for name in (name for name, own in self.banding.edges.items() if own and name not in cut):
            sums = [own for own, part in cut.items() if name in part.terms]
            hint = f" It is banded in {sums[-1]!r}." if sums else did_you_mean(name, cut)
            raise InputError(f"`edges` names {name!r}, which is not cut into ranges.{hint}")

    def _merged(
        self,
        bands: Bands,
        effects: np.ndarray,
        mass: np.ndarray,
        sizes: np.ndarray,
        negligible: float,
    ) -> Bands:
        """Join the neighbours whose joining loses least, while it is needed or it is free."""
        least = self.detail.min_share if self.banding.min_share is None else self.banding.min_share
        edges = list(bands.edges)
        effects, mass, sizes = (own[: bands.ranges] for own in (effects, mass, sizes))
        while edges:
            losses = np.diff(effects) ** 2 / (1 / mass[1:] + 1 / mass[:-1])
            if len(edges) < self.detail.most_bands and losses.min() > negligible:
                has_small = np.minimum(sizes[1:], sizes[:-1]) < least - 1e-12
                if not has_small.any():
                    break
                losses = np.where(has_small, losses, np.inf)
            at = int(losses.argmin())
            pair = slice(at, at + 2)
            joined = (
                np.average(effects[pair], weights=mass[pair]),
                mass[pair].sum(),
                sizes[pair].sum(),
            )
            effects, mass, sizes = (np.delete(own, at) for own in (effects, mass, sizes))
            effects[at], mass[at], sizes[at] = joined
            del edges[at]
        return replace(bands, edges=tuple(edges))


def with_ranks(X: pd.DataFrame, constraints: Constraints) -> pd.DataFrame:
    """A category that a constraint names is banded as the numbers 0, 1, 2 and so on."""
    ranked = (name for name in constraints.signs if X[name].dtype == "category")
    return X.assign(**{name: X[name].cat.codes.where(X[name].notna()) for name in ranked})
