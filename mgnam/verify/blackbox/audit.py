"""The black-box audit: finite differences on any scoring function."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mgnam.constraints import KINDS, Bounds, Constraints, Kind
from mgnam.errors import InputError
from mgnam.verify.blackbox.axes import Axis, Ranks
from mgnam.verify.blackbox.probes import Checks, Columns, Scorer, probe_grid, probe_rows, rules_of
from mgnam.verify.counterexample import Counterexample, Probe

COLUMNS = ["kind", "feature", "over", "probe", "checks", "violations", "worst_gap"]


@dataclass(frozen=True)
class AuditResult:
    """What an audit found. Finding no violation is not a proof that there is none.

    Attributes
    ----------
    table
        A row for each constraint and probe. `over` is the lesser feature of a pair. With zero
        `checks` the constraint was not checked, and its `worst_gap` is NaN.
    counterexamples
        The worst violation in each row of `table`, worst first.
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
    X: pd.DataFrame | np.ndarray,
    constraints: Constraints,
    *,
    rows: pd.DataFrame | np.ndarray | None = None,
    tolerance: float = 1e-6,
    contexts: int = 32,
    budget: int = 20_000,
    seed: int = 0,
) -> AuditResult:
    """Search a scoring function for violations of the constraints.

    Parameters
    ----------
    score
        A function from a table like `X` to one finite number per row.
    X
        Raw features. They give the domain, where `constraints` states none, and the contexts.
    rows
        The rows that take each step themselves, in the rows probe. `X` by default.
    tolerance
        How far a score may fall before that counts as a violation.
    contexts
        How many distinct rows of `X` supply the other columns, in the grid probe.
    budget
        The most grid checks of one kind in one group. A larger grid is sampled.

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
    frame = _as_frame(X)
    ranks = Ranks(frame, constraints)
    frame = ranks.coded(frame)
    constraints = constraints.bounded_by(frame)
    bounds = constraints.bounds
    axes = {n: Axis.of(frame[n], sign, bounds[n]) for n, sign in constraints.signs.items()}
    frame = _widened(frame, axes)
    real = frame if rows is None else _widened(ranks.coded(_like(rows, frame)), axes)
    in_domain = real[_inside(real, bounds)]
    is_array = not isinstance(X, pd.DataFrame)
    scorer = _scorer(lambda points: score(points.to_numpy() if is_array else ranks.named(points)))

    rng = np.random.default_rng(seed)
    findings = _Findings(tolerance, ranks)
    all_rules = []
    for group in constraints.groups:
        rules = rules_of(group, axes)
        all_rules += rules
        sample = _clipped(_contexts(frame, group.features, contexts, rng), bounds)
        findings.add("grid", probe_grid(scorer, rules, sample, budget, rng))
    findings.add("rows", probe_rows(scorer, all_rules, in_domain))
    return findings.result(len(real))


class _Findings:
    def __init__(self, tolerance: float, ranks: Ranks) -> None:
        self._tolerance, self._ranks = tolerance, ranks
        self._lines: list[tuple[Any, ...]] = []
        self._counterexamples: list[Counterexample] = []
        self._affected: dict[Kind, set[int]] = {}

    def add(self, probe: Probe, all_checks: Iterator[Checks]) -> None:
        for checks in all_checks:
            rule, gaps = checks.rule, checks.lower_scores - checks.higher_scores
            # In scores as large as a firm's assets, the last digits alone exceed the tolerance.
            rounding = 4 * np.spacing(np.abs(checks.lower_scores))
            violated = gaps > np.maximum(self._tolerance, rounding)
            worst = gaps[violated].max(initial=0) if gaps.size else np.nan
            self._lines.append(
                (rule.kind, rule.feature, rule.over, probe, gaps.size, violated.sum(), worst)
            )
            if violated.any():
                index = int(np.where(violated, gaps, 0).argmax())
                self._counterexamples.append(_counterexample(checks, probe, index, self._ranks))
            if probe == "rows" and gaps.size:
                self._affected.setdefault(rule.kind, set()).update(checks.positions[violated])

    def result(self, rows: int) -> AuditResult:
        lines = sorted(self._lines, key=lambda line: KINDS.index(line[0]))
        return AuditResult(
            table=pd.DataFrame(lines, columns=COLUMNS),
            counterexamples=sorted(self._counterexamples, key=lambda example: -example.gap),
            rows_affected={kind: len(found) / rows for kind, found in self._affected.items()},
        )


def _counterexample(checks: Checks, probe: Probe, index: int, ranks: Ranks) -> Counterexample:
    def row(columns: Columns) -> dict[str, Any]:
        change = {name: values[[index]] for name, values in columns.items()}
        point = _changed(checks.frame, checks.positions[[index]], change)
        return ranks.named(point).to_dict("records")[0]

    low, high = float(checks.lower_scores[index]), float(checks.higher_scores[index])
    rule, rows = checks.rule, (row(checks.lower), row(checks.higher))
    return Counterexample(rule.kind, rule.feature, rule.over, probe, low - high, *rows, low, high)


def _scorer(score: Callable[[pd.DataFrame], Any]) -> Scorer:
    def scorer(frame: pd.DataFrame, positions: np.ndarray, change: Columns) -> np.ndarray:
        if not positions.size:
            return np.empty(0)
        points = _changed(frame, positions, change)
        given = score(points)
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
            row = points.iloc[bad[:1]].to_dict("records")[0]
            raise InputError(f"The model scores {scores[bad[0]]}, which has no rank, at {row}.")
        return scores

    return scorer


def _changed(frame: pd.DataFrame, positions: np.ndarray, change: Columns) -> pd.DataFrame:
    points = frame.take(positions).reset_index(drop=True)
    for name, values in change.items():
        points[name] = values.astype(frame[name].dtype)
    return points


def _as_frame(X: pd.DataFrame | np.ndarray) -> pd.DataFrame:
    frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X).add_prefix("x")
    if frame.empty:
        raise InputError("The audit needs at least one row of features.")
    if frame.columns.has_duplicates:
        raise InputError(f"Two columns are named {frame.columns[frame.columns.duplicated()][0]!r}.")
    return frame


def _like(rows: pd.DataFrame | np.ndarray, X: pd.DataFrame) -> pd.DataFrame:
    rows = _as_frame(rows)
    if absent := [name for name in X.columns if name not in rows.columns]:
        raise InputError(f"`rows` lacks the column {absent[0]!r}.")
    return rows[X.columns]


def _widened(frame: pd.DataFrame, axes: Mapping[str, Axis]) -> pd.DataFrame:
    """Give monotone columns 64 bits, so that no step overflows or is rounded. Integers stay so."""
    integers = {
        name
        for name, axis in axes.items()
        if axis.whole and frame[name].dtype.kind != "f" and not frame[name].hasnans
    }
    return frame.astype({name: "int64" if name in integers else "float64" for name in axes})


def _inside(rows: pd.DataFrame, bounds: Bounds) -> np.ndarray:
    inside = np.ones(len(rows), dtype=bool)
    for name, (low, high) in bounds.items():
        values = rows[name].to_numpy(dtype=float, na_value=np.nan)
        inside &= ~((values < low) | (values > high))
    return inside


def _clipped(rows: pd.DataFrame, bounds: Bounds) -> pd.DataFrame:
    if not _inside(rows, bounds).all():
        for name, (low, high) in bounds.items():
            rows[name] = rows[name].clip(low, high)
    return rows


def _contexts(
    X: pd.DataFrame, members: Sequence[str], wanted: int, rng: np.random.Generator
) -> pd.DataFrame:
    """Rows that differ outside the group. Up to half are picked to show each missing column."""
    others = X.drop(columns=list(members))
    if others.columns.empty:
        return X.head(1)
    missing = others.isna().to_numpy()
    incomplete = [rng.choice(np.flatnonzero(column)) for column in missing.T if column.any()]
    first = rng.permutation(np.array(incomplete, dtype=int))[: wanted // 2]
    order = np.concatenate([first, rng.permutation(len(X))])
    for candidates in (order[: 8 * wanted], order):  # a small sample nearly always suffices
        distinct = candidates[~others.take(candidates).duplicated().to_numpy()]
        if len(distinct) >= wanted:
            break
    return X.take(distinct[:wanted]).reset_index(drop=True)
