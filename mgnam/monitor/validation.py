"""What a validator asks of a model: what each cutoff does, where it errs, and what terms hold."""

from collections.abc import Iterator, Sequence
from math import nan
from statistics import NormalDist

import numpy as np
import pandas as pd

from mgnam.explain.terms import Terms, importance
from mgnam.export.bands import Bands
from mgnam.model.grades import grade
from mgnam.model.losses import Loss
from mgnam.monitor.accuracy import accuracy, actual_against_expected
from mgnam.monitor.rows import LEAST_ROWS, Figures, Outcomes, ScoredRows
from mgnam.monitor.stability import LEAST_NAMED
from mgnam.schema.special import Codes

CUTOFF_SHARES = np.array([0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95])
FIFTHS = np.arange(1, 5) / 5
MOST_LEVELS = 12
FALSE_ALARMS = 0.05  # over all segments


class CutoffLine(Figures):
    cutoff: float
    share_below: float
    rate_below: float  # the mean outcome
    rate_above: float  # at the cutoff too


class Segment(Figures):
    feature: str
    band: str
    rows: int
    expected: float
    actual: float
    z: float


class TermFigures(Figures):
    features: tuple[str, ...]
    importance: float
    movement: float  # its mean distance from the same term in the refits
    refits: int  # that have it


class Validation(Figures):
    """Cutoffs, grades and segments come from held-out rows, if there are any."""

    cutoffs: list[CutoffLine]
    grades: list[Segment]
    segments: list[Segment]
    terms: list[TermFigures]
    refits: int

    @property
    def weakest(self) -> list[Segment]:
        """The segments that are large enough to judge, from the furthest off."""
        judged = (found for found in self.segments if found.rows >= LEAST_ROWS)
        return sorted(judged, key=lambda found: -abs(found.z))

    @property
    def critical_z(self) -> float:
        """Chance alone takes some segment beyond this in one model of twenty."""
        return -NormalDist().inv_cdf(FALSE_ALARMS / 2 / max(len(self.weakest), 1))


def validate(
    loss: Loss,
    rows: ScoredRows,
    terms: Terms,
    refitted_terms: Sequence[Terms],
    *,
    cutoff: float | None,
    grades: Sequence[float],
    codes: Codes,
    shift: float = 0,
) -> Validation:
    """The terms of the model and of its refits are values on the same rows.

    What a segment is expected to show leaves out any `shift` to another portfolio's rate.
    """
    outcomes, X = rows.outcomes, rows.X[rows.is_known]
    unshifted = rows.shifted(-shift).outcomes
    found = accuracy(loss, unshifted)

    def segments(name: str, cells: np.ndarray, bands: Sequence[str]) -> Iterator[Segment]:
        table = actual_against_expected(loss, unshifted, cells, found.dispersion if found else 0)
        for cell, line in table.to_dict("index").items():
            yield Segment(feature=name, band=bands[cell], **line)

    banded = {name: _bands(X[name], codes.get(name, ())) for name in X}
    graded = grade(loss.mean(outcomes.scores), grades)
    numbers = [str(number) for number in range(len(grades) + 2)]
    return Validation(
        cutoffs=[] if cutoff is None else list(cutoff_table(loss, outcomes, cutoff)),
        grades=list(segments("grade", graded, numbers)) if grades else [],
        segments=[
            segment
            for name, bands in banded.items()
            for segment in segments(name, bands.cells(X[name]), bands.names)
        ],
        terms=list(term_stability(terms, refitted_terms)),
        refits=len(refitted_terms),
    )


def cutoff_table(loss: Loss, rows: Outcomes, cutoff: float) -> Iterator[CutoffLine]:
    """At `cutoff`, and at round numbers that spread over the predictions."""
    predictions = loss.mean(rows.scores)
    spread = np.quantile(predictions, CUTOFF_SHARES, weights=rows.weights, method="inverted_cdf")
    for value in sorted({cutoff, *(float(f"{value:.3g}") for value in spread)}):
        below = predictions < value
        rates = [
            np.average(rows.y[side], weights=rows.weights[side]) if side.any() else nan
            for side in (below, ~below)
        ]
        share = np.average(below, weights=rows.weights)
        yield CutoffLine(cutoff=value, share_below=share, rate_below=rates[0], rate_above=rates[1])


def term_stability(terms: Terms, refitted: Sequence[Terms]) -> Iterator[TermFigures]:
    """By importance. In a refit that lacks a term, that term is zero."""
    others = [by_feature_set(own) for own in refitted]
    for features, size in importance(terms).items():
        twins = [own.get(frozenset(features)) for own in others]
        distances = [distance(terms[features], twin) for twin in twins]
        yield TermFigures(
            features=features,
            importance=size,
            movement=np.mean(distances) if distances else nan,
            refits=sum(twin is not None and bool(np.ptp(twin)) for twin in twins),
        )


def by_feature_set(terms: Terms) -> dict[frozenset[str], np.ndarray]:
    """Two models may list the features of one term in different orders."""
    found: dict[frozenset[str], np.ndarray] = {}
    for features, values in terms.items():
        found[frozenset(features)] = found.get(frozenset(features), 0) + values
    return found


def distance(values: np.ndarray, others: np.ndarray | None) -> float:
    """The mean distance between two terms over the rows, a constant aside."""
    gap = values if others is None else values - others
    return float(np.abs(gap - gap.mean()).mean())


def _bands(column: pd.Series, codes: tuple[float, ...]) -> Bands:
    if column.dtype.kind in "biuf":
        return Bands.of(column, FIFTHS, codes)
    counts = column.value_counts().head(MOST_LEVELS)
    return Bands(levels=tuple(counts.index[counts >= LEAST_NAMED]))
