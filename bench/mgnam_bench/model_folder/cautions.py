"""Where new rows differ from the training rows in a way that their scores do not show."""

from collections import Counter
from collections.abc import Iterator
from math import inf

import numpy as np
import pandas as pd

from mgnam_bench.files.cells import example, is_text, unit
from mgnam_bench.files.schema import ColumnSchema
from mgnam_bench.files.table import Table
from mgnam_bench.model_folder.manifest import Manifest
from mgnam_bench.report.text import counted

# A unit may have changed if a value is this many times the largest in training, or if among enough
# rows this share lies outside the middle nine tenths of training.
TIMES, ENOUGH_ROWS, UNUSUAL_SHARE = 10, 20, 0.8

Problems = Iterator[tuple[str, np.ndarray]]  # each with the rows that have it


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
            column, cells = X[feature.name], table.cells[table.find(feature.name, "The model")]
            for problem, found in self._find(feature, column, cells):
                if found.any():
                    self._rows[problem] += found.sum()
                    first = (
                        f"row {column.index[found][0]}"
                        if column[found].hasnans
                        else example(cells[found])
                    )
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

    def _find(self, feature: ColumnSchema, column: pd.Series, cells: pd.Series) -> Problems:
        manifest, name = self._manifest, feature.name
        if feature.levels is not None:
            unseen = column.array.codes >= len(feature.levels)
            yield f"{name!r} has a level that training never saw", unseen
        else:
            values = column.to_numpy()
            ordinary = np.where(np.isin(values, feature.special_values), np.nan, values)
            yield from self._signs(feature, ordinary, cells)
            yield from self._sizes(name, ordinary)
        if self._from_file and name not in manifest.had_missing:
            yield f"{name!r} is missing, as it never was in training", column.isna().to_numpy()
        if self._from_file and (bounds := manifest.domain.get(name)):
            low, high = bounds
            problem = f"{name!r} is outside {low:g} to {high:g}, where constraints were enforced"
            yield problem, manifest.is_outside(column).to_numpy()

    def _signs(self, feature: ColumnSchema, values: np.ndarray, cells: pd.Series) -> Problems:
        """An amount that has only lost or gained its currency's sign is the same amount."""
        name, before, now = feature.name, feature.unit, unit(cells)
        if before not in (None, now) and (self._from_file or is_text(cells)):
            change = f"{name!r} is written {_with(now)}, and was {_with(before)} in training"
            if "%" in (before, now):
                yield f"{change} (12% is read as 0.12, and 12 as 12)", np.abs(values) > 0
            elif before and now:
                self.other_currencies[name] = now
                yield change, np.abs(values) > 0

    def _sizes(self, name: str, values: np.ndarray) -> Problems:
        problem = f"{name!r} is over {TIMES} times the largest value in training"
        yield problem, np.abs(values) > largest_expected(self._manifest, name)
        baseline, values = self._manifest.baseline, values[~np.isnan(values)]
        # Rows that all share a value were chosen for it.
        if baseline and (quantiles := baseline.features[name].quantiles) and np.diff(values).any():
            low, high = quantiles[5], quantiles[95]
            problem = f"{name!r} is outside {low:g} to {high:g}, where most training rows were"
            self._ordinary[problem] += len(values)
            self._unusual[problem] += ((values < low) | (values > high)).sum()


def _with(sign: str | None) -> str:
    return f"with {sign}" if sign else "bare"
