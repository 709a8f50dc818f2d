"""How the cost of a fit grows with the rows, the columns and the length of a chain."""

import timeit
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from mgnam import Constraints, MGNAMClassifier
from mgnam_adapters import Training

from .common import CHECK_ONLY, Benchmark, cpu_ratio, fit_lightgbm, fit_mgnam, split

ROWS = 1_000 if CHECK_ONLY else 120_000
WIDE_ROWS, WIDE_COLUMNS = (500, 50) if CHECK_ONLY else (10_000, 300)
CHAIN_ROWS = 500 if CHECK_ONLY else 15_000


def _resampled(rows: int) -> Training:
    """Rows drawn from gmsc, with noise on its continuous features so that few are repeats."""
    training, random = split()[0], np.random.default_rng(0)
    drawn = random.integers(len(training.y), size=rows)
    X = training.X.iloc[drawn].reset_index(drop=True)
    for name in X.select_dtypes("number"):
        if training.X[name].nunique() > 100 and name not in training.constraints.signs:
            X[name] *= random.normal(1, 0.01, rows)
    return replace(training, X=X, y=training.y[drawn])


def chain(features: int, seed: int = 0) -> tuple[Training, np.ndarray]:
    """Counts of falling weight under a diminishing effect, and the true log-odds."""
    random = np.random.default_rng(seed)
    counts = random.poisson(0.6, (CHAIN_ROWS, features)).astype(float)
    truth = np.log1p(counts @ np.linspace(1, 0.1, features))
    truth = 1.5 * (truth - truth.mean()) / truth.std()
    X = pd.DataFrame(counts).add_prefix("count_")
    y = (truth + random.logistic(size=CHAIN_ROWS) > 0).astype(float)
    return Training(X, y, Constraints(strong=[list(X)])), truth


def _wide(columns: int) -> Training:
    """Every column has a small saturating effect, and one in ten is declared increasing."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(WIDE_ROWS, columns))).add_prefix("amount_")
    effects = 2.6 * np.abs(random.normal(size=columns)) / np.sqrt(columns)
    y = (np.tanh(X.to_numpy()) @ effects + random.logistic(size=WIDE_ROWS) > 0).astype(float)
    return Training(X, y, Constraints(increasing=list(X)[::10]))


class ManyRows(Benchmark):
    def setup(self) -> None:
        self.few, self.many = _resampled(ROWS), _resampled(10 * ROWS)

    def track_cost_of_ten_times_the_rows(self) -> float:
        return cpu_ratio(partial(fit_mgnam, self.many), partial(fit_mgnam, self.few), rounds=3)

    def peakmem_fit(self) -> None:
        fit_mgnam(self.many)

    def track_speedup_of_two_threads(self) -> float:
        """By the wall clock, so it needs two idle cores."""
        models = (MGNAMClassifier(self.many.constraints, threads=n, random_state=0) for n in (1, 2))
        fits = (partial(model.fit, self.many.X, self.many.y) for model in models)
        one, two = (min(timeit.repeat(fit, repeat=2, number=1)) for fit in fits)
        return one / two

    track_cost_of_ten_times_the_rows.unit = "times the time"
    track_speedup_of_two_threads.unit = "times faster"


class ManyColumns(Benchmark):
    def setup(self) -> None:
        self.few, self.many = _wide(WIDE_COLUMNS // 10), _wide(WIDE_COLUMNS)
        self.fit = partial(fit_mgnam, self.many)

    def track_share_of_lightgbm(self) -> float:
        return cpu_ratio(self.fit, partial(fit_lightgbm, self.many), rounds=2)

    def track_cost_of_ten_times_the_columns(self) -> float:
        return cpu_ratio(self.fit, partial(fit_mgnam, self.few), rounds=2)

    track_share_of_lightgbm.unit = "share of its time"
    track_cost_of_ten_times_the_columns.unit = "times the time"


class Chain(Benchmark):
    param_names = ("features and enforcement",)
    params = ([(8, "penalty"), (48, "construction")],)

    def setup(self, case: tuple[int, str]) -> None:
        self.fit = partial(fit_mgnam, chain(case[0])[0], case[1])

    def time_fit(self, case: tuple[int, str]) -> None:
        self.fit()

    def peakmem_fit(self, case: tuple[int, str]) -> None:
        self.fit()

    def track_auc_below_truth(self, case: tuple[int, str]) -> float:
        test, truth = chain(case[0], seed=1)
        scores = self.fit().model_.score({name: x.to_numpy() for name, x in test.X.items()})
        return roc_auc_score(test.y, truth) - roc_auc_score(test.y, scores)

    track_auc_below_truth.unit = "AUC"


class LongerChain(Benchmark):
    unit = "times the time"

    def track_cost_of_twelve_times_the_features(self) -> float:
        many, few = (partial(fit_mgnam, chain(size)[0], "construction") for size in (48, 4))
        return cpu_ratio(many, few, rounds=5)
