"""Where new rows differ from the training rows in a way that their scores do not show.

A single odd row is scored and counted. A column that has changed as a whole is refused.
"""

from collections import Counter
from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from mgnam.errors import InputError
from mgnam.phrases import counted
from mgnam.schema.columns import ColumnSchema
from mgnam.schema.features import ordinary
from mgnam.schema.text import example
from mgnam_bench.files.reading import Chunk
from mgnam_bench.model_folder.changes import TIMES, ColumnWatch, largest_expected, refusal
from mgnam_bench.model_folder.manifest import Manifest

Problems = Iterator[tuple[str, np.ndarray]]  # each with the rows that have it


class Cautions:
    """Counts such rows, chunk by chunk.

    A frame in memory holds numbers on purpose where the file had signs, and its model gives its own
    warning about bounds. So without `from_file`, only what suggests a misreading counts.
    """

    def __init__(self, manifest: Manifest, *, from_file: bool = True) -> None:
        self._manifest, self._from_file = manifest, from_file
        self._rows: Counter[str] = Counter()
        self._first: dict[str, str] = {}
        self._watches = {
            feature.name: ColumnWatch(manifest, feature, from_file=from_file)
            for feature in manifest.table.features
        }

    def add(self, chunk: Chunk) -> None:
        for feature in self._manifest.table.features:
            column, cells = chunk.X[feature.name], chunk.cells_of(feature.name)
            self._watches[feature.name].add(column, cells)
            for problem, found in self._find(feature, column):
                if not found.any():
                    continue
                self._rows[problem] += found.sum()
                if problem not in self._first:
                    row = f"row {column.index[found][0]}"
                    self._first[problem] = row if column[found].hasnans else example(cells[found])

    @property
    def messages(self) -> list[str]:
        return [
            f"{problem}, in {counted(rows, 'row')}. The first is {self._first[problem]}."
            for problem, rows in self._rows.items()
        ]

    @property
    def changes(self) -> dict[str, str]:
        """By feature: how it has changed as a whole, in words that follow its name."""
        return {name: change for name, watch in self._watches.items() if (change := watch.change)}

    def refuse_changes(self, accepted: Collection[str]) -> None:
        if message := refusal(self.changes, accepted, from_file=self._from_file):
            raise InputError(message)

    def _find(self, feature: ColumnSchema, column: pd.Series) -> Problems:
        manifest, name = self._manifest, feature.name
        if feature.levels is not None:
            unseen = column.array.codes >= len(feature.levels)
            yield f"{name!r} has a level that training never saw", unseen
        else:
            values = ordinary(column.to_numpy(), tuple(feature.special_values))
            problem = f"{name!r} is over {TIMES} times the largest value in training"
            yield problem, np.abs(values) > largest_expected(manifest, name)
        if self._from_file and name not in manifest.had_missing:
            yield f"{name!r} is missing, as it never was in training", column.isna().to_numpy()
        if self._from_file and (bounds := manifest.domain.get(name)):
            low, high = bounds
            problem = f"{name!r} is outside {low:g} to {high:g}, where constraints were enforced"
            yield problem, manifest.is_outside(column).to_numpy()
