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
from mgnam.explain.terms import Terms
from mgnam.export import two_way
from mgnam.export.backfitting import backfit
from mgnam.export.bands import Bands
from mgnam.export.options import Banding
from mgnam.export.scorecard import Card, Characteristic, Pair
from mgnam.folds import connected
from mgnam.model.terms import Names
from mgnam.schema.special import Codes, without_codes
from mgnam.sums.plan import SumPlan

FINE_QUANTILES = (1 - np.cos(np.linspace(0, np.pi, 66)[1:-1])) / 2  # denser in the tails
ROWS_FOR_A_BAND = 10  # with fewer, one feature's bands would learn another's effect by heart

Portion = tuple[list[int], np.ndarray]  # some characteristics, and their part of the score


@dataclass(frozen=True)
class Original:
    """The model that a card follows."""

    score: Callable[[pd.DataFrame], np.ndarray]
    terms: Callable[[pd.DataFrame], Terms | None]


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
        model: Original,
        weights: np.ndarray,
        emphasis: np.ndarray,
    ) -> Card:
        """Least squares on the model's scores: fit fine bands, merge the nearest, and fit again.

        `weights` give a band's size, and `emphasis` how much an error in each row matters.
        """
        rows = with_ranks(X, self.constraints)
        parts, signs = map(list, zip(*self._drafts(rows, weights), strict=True))
        self._require_edges_used(parts)
        shares, scores = emphasis / emphasis.sum(), model.score(X)
        base = float(shares @ scores)
        cells = [part.cells(rows, self.codes) for part in parts]
        is_wide = len(X) < ROWS_FOR_A_BAND * self.detail.most_bands * X.shape[1]
        terms = model.terms(X) if is_wide else None
        portions = _portions(parts, terms, scores - base, shares)
        effects, masses = _backfit_each(portions, cells, parts, signs, shares)
        negligible = self.detail.negligible * shares @ (scores - base) ** 2
        for at, part in enumerate(parts):
            if part.name() not in self.banding.edges:
                sizes = np.bincount(cells[at], weights / weights.sum(), len(effects[at]))
                merged = self._merged(part.bands, effects[at], masses[at], sizes, negligible)
                parts[at] = replace(part, bands=merged)

        candidates = two_way.candidates(parts, self.linked) if self.detail.most_pairs else []
        if self.detail.most_pairs:
            extra = two_way.shuffled_rows(X, self.codes, self.constraints.signs)
            rows = pd.concat([rows, with_ranks(extra, self.constraints)], ignore_index=True)
            scores = np.append(scores, model.score(extra))
            terms = _with_rows(terms, model.terms(extra)) if terms else None
            portions = _portions(parts, terms, scores - base, np.pad(shares, (0, len(extra))))
            shares = np.append(shares, np.full(len(extra), two_way.SHUFFLED_SHARE / len(extra)))
        cells, bands = [part.cells(rows, self.codes) for part in parts], [p.bands for p in parts]
        effects, _ = _backfit_each(portions, cells, parts, signs, shares)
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
        means, masses, shares = (own[: bands.ranges].tolist() for own in (effects, mass, sizes))

        def loss(at: int) -> float:
            return (means[at + 1] - means[at]) ** 2 / (1 / masses[at] + 1 / masses[at + 1])

        losses = list(map(loss, range(len(edges))))
        while edges:
            at = losses.index(min(losses))
            if len(edges) < self.detail.most_bands and losses[at] > negligible:
                small = [k for k in range(len(edges)) if min(shares[k : k + 2]) < least - 1e-12]
                if not small:
                    break
                at = min(small, key=losses.__getitem__)
            total = means[at] * masses[at] + means.pop(at + 1) * masses[at + 1]
            masses[at] += masses.pop(at + 1)
            shares[at] += shares.pop(at + 1)
            means[at] = total / masses[at]
            del edges[at], losses[at]
            for beside in range(max(at - 1, 0), min(at + 1, len(edges))):
                losses[beside] = loss(beside)
        return replace(bands, edges=tuple(edges))


def _portions(
    parts: Sequence[Characteristic], terms: Terms | None, scores: np.ndarray, shares: np.ndarray
) -> list[Portion]:
    """Each set of characteristics that terms or sums link, with the total of its own terms.

    Without terms that add up to the centred `scores`, all characteristics follow those together.
    """
    together = [(list(range(len(parts))), scores)]
    place = {part.feature: at for at, part in enumerate(parts)}
    centred = {names: values - shares @ values for names, values in (terms or {}).items()}
    if not centred or not all(names and place.keys() >= set(names) for names in centred):
        return together
    if not np.allclose(sum(centred.values()), scores, atol=1e-6 * np.ptp(scores)):
        return together
    links = [(at, place[name]) for at, part in enumerate(parts) for name in part.terms]
    links += [(place[names[0]], place[name]) for names in centred for name in names]
    sets = connected(len(parts), *np.transpose(links))
    totals = np.zeros((sets.max() + 1, len(scores)))
    for names, values in centred.items():
        totals[sets[place[names[0]]]] += values
    return [(np.flatnonzero(sets == at).tolist(), total) for at, total in enumerate(totals)]


def _with_rows(terms: Terms, more: Terms | None) -> Terms | None:
    return more and {names: np.append(values, more[names]) for names, values in terms.items()}


def _backfit_each(
    portions: Sequence[Portion],
    cells: Sequence[np.ndarray],
    parts: Sequence[Characteristic],
    signs: Sequence[int],
    shares: np.ndarray,
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    effects, masses = [np.empty(0)] * len(parts), [np.empty(0)] * len(parts)
    for members, y in portions:
        own_cells, bands = [cells[at] for at in members], [parts[at].bands for at in members]
        fitted = backfit(own_cells, bands, [signs[at] for at in members], y, shares)
        for at, effect, mass in zip(members, *fitted, strict=True):
            effects[at], masses[at] = effect, mass
    return effects, masses


def with_ranks(X: pd.DataFrame, constraints: Constraints) -> pd.DataFrame:
    """A category that a constraint names is banded as the numbers 0, 1, 2 and so on."""
    ranked = (name for name in constraints.signs if X[name].dtype == "category")
    return X.assign(**{name: X[name].cat.codes.where(X[name].notna()) for name in ranked})
