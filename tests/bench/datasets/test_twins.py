from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mgnam_bench.datasets.checks import check_dataset
from mgnam_bench.datasets.load import load_dataset
from mgnam_bench.datasets.twins import share_of_twins
from mgnam_bench.run.splits import draw_split
from mgnam_bench.study.file import load_study


def table(columns):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(400, columns))).add_prefix("x")
    return X, (X["x0"] + random.logistic(size=400) > 0).astype(int)


@pytest.mark.parametrize("columns", [1, 2, 3, 8])
def test_close_neighbours_with_a_smooth_target_are_no_twins(columns):
    X, _ = table(columns)
    assert share_of_twins(X, X.sum(axis=1).to_numpy()) == 0


@pytest.mark.slow
def test_jittered_rows_stay_together_unless_the_study_says_otherwise(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = table(8)
    origin = np.tile(np.arange(400), 3)
    jittered = X.iloc[origin] + np.random.default_rng(1).normal(0, 0.02, (1200, 8))
    jittered.assign(y=y[origin]).to_csv("loans.csv", index=False)
    assert cli("init", "loans.csv", "--target", "y").returncode == 0

    spec = load_study("study.toml").datasets["loans"]
    assert spec.split_by_twins
    for stated in (True, None, False):
        dataset = load_dataset("loans", spec.model_copy(update={"split_by_twins": stated}), Path())
        is_test = draw_split(dataset, 0.25, seed=0).is_test
        assert bool(set(origin[is_test]) & set(origin[~is_test])) == (stated is False)
        is_told = any("near copy" in warning for warning in check_dataset(dataset, 0.25))
        assert is_told == (stated is None)
