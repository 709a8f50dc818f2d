"""The black-box audit: finite differences on any scoring function."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mgnam.constraints import KINDS, Constraints, Kind
from mgnam.errors import InputError
from mgnam.schema.special import SpecialValues
from mgnam.sums.arithmetic import where_covered
from mgnam.verify.audit.probes import Checks, probe_grid, probe_rows
from mgnam.verify.audit.rules import rules_of
from mgnam.verify.audit.table import Points, Table
from mgnam.verify.counterexample import Counterexample, Probe

COLUMNS = ["kind", "feature", "over", "probe", "checks", "violations", "worst_gap"]
MAX_COUNTEREXAMPLES = 1_000
# Each row is scored once for each monotone feature. With more of them than this, the rows probe
# takes a sample of the rows that keeps to so many cells.
MANY_FEATURES, CELLS_FOR_ROWS = 100, 100_000_000


@dataclass(frozen=True)
class AuditResult:
    """What an audit found. Finding no violation is not a proof that there is none.

    Attributes
    ----------
    table
        A row for each constraint and probe, and for each implied pair that needs a check of its
        own. `over` is the lesser feature of a pair. With zero `checks` the constraint was not
        checked, and its `worst_gap` is NaN.
    counterexamples
        The worst violation in each row of `table`, worst first, and at most 1,000.
    rows_affected
        For each kind that the rows probe checked, the share of rows with a violation.
    """

    table: pd.DataFrame
    counterexamples: list[Counterexample]
    rows_affected: dict[Kind, float]

    @property
    def violations(self) -> int:
        """The number found, by both probes."""
        return int(self.table["violations"].sum())


def audit(
    score: Callable[[Any], Any],
    X: Any,
    constraints: Constraints,
    *,
    rows: Any = None,
    special_values: SpecialValues = None,
    tolerance: float = 1e-6,
    contexts: int = 32,
    budget: int = 20_000,
    seed: int = 0,
) -> AuditResult:
    """Search a scoring function for violations of the constraints.

    Parameters
    ----------
    score
        A function from a table like `X` to one finite number per row. The `decision_function` of
        one of our classifiers stands for its `predict_score`, the log-odds of its positive label.
    X
        Raw features, as a pandas or Polars frame or an array. They give the domain, where
        `constraints` states none, and the contexts. Columns whose labels are not text are called
        'x0', 'x1' and so on.
    constraints
        What the score must obey.
    rows
        The rows that take each step themselves, in the rows probe. `X` by default.
    special_values
        Codes such as -9 for "no record": a list for all features, or a list by feature. No check
        steps from or to a code, but other features are checked beside it.
    tolerance
        How far a score may fall before that counts as a violation.
    contexts
        How many distinct rows of `X` supply the other columns, in the grid probe.
    budget
        The most grid checks of one kind in one group. A larger grid is sampled.
    seed
        Seeds the choice of contexts and every sample.

    Examples
    --------
    >>> X = pd.DataFrame({"felonies": [0, 1], "misdemeanors": [1, 0]})
    >>> constraints = Constraints(strong=[("felonies", "misdemeanors")])
    >>> result = audit(lambda X: X["felonies"] + 2 * X["misdemeanors"], X, constraints)
    >>> print(result.counterexamples[0])  # doctest: +NORMALIZE_WHITESPACE
    A case with felonies = 1 and misdemeanors = 0 scores 1 lower than
    the same case with felonies = 0 and misdemeanors = 1.
    """
    if not (tolerance >= 0 and contexts >= 1 and budget >= 1):
        raise InputError("`tolerance` must be at least 0, and `contexts` and `budget` at least 1.")
    table, rng = Table(X, constraints, special_values), np.random.default_rng(seed)
    real = table.frame if rows is None else table.like_frame(rows)
    scorer, findings = partial(_scores, _oriented(score), table), _Findings(table, tolerance)
    all_rules = []
    for group in table.constraints.groups:
        rules = rules_of(group, table.axes)
        all_rules += rules
        sample = table.contexts(group.features, contexts, rng)
        findings.add("grid", probe_grid(scorer, rules, sample, budget, rng))
    if len(table.axes) > MANY_FEATURES:
        most = max(1, CELLS_FOR_ROWS // (len(table.axes) * real.shape[1]))
        real = real.take(rng.permutation(len(real))[:most])
    findings.add("rows", probe_rows(scorer, all_rules, table.inside(real)))
    return findings.result(len(real))


class _Findings:
    def __init__(self, table: Table, tolerance: float) -> None:
        self._table, self._tolerance = table, tolerance
        self._lines: list[tuple[Any, ...]] = []
        self._counterexamples: list[Counterexample] = []
        self._affected: dict[Kind, set[int]] = {}

    def add(self, probe: Probe, all_checks: Iterable[Checks]) -> None:
        worst: list[Checks] = []
        for checks in all_checks:
            if (refused := np.isnan(checks.lower_scores + checks.higher_scores)).any():
                checks = checks.take(np.flatnonzero(~refused).tolist())
            gaps = checks.lower_scores - checks.higher_scores
            # In scores as large as a firm's assets, the last digits alone exceed the tolerance.
            rounding = 4 * np.spacing(np.abs(checks.lower_scores))
            violated = gaps > np.maximum(self._tolerance, rounding)
            gap = gaps[violated].max(initial=0) if gaps.size else np.nan
            self._lines.append((*checks.rule.requirement, probe, gaps.size, violated.sum(), gap))
            if violated.any():
                worst.append(checks.take([int(np.where(violated, gaps, 0).argmax())]))
            if probe == "rows" and gaps.size:
                affected = self._affected.setdefault(checks.rule.kind, set())
                affected.update(checks.lower.positions[violated])
        worst.sort(key=lambda check: check.higher_scores[0] - check.lower_scores[0])
        self._describe(probe, worst[:MAX_COUNTEREXAMPLES])

    def result(self, rows: int) -> AuditResult:
        lines = sorted(self._lines, key=lambda line: KINDS.index(line[0]))
        examples = sorted(self._counterexamples, key=lambda example: -example.gap)
        return AuditResult(
            table=pd.DataFrame(lines, columns=COLUMNS),
            counterexamples=examples[:MAX_COUNTEREXAMPLES],
            rows_affected={kind: len(found) / rows for kind, found in self._affected.items()},
        )

    def _describe(self, probe: Probe, violations: list[Checks]) -> None:
        rows = iter(self._table.records([side for v in violations for side in (v.lower, v.higher)]))
        for check in violations:
            low, high = float(check.lower_scores[0]), float(check.higher_scores[0])
            self._counterexamples.append(
                Counterexample(
                    *check.rule.requirement, probe, low - high, next(rows), next(rows), low, high
                )
            )


def _oriented(score: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Scikit-learn fixes the sign of a `decision_function`, whichever label is positive."""
    classifier: Any = getattr(score, "__self__", None)
    if hasattr(classifier, "positive_") and score.__name__ == "decision_function":
        return getattr(classifier, "predict_score", score)
    return score


def _scores(score: Callable[[Any], Any], table: Table, points: Points) -> np.ndarray:
    """NaN for a point that the model's dominance sums refuse."""

    def scored(positions: np.ndarray) -> np.ndarray:
        is_whole = len(positions) == len(points)
        return _checked_scores(score, table, points if is_whole else points.take(positions))

    return where_covered(scored, len(points))[1]


def _checked_scores(score: Callable[[Any], Any], table: Table, points: Points) -> np.ndarray:
    given = score(table.for_model(points))
    try:
        scores = np.asarray(given, dtype=float)
    except ValueError as error:
        raise InputError(f"The model must give scores, not labels: {error}.") from None
    if scores.shape not in ((len(points),), (len(points), 1)):
        raise InputError(
            f"The model must give one score per row, and gave shape {scores.shape} for "
            f"{len(points)} rows. Of class probabilities, return the positive class's."
        )
    scores = scores.ravel()
    if (bad := np.flatnonzero(~np.isfinite(scores))).size:
        [row] = table.records([points.take(bad[:1])])
        raise InputError(f"The model scores {scores[bad[0]]}, which has no rank, at {row}.")
    return scores
