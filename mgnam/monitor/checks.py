"""Whether later rows are still like the training rows, and the model still right and fair."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import erfc, exp, hypot, nan, sqrt
from statistics import NormalDist
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field

from mgnam.constraints import Bounds
from mgnam.fairness.decisions import Favorable, approval_rate
from mgnam.model.grades import grade
from mgnam.model.losses import Loss, moments
from mgnam.monitor import stability
from mgnam.monitor.accuracy import accuracy, actual_against_expected, metric_name
from mgnam.monitor.baseline import Baseline, Disparity, disparities
from mgnam.monitor.rows import LEAST_ROWS, ScoredRows, effective_rows
from mgnam.phrases import counted
from mgnam.schema.special import Codes

WHOLE = "all"
# A schedule runs many checks, so each may fail by chance only this often, over all periods.
CHANCE = 0.001
LEAST_AIR_FALL = 0.05
MOST_APPROVED = 0.99
LEAST_COUNT = 5  # rows, below which the test of a share is too rough

Share = Annotated[float, Field(ge=0, le=1)]


class Limits(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    max_psi: Annotated[float, Field(ge=0)] = 0.2
    max_unseen: Share = 0.05
    max_outside: Share = 0.05
    max_fall: Annotated[float, Field(ge=0)] = 0.02
    max_miscalibration: Annotated[float, Field(ge=0)] = 0.25
    grade_alarm_rate: Annotated[float, Field(gt=0, lt=1)] = 0.01
    min_air: Share = 0.8


@dataclass(frozen=True)
class Check:
    """One figure. It is a `breach` if it is past its limit, and by more than chance.

    A check that could not be run says why in `not_checked`. That is a breach too where the rows
    have its column, and the column is of no use.
    """

    check: str
    subject: str = ""
    value: float = nan
    at_fit: float = nan
    limit: float = nan
    breach: bool = False
    not_checked: str = ""
    expected: float = nan  # a grade's mean prediction
    p_value: float = nan
    cutoff: float = nan
    approval_rate: float = nan


@dataclass(frozen=True)
class Monitor:
    loss: Loss
    baseline: Baseline
    limits: Limits = field(default_factory=Limits)
    levels: Mapping[str, Sequence[str]] = field(default_factory=dict)  # those seen in training
    domain: Bounds = field(default_factory=dict)
    codes: Codes = field(default_factory=dict)
    grades: Sequence[float] = ()
    cutoff: float | None = None
    favorable: Favorable | None = None
    at_fit: Sequence[Disparity] = ()  # with AIR, if it is known at this cutoff and direction
    why_no_outcomes: str = "no outcome is known yet"
    periods: int = 0  # how many share the chance of a false alarm; 0 for the whole of the rows

    def run(
        self, rows: ScoredRows, periods: pd.Series | None = None, also: Iterable[Check] = ()
    ) -> pd.DataFrame:
        """A line for each check, of all rows and then of each period. `also` joins the first."""
        parts = [(WHOLE, rows, [*self.checks(rows), *also])]
        if periods is not None:
            found = periods.groupby(periods).indices.items()
            named = [(name, rows.take(at)) for name, at in found if rows.weights[at].any()]
            if len(named) > 1:
                sharing = replace(self, periods=len(named))
                parts += [(name, own, list(sharing.checks(own))) for name, own in named]
        return pd.DataFrame(
            {"period": name, "rows": len(own.scores), **vars(check)}
            for name, own, checks in parts
            for check in checks
        )

    def checks(self, rows: ScoredRows) -> Iterator[Check]:
        yield from self._population(rows)
        yield from self._outcomes(rows)
        yield from self._fairness(rows)

    @property
    def _chance(self) -> float:
        return CHANCE / max(self.periods, 1)

    @property
    def _z(self) -> float:
        return -NormalDist().inv_cdf(self._chance)

    def _population(self, rows: ScoredRows) -> Iterator[Check]:
        baseline, limits = self.baseline, self.limits
        # A baseline that counted rows, and not their weights, is compared with rows.
        weights = rows.weights if baseline.effective_rows else np.ones(len(rows.scores))
        spreads = [("score PSI", "", baseline.score, pd.Series(rows.scores))]
        spreads += [("feature PSI", n, own, rows.X[n]) for n, own in baseline.features.items()]
        unseen = {
            name: (rows.X[name].notna() & ~rows.X[name].isin(known)).to_numpy()
            for name, known in self.levels.items()
        }
        for check, name, before, column in spreads:
            is_unseen = unseen.get(name, np.zeros(len(column), bool))
            histograms = before.histograms(baseline.rows, column, weights, is_unseen)
            index, p_value = stability.population_stability(*histograms)
            breach = index > limits.max_psi and p_value < self._chance
            yield Check(check, name, index, limit=limits.max_psi, breach=breach, p_value=p_value)
        for name, is_unseen in unseen.items():
            usual = Check("unseen levels", f"in {name}", nan, baseline.features[name].unseen or 0)
            yield self._share(replace(usual, limit=limits.max_unseen), is_unseen, weights)
        if self.domain:
            usual = Check("outside the domain", at_fit=baseline.outside, limit=limits.max_outside)
            yield self._share(usual, stability.is_outside(rows.X, self.domain, self.codes), weights)

    def _share(self, usual: Check, found: np.ndarray, weights: np.ndarray) -> Check:
        """A small training table lacks levels and extremes that any new sample would have."""
        share, rows = float(np.average(found, weights=weights)), effective_rows(weights)
        rise = stability.rise_in_errors(usual.at_fit, self.baseline.rows, share, rows)
        breach = share > usual.limit and rise > self._z and found.sum() >= LEAST_COUNT
        return replace(usual, value=share, breach=bool(breach))

    def _outcomes(self, rows: ScoredRows) -> Iterator[Check]:
        names = [metric_name(self.loss), "calibration", *(["grades"] if self.grades else [])]
        if not rows.is_known.any():
            yield from (Check(name, not_checked=self.why_no_outcomes) for name in names)
            return
        known = int(rows.is_known.sum())
        checks = [self._accuracy(rows), *self._calibration(rows), *self._backtest(rows)]
        if known < LEAST_ROWS:
            reason = f"the outcome is known in only {counted(known, 'row')}"
            for check in checks:
                is_judged = not check.check.startswith("mean ")
                yield replace(check, breach=False, not_checked=reason if is_judged else "")
        else:
            yield from checks

    def _accuracy(self, rows: ScoredRows) -> Check:
        name, now = metric_name(self.loss), accuracy(self.loss, rows.outcomes)
        before = self.baseline.held_out or self.baseline.training
        if now is None or before is None:
            return Check(name, not_checked="every outcome is the same")
        fall, most = before.value - now.value, self.limits.max_fall
        # A handful of rows can show no spread at all, so theirs is at least what training implies.
        error = max(now.error, before.error * sqrt(before.rows / now.rows))
        breach = fall > most and fall > self._z * hypot(before.error, error)
        return Check(name, "", now.value, before.value, before.value - most, breach)

    def _calibration(self, rows: ScoredRows) -> Iterator[Check]:
        loss, outcomes, most = self.loss, rows.outcomes, self.limits.max_miscalibration
        before = self.baseline.held_out or self.baseline.training
        cells = np.zeros(len(outcomes.y), int)
        [(_, expected, actual, p_value)] = self._tested(rows, cells, [self.baseline.rows])
        yield Check("mean prediction", "", expected, before.predicted if before else nan)
        yield Check("mean outcome", "", actual, before.observed if before else nan)
        gap = float(np.diff(loss.score(np.array([expected, actual])))[0])
        if loss.link == "identity":  # in standard deviations of the outcome, as it has no ratio
            spread = moments(outcomes.y, outcomes.weights / outcomes.weights.sum())[1]
            value = gap / spread if np.ptp(outcomes.y) else np.sign(gap) * np.inf if gap else 0
            low, high = -most, most
        else:  # a ratio of the odds, or of the means
            value = np.inf if loss.classifies and actual >= 1 else exp(min(gap, 700))
            low, high = 1 / (1 + most), 1 + most
        breach = not low <= value <= high and p_value < self._chance
        limit = high if gap > 0 else low
        yield Check("calibration", "", value, limit=limit, breach=breach, p_value=p_value)

    def _backtest(self, rows: ScoredRows) -> Iterator[Check]:
        if not self.grades:
            return
        cells = grade(self.loss.mean(rows.outcomes.scores), self.grades)
        numbers, counts = np.unique(cells, return_counts=True)
        # The grades that are large enough to judge share the rate of false alarms.
        tests = max((counts >= LEAST_ROWS).sum(), 1) * max(self.periods, 1)
        fitted = np.array(self.baseline.grade_rows)[numbers - 1]
        fitted = fitted * self.baseline.rows / sum(self.baseline.grade_rows)
        tested = self._tested(rows, cells, fitted)
        for number, (count, expected, actual, p_value) in zip(numbers, tested, strict=True):
            check = Check("grade", str(number), actual, expected=expected, p_value=p_value)
            if count < LEAST_ROWS:
                yield replace(check, not_checked=f"it has only {counted(count, 'outcome')}")
            else:
                yield replace(check, breach=p_value < self.limits.grade_alarm_rate / tests)

    def _tested(
        self, rows: ScoredRows, cells: np.ndarray, training_rows: Iterable[float]
    ) -> Iterator[tuple[int, float, float, float]]:
        """By cell: its rows, the expected and the actual mean, and the two-sided p-value.

        What is expected was itself estimated, from the cell's `training_rows`.
        """
        before = self.baseline.held_out or self.baseline.training
        dispersion = before.dispersion if before else 0
        table = actual_against_expected(self.loss, rows.outcomes, cells, dispersion)
        weights = rows.weights[rows.is_known]
        for line, fitted in zip(table.itertuples(), training_rows, strict=True):
            ratio = effective_rows(weights[cells == line.Index]) / max(fitted, LEAST_ROWS)
            p_value = erfc(abs(line.z) / sqrt(1 + ratio) / sqrt(2))
            yield line.rows, line.expected, line.actual, p_value

    def _fairness(self, rows: ScoredRows) -> Iterator[Check]:
        name = "AIR" if self.loss.classifies else "SMD"
        references = self.baseline.references
        found = disparities(self.loss, rows, references, self.cutoff, self.favorable)
        for column in references:
            if not any(now.column == column for now in found):
                yield self._without_groups(Check(name, column), rows)
        earlier = {(before.column, before.group): before for before in self.at_fit}
        for now in found:
            subject, before = f"{now.column} = {now.group}", earlier.get((now.column, now.group))
            if self.cutoff is None or self.favorable is None:
                yield Check("SMD", subject, now.smd, before.smd if before else nan)
            else:
                predictions = self.loss.mean(rows.scores)
                rate = approval_rate(predictions, self.cutoff, self.favorable, rows.weights)
                check = Check("AIR", subject, now.air, cutoff=self.cutoff, approval_rate=rate)
                yield self._impact(check, now, before)
        if found and self.loss.classifies and self.favorable is None:
            yield Check("AIR", not_checked="nothing says which outcome is wanted: give --favorable")

    def _impact(self, check: Check, now: Disparity, before: Disparity | None) -> Check:
        """A disparity that the model had at fit was a matter for choosing it. Here it must grow."""
        air, low = (before.air, before.air_low) if before else (nan, nan)
        limit = float(np.fmin(self.limits.min_air, air - LEAST_AIR_FALL))
        check = replace(check, at_fit=air, limit=limit)
        if now.verdict in ("too few to judge", "undefined"):
            few = now.verdict != "undefined"
            reason = "too few rows" if few else "nobody in the reference group is approved"
            return replace(check, not_checked=reason)
        if check.approval_rate > MOST_APPROVED:
            # A ratio near 1 would then say nothing, but a low one still counts.
            check = replace(
                check, not_checked="the cutoff declines almost nobody: give --threshold"
            )
        if now.air < limit and now.air_high < (self.limits.min_air if np.isnan(low) else low):
            return replace(check, breach=True, not_checked="")
        return check

    def _without_groups(self, check: Check, rows: ScoredRows) -> Check:
        column, reference = check.subject, self.baseline.references[check.subject]
        if column not in rows.groups:
            return replace(check, not_checked=f"there is no column {column!r}")
        labels = rows.groups[column][rows.weights > 0]
        if (labels == reference).any():
            return replace(check, not_checked=f"every row with a group is {reference!r}")
        known = [found.group for found in self.baseline.disparities if found.column == column]
        # A few rows may lack the reference by chance. Other spellings, or none at all, are a fault.
        is_unusable = len(labels) >= LEAST_ROWS or not labels.isin(known).any()
        reason = f"no row has the reference group {reference!r}"
        return replace(check, not_checked=reason, breach=is_unusable and not self.periods)
