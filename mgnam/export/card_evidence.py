"""A card with what stands behind it: the rows in each band, their errors, and its cost."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mgnam.export.card_fitting import CardFitter, Original, with_ranks
from mgnam.export.options import Options
from mgnam.export.points import point_step
from mgnam.export.scorecard import Card, Characteristic, Pair, Scorecard, Tally
from mgnam.model.losses import Loss
from mgnam.model.metrics import metrics_of

if TYPE_CHECKING:
    from scipy.sparse import csr_array

FITTED_ROWS = 100_000
MOST_CELLS_WITH_ERRORS = 3_000
LARGEST_ERROR = 10.0  # beyond it, a cell cannot be told from the others


@dataclass(frozen=True)
class Sample:
    """With an exposure, `y` is a rate and `weights` include it."""

    X: pd.DataFrame
    y: np.ndarray
    weights: np.ndarray
    offset: np.ndarray

    def take(self, rows: np.ndarray) -> "Sample":
        X = self.X.take(rows).reset_index(drop=True)
        return Sample(X, self.y[rows], self.weights[rows], self.offset[rows])

    def at_most(self, count: int) -> "Sample":
        return self.take(np.random.default_rng(0).permutation(np.flatnonzero(self.weights))[:count])


@dataclass(frozen=True)
class Holdout:
    """A model that was fitted on the rows `seen`, and rows that it never saw."""

    model: Original
    seen: Sample
    unseen: Sample


def make_card(
    fitter: CardFitter, loss: Loss, model: Original, rows: Sample, holdouts: Sequence[Holdout] = ()
) -> Scorecard:
    """The model's card. Without `holdouts`, its cost is that on `rows`."""
    card = _fitted(fitter, loss, model, rows)
    tests = [
        (_fitted(fitter, loss, h.model, h.seen) if h.seen is not rows else card, h.model, h.unseen)
        for h in holdouts
    ] or [(card, model, rows)]
    results = []
    for tried, original, sample in tests:
        sample = sample.at_most(FITTED_ROWS)
        banded = _as_written(fitter, loss, tried, sample.X)
        scores = (original.score(sample.X) + sample.offset, banded + sample.offset)
        results.append(np.array([sample.y, sample.weights, *scores]))
    y, weights, model_scores, card_scores = np.hstack(results)
    metrics = metrics_of(loss)
    model_accuracy, card_accuracy = (
        metrics.measure(y, own, weights)[metrics.accuracy] if np.ptp(y) else np.nan
        for own in (model_scores, card_scores)
    )
    return Scorecard(
        card=_tallied(fitter, loss, card, rows),
        rows=len(y),
        model_accuracy=model_accuracy,
        card_accuracy=card_accuracy,
        held_out=bool(holdouts),
        usual_gap=np.median(np.abs(card_scores - model_scores)),
    )


def _fitted(fitter: CardFitter, loss: Loss, model: Original, rows: Sample) -> Card:
    rows = rows.at_most(FITTED_ROWS)
    # An error in the score matters as much as it changes the loss.
    information = loss.information(model.score(rows.X) + rows.offset)
    emphasis = rows.weights * np.maximum(information, information.mean() / 1000)
    return fitter.fit(rows.X, model, rows.weights, emphasis)


def _as_written(fitter: CardFitter, loss: Loss, card: Card, X: pd.DataFrame) -> np.ndarray:
    """A scorecard's scores are in whole points of the usual scale, so that equal totals tie."""
    X = with_ranks(X, fitter.constraints)
    if fitter.detail.most_pairs:
        return card.scores(X)
    step = point_step(Options(to="scorecard"), loss, card)
    return card.base + step * np.round((card.rounded(step).scores(X) - card.base) / step)


def _tallied(fitter: CardFitter, loss: Loss, card: Card, rows: Sample) -> Card:
    X = with_ranks(rows.X, fitter.constraints)
    cells, sizes = card.cells(X), [len(part.effects) for part in card.parts]
    totals = (None, rows.weights, rows.weights * rows.y)
    tallies = [
        Tally(*(tuple(np.bincount(own, values, size).tolist()) for values in totals))
        for own, size in zip(cells, sizes, strict=True)
    ]
    if fitter.detail.most_pairs and tallies:
        errors = _errors(loss, rows, card.scores(X), cells, tallies, len(card.characteristics))
        tallies = [
            replace(tally, errors=tuple(float(e) if e < LARGEST_ERROR else None for e in own))
            for tally, own in zip(tallies, errors, strict=True)
        ]
    remaining = iter(tallies)

    def with_tally(part: Characteristic | Pair) -> dict[str, object]:
        tally = next(remaining)
        if isinstance(part, Pair):
            return {"tally": tally}
        return {"tally": tally, "shares": tuple(count / len(X) for count in tally.rows)}

    return card.with_parts(with_tally)


@np.errstate(divide="ignore", invalid="ignore")
def _errors(
    loss: Loss,
    rows: Sample,
    scores: np.ndarray,
    cells: Sequence[np.ndarray],
    tallies: Sequence[Tally],
    one_way: int,
) -> list[np.ndarray]:
    """Those of a GLM with a log link on the `one_way` tables, with Pearson's dispersion.

    A cell of a two-way table is compared with its base cell as if all else were known.
    """
    scores = scores + rows.offset
    means, information = loss.mean(scores), rows.weights * loss.information(scores)
    masses = [
        np.bincount(own, information, len(t.rows)) for own, t in zip(cells, tallies, strict=True)
    ]
    is_free = [
        (m > 0) & (np.arange(len(m)) != t.base) for m, t in zip(masses, tallies, strict=True)
    ]
    variances = [1 / mass + 1 / mass[t.base] for mass, t in zip(masses, tallies, strict=True)]

    estimated = np.concatenate([[True], *is_free[:one_way]])  # the base rate comes first
    sizes = [1, *map(len, masses[:one_way])]
    joint = np.full(len(estimated), np.inf)
    if estimated.sum() <= MOST_CELLS_WITH_ERRORS:
        design = _indicators([np.zeros(len(means), int), *cells[:one_way]], sizes, information)
        fisher = (design.T @ design).tocsr()[estimated][:, estimated].toarray()
        joint[estimated] = np.linalg.inv(fisher + 1e-12 * np.diag(fisher.diagonal())).diagonal()
    variances[:one_way] = np.split(joint, np.cumsum(sizes)[:-1])[1:]

    freedom = np.count_nonzero(rows.weights) - estimated.sum()
    dispersion = information @ (rows.y / means - 1) ** 2 / freedom if freedom > 0 else np.nan
    for own, tally in zip(variances, tallies, strict=True):
        own[tally.base] = 0
    return [np.sqrt(dispersion * own) for own in variances]


def _indicators(
    cells: Sequence[np.ndarray], sizes: Sequence[int], weights: np.ndarray
) -> "csr_array":
    """A column for each cell of each table. A row holds the root of its weight in its own."""
    from scipy.sparse import csr_array

    starts = np.cumsum([0, *sizes])
    places = (np.transpose(cells) + starts[:-1]).ravel(), np.arange(len(weights) + 1) * len(sizes)
    return csr_array((np.sqrt(weights).repeat(len(sizes)), *places), (len(weights), starts[-1]))
