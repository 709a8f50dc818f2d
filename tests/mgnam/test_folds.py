import numpy as np
import pytest

from mgnam.folds import blocked_fold

BLOCKS = np.random.default_rng(0).integers(0, 60, 900)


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


@pytest.mark.parametrize("first", [1, 99])
def test_two_blocks_give_a_fold_whatever_their_sizes_and_one_gives_none(first):
    times = np.arange(100) >= first
    assert [len(rows) for rows in blocked_fold(None, times, 0.2, 0)] == [first, 100 - first]
    assert blocked_fold(np.zeros(100), None, 0.2, 0) is None
    assert blocked_fold(None, np.zeros(100), 0.2, 0) is None
