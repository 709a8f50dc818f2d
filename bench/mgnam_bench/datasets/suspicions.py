"""Warnings: things in a table that are legal, and usually a mistake."""

import re
from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from mgnam.model.losses import loss_named
from mgnam.schema.special import without_codes
from mgnam.schema.text import quoted
from mgnam_bench.datasets import association
from mgnam_bench.datasets.dataset import Dataset
from mgnam_bench.datasets.identifiers import holds_amounts
from mgnam_bench.files.cells import words

SMALL_GROUP = 30  # test rows
SCALE_RATIO = 10
_GIVES_AWAY, _PAIR_GIVES_AWAY = 0.9, 0.98  # shares of the target's variance
_STRONG_AUC, _LEAD_IN_AUC, _NEAR_PERFECT_AUC = 0.8, 0.08, 0.97
_PAIRED_COLUMNS, _PAIRED_LEVELS = 60, 12
_HIGH_CODE, _LOW_CODE = re.compile(r"9+[6-9]"), re.compile(r"-9*[1-9]")


def about(dataset: Dataset, test_size: float) -> Iterator[str]:
    ordinary = without_codes(dataset.X, dataset.special_values)
    for name, column in dataset.X.items():
        if warning := _about_column(column):
            yield f"Column {name!r} {warning}"
    yield from _undeclared_codes(ordinary.select_dtypes("float64"))
    rows = association.sample_rows(len(dataset.y))
    y = dataset.rates[rows]
    yield from _leaks(dataset.X.iloc[rows], y, dataset)
    controls = association.Controls(ordinary.iloc[rows], y)
    yield from _opposed_directions(controls, dataset)
    yield from _doubtful_pairs(controls, dataset)
    yield from _rows_out_of_bounds(ordinary, dataset)
    yield from _small_groups(dataset, test_size)


def special_codes(column: pd.Series) -> list[int]:
    """Values such as 98, 9999 or -9 that stand apart at an end of the column's range."""
    values = np.unique(column.dropna())

    def run_of(pattern: re.Pattern[str], ordered: np.ndarray) -> list[int]:
        run = []
        for value in ordered[:4]:
            if value % 1 or not pattern.fullmatch(str(int(value))):
                break
            run.append(int(value))
        return run

    low, high = run_of(_LOW_CODE, values), run_of(_HIGH_CODE, values[::-1])
    rest = values[len(low) : len(values) - len(high)]
    if len(rest) < 2:
        return []
    if low and not _stands_below(low, rest):
        low = []
    return low + (high[::-1] if high and high[-1] >= 2 * rest[-1] else [])


def _stands_below(codes: list[int], rest: np.ndarray) -> bool:
    if codes[-1] <= -90:
        return codes[-1] <= 2 * rest[0]
    return rest[0] >= 0 and (codes[-1] < -2 or (codes == [-1] and len(rest) >= 5))


def described_codes(X: pd.DataFrame, codes: dict[str, list[int]]) -> str:
    """As "'late' has 96 and 98 in 269 rows", for each column."""
    return "; ".join(
        f"{name!r} has {' and '.join(map(str, own))} in {X[name].isin(own).sum():,} rows"
        for name, own in codes.items()
    )


def _undeclared_codes(X: pd.DataFrame) -> Iterator[str]:
    if codes := {name: own for name, column in X.items() if (own := special_codes(column))}:
        yield (
            f"Some values stand apart from the rest of their column: {described_codes(X, codes)}. "
            "If they are special codes, list them in `special_values` to give each a risk of its "
            "own, or in `missing_values`."
        )


def _about_column(column: pd.Series) -> str | None:
    if column.nunique(dropna=False) < 2:
        return "has one value in every row, so it tells a model nothing."
    if column.dtype == "category":
        return _about_levels(column.cat.categories.to_series())
    if "id" in words(str(column.name)):
        return (
            "is named like an id, yet is read as an amount. If its order means nothing, list it in "
            "`categorical` or `drop`."
        )
    if len(column) >= 20 and (np.diff(column) > 0).all() and not (column % 1).any():
        return "rises in every row, as an id does. If it is one, list it in `drop`."
    return None


def _about_levels(levels: pd.Series) -> str | None:
    digits = levels[levels.str.isdecimal()]
    if len(twins := digits[digits.str.lstrip("0").duplicated(keep=False)]):
        return f"has levels that differ only in leading zeros, and are kept apart: {quoted(twins)}."
    if len(levels) > 10 and holds_amounts(levels):
        return (
            f"is read as {len(levels):,} categories, such as {quoted(levels[:2])}. "
            "If they are amounts, remove the unit from the cells."
        )
    return None


