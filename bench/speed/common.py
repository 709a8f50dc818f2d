"""Data and timing that the benchmarks share."""

import os
import tempfile
import time
import timeit
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from asv_runner.benchmarks.mark import SkipNotImplemented
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.model_selection import train_test_split

from mgnam import MGNAMClassifier
from mgnam_adapters import Training
from mgnam_bench import fit_model, load_model
from mgnam_bench.datasets.dataset import DatasetUnavailable
from mgnam_bench.datasets.load import load_dataset
from mgnam_bench.model_folder.saved import SavedModel
from mgnam_bench.study.spec import DatasetSpec

# `make speed-check` shows that each benchmark still runs, on a few simulated rows.
CHECK_ONLY = os.environ.get("MGNAM_SPEED_CHECK") == "1"

Work = Callable[[], object]


class Benchmark:
    timer = time.process_time
    timeout = 600


@cache
def split(name: str = "gmsc") -> tuple[Training, pd.DataFrame, np.ndarray]:
    """Three quarters of a dataset to train on, then the test rows and their labels."""
    try:
        dataset = load_dataset("demo" if CHECK_ONLY else name, DatasetSpec(), Path())
    except DatasetUnavailable as error:
        raise SkipNotImplemented(str(error)) from None
    rows = np.arange(600 if CHECK_ONLY else len(dataset.y))
    classes = dataset.y[rows] if dataset.task == "classification" else None
    train, test = train_test_split(rows, test_size=0.25, stratify=classes, random_state=0)
    return dataset.training(train, seed=0), dataset.X.iloc[test], dataset.y[test]


def saved_model(method: str, dataset: str) -> SavedModel:
    """As `mgnam fit` makes it, from all rows."""
    training = split(dataset)[0]
    with tempfile.TemporaryDirectory() as home:
        study = f"[datasets.{dataset}]"
        if CHECK_ONLY:
            training.X.assign(y=training.y).to_csv(Path(home, "t.csv"), index=False)
            study = "[datasets.t]\npath = 't.csv'\ntarget = 'y'\nfairness.favorable = 0"
        Path(home, "study.toml").write_text(study)
        fit_model(Path(home, "study.toml"), method, Path(home, "model"))
        return load_model(Path(home, "model"))


def fit_mgnam(training: Training, enforcement: Any = "penalty", width: int = 2) -> MGNAMClassifier:
    model = MGNAMClassifier(
        training.constraints, enforcement=enforcement, width=width, random_state=training.seed
    )
    return model.fit(training.X, training.y)


def fit_lightgbm(training: Training) -> Any:
    """The yardstick for fitting, prediction and the audit."""
    model = LGBMClassifier() if training.task == "classification" else LGBMRegressor()
    model.set_params(n_estimators=300, num_leaves=15, learning_rate=0.03, n_jobs=1, verbose=-1)
    if training.objective.link == "log":
        model.set_params(objective=training.loss)
    return model.fit(training.X, training.y, sample_weight=training.weights)


def cpu_seconds(work: Work, calls: int) -> float:
    return min(timeit.repeat(work, timer=time.process_time, repeat=calls, number=1))


def cpu_ratio(first: Work, second: Work, rounds: int, calls: int = 1) -> float:
    """The best time of `first` over that of `second`. They take turns, so drift affects both."""
    turns = range(1 if CHECK_ONLY else rounds)
    times = [(cpu_seconds(first, calls), cpu_seconds(second, calls)) for _ in turns]
    best = np.min(times, axis=0)
    return float(best[0] / best[1])
