"""Where new rows differ from the training rows in a way that their scores do not show."""

from collections import Counter
from collections.abc import Iterator

import pandas as pd

from mgnam_bench.deploy.manifest import Manifest
from mgnam_bench.report.text import counted
from mgnam_bench.tables.cells import example


class Cautions:
    """Counts such rows, chunk by chunk."""

    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        self._rows: Counter[str] = Counter()
        self._first: dict[str, str] = {}

    def add(self, X: pd.DataFrame) -> None:
        for problem, cells in self._find(X):
            if len(cells):
                self._rows[problem] += len(cells)
                first = f"row {cells.index[0]}" if cells.hasnans else example(cells)
                self._first.setdefault(problem, first)

    @property
    def messages(self) -> list[str]:
        return [
            f"{problem}, in {counted(rows, 'row')}. The first is {self._first[problem]}."
            for problem, rows in self._rows.items()
        ]

    def _find(self, X: pd.DataFrame) -> Iterator[tuple[str, pd.Series]]:
        manifest = self._manifest
        limited = {"proved", "approximate"} & set(manifest.guarantees.values())
        bounded = limited and not (manifest.certificate or {}).get("everywhere")
        for feature in manifest.table.features:
            name, column = feature.name, X[feature.name]
            if feature.levels is not None:
                unseen = column.cat.codes >= len(feature.levels)
                yield f"{name!r} has a level that training never saw", column[unseen]
            if name not in manifest.had_missing:
                yield f"{name!r} is missing, as it never was in training", column[column.isna()]
            if bounded and (bounds := manifest.constraints["bounds"].get(name)):
                low, high = bounds
                problem = (
                    f"{name!r} is outside {low:g} to {high:g}, where constraints were enforced"
                )
                yield problem, column[(column < low) | (column > high)]
