import numpy as np
import pandas as pd
import pytest

from mgnam.folds import Splitter

BLOCKS = np.random.default_rng(0).integers(0, 60, 900)


def blocked_fold(groups, times, share, seed, index=0):
    y = np.arange(len(times if groups is None else groups))
    return Splitter(y, False, groups=groups, times=times).validation(share, seed, index)


def test_groups_stay_whole_and_each_is_held_out_once():
    groups = BLOCKS.astype(str)
    folds = [blocked_fold(groups, None, 0.2, seed=1, index=index) for index in range(5)]
    for fitted, held_out in folds:
        assert not set(groups[fitted]) & set(groups[held_out])
        assert len(fitted) + len(held_out) == 900
        assert len(held_out) == pytest.approx(180, abs=20)
    assert sorted(np.concatenate([held_out for _, held_out in folds])) == list(range(900))
    assert set(blocked_fold(groups, None, 0.2, seed=2)[1]) != set(folds[0][1])


@pytest.mark.parametrize("index", range(3))
def test_validation_times_follow_every_time_fitted_on(index):
    fitted, held_out = blocked_fold(None, BLOCKS, 0.2, seed=0, index=index)
    assert BLOCKS[fitted].max() < BLOCKS[held_out].min()
    assert len(held_out) == pytest.approx(180, abs=20)
    assert len(fitted) == pytest.approx(720 - 180 * index, abs=20)


def test_groups_and_times_both_hold():
    groups = BLOCKS // 7
    fitted, held_out = blocked_fold(groups, BLOCKS, 0.25, seed=0)
    assert BLOCKS[fitted].max() < BLOCKS[held_out].min()
    assert not set(groups[fitted]) & set(groups[held_out])


@pytest.mark.parametrize("first", [2, 99])
def test_two_blocks_give_a_fold_whatever_their_sizes_and_one_gives_none(first):
    times = np.arange(100) >= first
    assert [len(rows) for rows in blocked_fold(None, times, 0.2, 0)] == [first, 100 - first]
    assert blocked_fold(np.zeros(100), None, 0.2, 0) is None
    assert blocked_fold(None, np.zeros(100), 0.2, 0) is None


def splitter_of(X, y, **blocks):
    return Splitter.of((X[name] for name in X), y, True, **blocks)


def amounts(columns=5, rows=500):
    random = np.random.default_rng(1)
    X = pd.DataFrame(random.normal(size=(rows, columns)).round(3))
    return X, (X[0] + random.logistic(size=rows) > 1).to_numpy(float)


@pytest.mark.parametrize("blocks", [None, "groups", "times"])
@pytest.mark.parametrize("labels", ["copied", "opposite", "rare class"])
def test_copies_stay_on_one_side_whatever_their_labels(labels, blocks):
    X, y = amounts()
    again = np.repeat(np.flatnonzero(y), 3) if labels == "rare class" else np.arange(500)
    origin = np.r_[np.arange(500), again]
    y = np.r_[y, 1 - y if labels == "opposite" else y[again]]
    stated = {blocks: np.arange(len(y)) // 5} if blocks else {}
    splitter = splitter_of(X.iloc[origin], y, **stated)
    folds = [splitter.validation(0.25, 0), *splitter.folds(0)]
    assert len(folds) > 2
    for fitted, held_out in folds:
        assert not set(origin[fitted]) & set(origin[held_out])


def test_copies_are_found_in_a_narrow_table():
    X, y = amounts(columns=2)
    twice = np.tile(np.arange(500), 2)
    copies = splitter_of(X.iloc[twice], y[twice]).copies
    assert np.array_equal(copies[:500], copies[500:])


def test_counts_repeat_by_chance_until_a_class_is_oversampled():
    random = np.random.default_rng(2)
    X = pd.DataFrame(random.poisson(1, (1500, 6)))
    y = (X[0] + X[1] + random.logistic(size=1500) > 3).to_numpy(float)
    assert X.duplicated().sum() > 300
    assert splitter_of(X, y).copies is None
    rows = np.r_[np.arange(1500), np.repeat(np.flatnonzero(y), 3)]
    assert splitter_of(X.iloc[rows], y[rows]).copies is not None


def test_a_split_with_copies_keeps_the_classes_in_proportion():
    X, y = amounts()
    rows = np.r_[np.arange(500), np.repeat(np.flatnonzero(y), 3)]
    _, held_out = splitter_of(X.iloc[rows], y[rows]).validation(0.25, 0)
    assert y[rows][held_out].mean() == pytest.approx(y[rows].mean(), abs=0.01)


def test_many_applicants_with_no_record_are_no_copies():
    X, y = amounts()
    X[:60] = -9
    assert splitter_of(X, y).copies is None