def _leaks(X: pd.DataFrame, y: np.ndarray, dataset: Dataset) -> Iterator[str]:
    advice = "If that is not known when the decision is made, list it in `drop`."
    cells = {name: association.bins(column) for name, column in X.items()}
    alone = [name for name in X if association.explained_share(cells[name], y) >= _GIVES_AWAY]
    for name in alone:
        yield f"Column {name!r} all but gives away the target {dataset.target!r}. {advice}"

    if loss_named(dataset.loss).classifies:
        numbers = X.drop(columns=alone).select_dtypes("float64")
        aucs = {name: association.lone_auc(column, y) for name, column in numbers.items()}
        runner_up = sorted([0.5, 0.5, *aucs.values()])[-2]
        for name, auc in aucs.items():
            if auc >= min(_NEAR_PERFECT_AUC, max(_STRONG_AUC, runner_up + _LEAD_IN_AUC)):
                yield f"Column {name!r} alone has AUC {auc:.3f}, and may leak the target. {advice}"

    few_levels = [n for n in X if n not in alone and cells[n].max() < _PAIRED_LEVELS]
    few_levels.sort(key=lambda name: cells[name].max())
    for first, second in combinations(few_levels[:_PAIRED_COLUMNS], 2):
        joint = cells[first] * _PAIRED_LEVELS + cells[second]
        if association.explained_share(joint, y) >= _PAIR_GIVES_AWAY:
            yield (
                f"Columns {first!r} and {second!r} together give away the target "
                f"{dataset.target!r}. List in `drop` whichever is not known when deciding."
            )


def _opposed_directions(controls: association.Controls, dataset: Dataset) -> Iterator[str]:
    outcome = repr(dataset.target)
    if dataset.positive is not None:
        outcome = f"the chance that {outcome} is {dataset.positive!r}"
    for name, sign in dataset.constraints.signs.items():
        trend = association.trend(controls.X[name], controls.y)
        # A trend that the other features account for is no evidence against the constraint.
        if trend * sign < 0 and controls.trend(name) * sign < 0:
            declared, seen = ("increasing", "falls") if sign > 0 else ("decreasing", "rises")
            yield (
                f"The data oppose a constraint: {name!r} is {declared}, but as it grows "
                f"{outcome} {seen} (rank correlation {trend:+.2f}). Check its direction."
            )


def _doubtful_pairs(controls: association.Controls, dataset: Dataset) -> Iterator[str]:
    signs, steeper = dataset.constraints.signs, association.clearly_steeper
    for greater, lesser in dataset.constraints.strong + dataset.constraints.weak:
        steps = pd.DataFrame({name: controls.X[name] * signs[name] for name in (greater, lesser)})
        narrow, wide = sorted(steps.std())
        if wide > SCALE_RATIO * narrow > 0:
            yield (
                f"The pair {greater!r} over {lesser!r} is on very different scales: one spreads "
                f"{wide / narrow:,.0f} times as widely. A pair compares equal steps in raw units, "
                "so give both the same unit."
            )
        elif steeper(steps.to_numpy(), controls.y) and steeper(*controls.left_of(steps)):
            yield (
                f"The data oppose a constraint: {greater!r} is declared over {lesser!r}, but in a "
                f"linear fit a step in {lesser!r} counts for more. Check their order."
            )


def _rows_out_of_bounds(X: pd.DataFrame, dataset: Dataset) -> Iterator[str]:
    for name, (low, high) in dataset.constraints.bounds.items():
        if outside := ((X[name] < low) | (X[name] > high)).sum():
            yield (
                f"Column {name!r} lies outside its `bounds` in {outside:,} rows. "
                "Constraints are neither required nor audited there."
            )


def _small_groups(dataset: Dataset, test_size: float) -> Iterator[str]:
    for name, column in dataset.groups.items():
        counts = column.value_counts()
        if len(counts) < 2:
            yield f"Column {name!r} has no group but the reference, so nothing is compared."
        elif len(small := counts[counts * test_size < SMALL_GROUP]):
            yield (
                f"Column {name!r} has tiny groups, with under {SMALL_GROUP} rows in a test set: "
                f"{quoted(small.index)}. That is too few to judge their fairness."
            )
