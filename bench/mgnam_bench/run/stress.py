"""Harder tests of a method, where constraints should help: few rows, and rows beyond its range."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mgnam.schema.special import without_codes
from mgnam_adapters.contract import Adapter, Training, Unsupported
from mgnam_adapters.shared.folds import splitter_of
from mgnam_adapters.shared.scores import finite_scores
from mgnam_bench.datasets.dataset import Dataset
from mgnam_bench.store.records import BEYOND_RANGE, TRAINING_SHARES

FEWEST_ROWS = 30  # to learn from, or to judge by
RANGE_KEPT = 0.8  # the quantile of a constrained feature above which training rows are withheld


def stress_predictions(
    adapter: Adapter, training: Training, dataset: Dataset, is_test: np.ndarray
) -> pd.DataFrame:
    """A `test`'s name, a `row` of the dataset and its `score`. Every method gets the same rows."""
    parts = [pd.DataFrame({"test": [], "row": [], "score": []}).astype({"test": str, "row": int})]
    for name, fitted, judged in _tests(training, dataset, is_test):
        if min(len(fitted), judged.sum()) < FEWEST_ROWS or not np.ptp(training.y[fitted]):
            continue
        try:
            model = adapter.fit(training.take(fitted))
        except Unsupported:
            continue
        X = dataset.X[judged].reset_index(drop=True)
        scores = finite_scores(model, X, dataset.offset_in(judged))
        parts.append(pd.DataFrame({"test": name, "row": np.flatnonzero(judged), "score": scores}))
    return pd.concat(parts, ignore_index=True)


def _tests(
    training: Training, dataset: Dataset, is_test: np.ndarray
) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each test's name, its positions among the training rows, and which rows judge it."""
    random, splitter = np.random.RandomState(training.seed), splitter_of(training)
    for name, share in TRAINING_SHARES.items():
        _, sample = splitter.holdout(share, random)
        yield name, sample, is_test

    ordinary = without_codes(dataset.X, dataset.special_values)
    for feature in random.permutation(sorted(dataset.constraints.signs)):
        column = ordinary[feature]
        is_beyond = (column > column[~is_test].quantile(RANGE_KEPT)).to_numpy()
        if (is_beyond & is_test).sum() >= FEWEST_ROWS:
            yield BEYOND_RANGE, np.flatnonzero(~is_beyond[~is_test]), is_beyond & is_test
            return
