import numpy as np
import pandas as pd
import pytest

from mgnam import Constraints, InputError
from mgnam_bench.datasets.dataset import Dataset
from mgnam_bench.run.splits import draw_split, repeat_seed


def dataset(y, kind="random", values=None, task="classification"):
    X = pd.DataFrame({"a": np.zeros(len(y))})
    values = None if values is None else np.array(values)
    y = np.array(y, dtype=float)
    return Dataset("d", task, X, y, Constraints(), "y", split_kind=kind, split_values=values)


def test_a_random_split_keeps_each_class_share():
    data = dataset([0] * 920 + [1] * 80)
    is_test = draw_split(data, 0.25, seed=0).is_test
    assert (is_test.sum(), data.y[is_test].sum()) == (250, 20)


def test_splits_stay_the_same_in_every_release():
    split = draw_split(dataset([0, 1] * 8), 0.25, repeat_seed(0, 0))
    assert np.flatnonzero(split.is_test).tolist() == [1, 6, 7, 8]


def test_repeats_and_study_seeds_never_share_a_seed():
    assert len({repeat_seed(seed, repeat) for seed in range(20) for repeat in range(20)}) == 400


def test_a_rare_class_reaches_both_parts():
    data = dataset([0] * 98 + [1] * 2)
    assert data.y[draw_split(data, 0.1, seed=0).is_test].sum() == 1


def test_no_group_is_in_both_parts():
    groups = np.repeat(np.arange(40), 5)
    data = dataset(groups < 2, "group", groups)
    for seed in range(10):
        is_test = draw_split(data, 0.25, seed).is_test
        assert not set(groups[is_test]) & set(groups[~is_test])
        assert (is_test.sum(), data.y[is_test].sum()) == (50, 5)


def test_a_time_split_tests_on_the_latest_rows_and_keeps_ties_together():
    times = np.array([3, 0, 3, 1, 1, 2, 0, 3, 2, 2])
    split = draw_split(dataset(np.arange(10), "time", times, "regression"), 0.25, seed=0)
    assert split.is_test.tolist() == (times == 3).tolist()


def test_a_fixed_split_tests_on_the_test_file():
    split = draw_split(dataset([0, 1, 0, 1], "fixed", [0, 0, 1, 1]), 0.25, seed=0)
    assert split.is_test.tolist() == [False, False, True, True]


@pytest.mark.parametrize(
    ("kind", "values", "message"),
    [("time", [0, 1, 2, 3], "only one class in the test rows"), ("group", [0] * 4, "no test rows")],
)
def test_a_split_that_cannot_be_scored_is_refused(kind, values, message):
    with pytest.raises(InputError, match=message):
        draw_split(dataset([0, 1, 0, 1], kind, values), 0.25, seed=0)
