"""Where new rows differ from the training rows in a way that their scores do not show."""

from collections import Counter
from collections.abc import Iterator
from math import inf

import pandas as pd

from mgnam_bench.deploy.manifest import Manifest
from mgnam_bench.report.text import counted
from mgnam_bench.tables.cells import example, is_text, unit
from mgnam_bench.tables.schema import ColumnSchema
from mgnam_bench.tables.table import Table

# A unit may have changed if a value is this many times the largest in training, or if among enough
# rows this share lies outside the middle nine tenths of training.
TIMES, ENOUGH_ROWS, UNUSUAL_SHARE = 10, 20, 0.8


def largest_expected(manifest: Manifest, name: str) -> float:
    quantiles = manifest.baseline.features[name].quantiles if manifest.baseline else []
    return TIMES * max(map(abs, quantiles), default=0) or inf


class Cautions:
    """Counts such rows, chunk by chunk.

    A frame in memory holds numbers on purpose where the file had signs, and its model gives its own
    warning about bounds. So without `from_file`, only what suggests a misreading counts.
    """

    def __init__(self, manifest: Manifest, *, from_file: bool = True) -> None:
        self._manifest, self._from_file = manifest, from_file
        self._rows: Counter[str] = Counter()
        self._first: dict[str, str] = {}
        self._ordinary: Counter[str] = Counter()
        self._unusual: Counter[str] = Counter()
        self.other_currencies: dict[str, str] = {}

    def add(self, X: pd.DataFrame, table: Table) -> None:
        """`table` has the cells that the features `X` were read from."""
        for feature in self._manifest.table.features:
            cells = table.cells[table.find(feature.name, "The model")]
            for problem, found in self._find(feature, X[feature.name], cells):
                if len(found):
                    self._rows[problem] += len(found)
                    first = f"row {found.index[0]}" if found.hasnans else example(found)
                    self._first.setdefault(problem, first)

    @property
    def messages(self) -> list[str]:
        return [
            f"{problem}, in {counted(rows, 'row')}. The first is {self._first[problem]}."
            for problem, rows in self._rows.items()
        ] + [
            f"{problem}, in {self._unusual[problem]:,} of {rows:,} rows. Has its unit changed?"
            for problem, rows in self._ordinary.items()
            if rows >= ENOUGH_ROWS and self._unusual[problem] > UNUSUAL_SHARE * rows
        ]

    def _find(
        self, feature: ColumnSchema, column: pd.Series, cells: pd.Series
    ) -> Iterator[tuple[str, pd.Series]]:
        manifest, name = self._manifest, feature.name
        if feature.levels is not None:
            unseen = column.cat.codes >= len(feature.levels)
            yield f"{name!r} has a level that training never saw", column[unseen]
        else:
            ordinary = column.notna() & ~column.isin(feature.special_values)
            yield from self._units(feature, column[ordinary], cells[ordinary])
        if self._from_file and name not in manifest.had_missing:
            yield f"{name!r} is missing, as it never was in training", column[column.isna()]
        if self._from_file and (bounds := manifest.domain.get(name)):
            low, high = bounds
            problem = f"{name!r} is outside {low:g} to {high:g}, where constraints were enforced"
            yield problem, column[manifest.is_outside(column)]

    def _units(
        self, feature: ColumnSchema, values: pd.Series, cells: pd.Series
    ) -> Iterator[tuple[str, pd.Series]]:
        name, before, now = feature.name, feature.unit, unit(cells)
        # An amount that has only lost or gained its currency sign is the same amount.
        if before not in (None, now) and (self._from_file or is_text(cells)):
            change = f"{name!r} is written {_with(now)}, and was {_with(before)} in training"
            if "%" in (before, now):
                yield f"{change} (12% is read as 0.12, and 12 as 12)", cells[values != 0]
            elif before and now:
                self.other_currencies[name] = now
                yield change, cells
        problem = f"{name!r} is over {TIMES} times the largest value in training"
        yield problem, values[values.abs() > largest_expected(self._manifest, name)]
        baseline = self._manifest.baseline
        if baseline and (quantiles := baseline.features[name].quantiles) and values.nunique() > 1:
            low, high = quantiles[5], quantiles[95]
            problem = f"{name!r} is outside {low:g} to {high:g}, where most training rows were"
            self._ordinary[problem] += len(values)
            self._unusual[problem] += (~values.between(low, high)).sum()


def _with(sign: str | None) -> str:
    return f"with {sign}" if sign else "bare"
