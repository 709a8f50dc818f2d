"""What is kept of the training rows, to compare later rows with."""

from collections.abc import Mapping, Sequence
from math import nan

import numpy as np
import pandas as pd
from pydantic import Field

from mgnam.constraints import Bounds
from mgnam.fairness.decisions import DecisionRule
from mgnam.fairness.disparities import group_gaps
from mgnam.model.grades import grade
from mgnam.model.losses import Loss
from mgnam.monitor.accuracy import Accuracy, accuracy
from mgnam.monitor.rows import Figures, ScoredRows, effective_rows
from mgnam.monitor.stability import Spread, is_outside
from mgnam.schema.special import Codes


class Disparity(Figures):
    column: str
    group: str
    reference: str
    group_rows: int
    smd: float
    air: float = nan
    air_low: float = nan
    air_high: float = nan
    verdict: str = ""
    four_fifths_ratio: float = nan  # against the group with the highest rate


class Baseline(Figures):
    features: dict[str, Spread]
    score: Spread
    outside: float  # the share of rows beyond the constraints' bounds
    training: Accuracy | None
    held_out: Accuracy | None  # of the same method, fitted again without those rows
    split: str  # how they were chosen
    threshold: float | None  # of a classifier's decisions
    references: dict[str, str]
    disparities: list[Disparity]

    effective_rows: float | None = None  # where the spreads are weighted
    states_cutoff: bool | None = None
    flagged: float | None = None  # the share of rows at or above the threshold
    # Until a direction is stated, the disparities of each.
    if_favorable: dict[int, list[Disparity]] = Field(default_factory=dict)
    grade_rows: tuple[int, ...] = ()

    @property
    def rows(self) -> float:
        return self.effective_rows or sum(self.score.counts)

    @property
    def has_stated_cutoff(self) -> bool:
        """Where that is not on record, 0.5 may be an old default."""
        return self.threshold != 0.5 if self.states_cutoff is None else self.states_cutoff


def summarize(
    loss: Loss,
    training: ScoredRows,
    held_out: ScoredRows | None,
    *,
    split: str,
    rule: DecisionRule,
    references: Mapping[str, str],
    domain: Bounds,
    codes: Codes,
    grades: Sequence[float],
    shift: float = 0,
) -> Baseline:
    """A `shift` to another portfolio's rate is taken out again, to judge these rows' outcomes."""
    X, weights, predictions = training.X, training.weights, loss.mean(training.scores)
    cutoff = rule.cutoff(predictions, training.y, weights) if loss.classifies else None
    gaps = {
        favorable: disparities(loss, training, references, cutoff, favorable)
        for favorable in ([rule.favorable] if rule.favorable is not None else [None, 0, 1])
    }
    return Baseline(
        features={name: Spread.of(X[name], weights, codes.get(name, ())) for name in X},
        score=Spread.of(pd.Series(training.scores), weights),
        outside=np.average(is_outside(X, domain, codes), weights=weights),
        training=accuracy(loss, training.shifted(-shift).outcomes),
        held_out=accuracy(loss, held_out.shifted(-shift).outcomes) if held_out else None,
        split=split,
        threshold=cutoff,
        references=dict(references),
        disparities=gaps.pop(rule.favorable),
        effective_rows=effective_rows(weights),
        states_cutoff=rule.states_cutoff,
        flagged=None if cutoff is None else np.average(predictions >= cutoff, weights=weights),
        if_favorable=gaps,
        grade_rows=np.bincount(grade(predictions, grades), minlength=len(grades) + 2)[1:].tolist(),
    )


def disparities(
    loss: Loss,
    rows: ScoredRows,
    references: Mapping[str, str],
    cutoff: float | None,
    favorable: int | None,
) -> list[Disparity]:
    """Of the groups that the rows have. Without both a cutoff and a direction there is only SMD."""
    present = {column: name for column, name in references.items() if column in rows.groups}
    predictions = loss.mean(rows.scores)
    table = group_gaps(predictions, rows.groups, present, rows.weights, cutoff, favorable)
    return [Disparity(**row) for row in table.to_dict("records")]
