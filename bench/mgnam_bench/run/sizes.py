"""How much work a table gets: its repeats, and the most rows that are kept of it."""

from dataclasses import replace

import numpy as np

from mgnam_bench.datasets.dataset import Dataset
from mgnam_bench.study.file import MOST_AUTO_REPEATS, Study

SMALL_TABLE = 2_500  # rows
LARGE_TABLE_REPEATS = 3


def repeats_for(study: Study, dataset: Dataset) -> int:
    if study.repeats != "auto":
        return study.repeats
    if dataset.split_kind in ("time", "fixed"):
        return 1  # a repeat would have the same test rows, which are resampled instead
    return MOST_AUTO_REPEATS if len(dataset.y) < SMALL_TABLE else LARGE_TABLE_REPEATS


def capped(study: Study, dataset: Dataset) -> Dataset:
    """A seeded sample of the rows."""
    count = len(dataset.y)
    if study.max_rows is None or count <= study.max_rows:
        return dataset
    rows = np.sort(np.random.RandomState(study.seed % 2**32).permutation(count)[: study.max_rows])
    note = f"The study keeps a random {study.max_rows:,} of the {count:,} rows."
    return replace(dataset.take(rows), notes=(*dataset.notes, note))
