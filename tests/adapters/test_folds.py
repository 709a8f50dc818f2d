"""Tuning and early stopping must not reward memorizing a group or a time."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from mgnam import Constraints
from mgnam_adapters import Training
from mgnam_adapters.registry import Recipe
from mgnam_adapters.shared.folds import validation_folds
from mgnam_adapters.tuning import tune

RANDOM = np.random.default_rng(0)
BLOCK = np.arange(600) % 60
JITTER = np.random.default_rng(1).normal(0, 1e-6, (600, 12))  # exact copies need no declaring
# Each block's rows are alike, and its outcome has nothing to do with its features.
X = pd.DataFrame(RANDOM.normal(size=(60, 12))[BLOCK] + JITTER).add_prefix("x")
NOISE = Training(X, RANDOM.normal(size=60)[BLOCK], Constraints(), "regression")


@pytest.mark.slow
@pytest.mark.parametrize("split", ["groups", "times"])
@pytest.mark.parametrize("name", ["xgboost", "lightgbm", "catboost-monotone", "ebm-monotone"])
def test_early_stopping_does_not_memorize_blocks(name, split, quick):
    adapter = quick(name, early_stopping_rounds=2)
    leaky, honest = (adapter.fit(t).score(X) for t in (NOISE, replace(NOISE, **{split: BLOCK})))
    assert honest.std() < 0.6 * leaky.std()


@pytest.mark.parametrize("name", ["xgboost", "lightgbm", "ebm-monotone"])
def test_nor_does_it_memorize_copies(name, quick):
    adapter = quick(name, early_stopping_rounds=2)
    copied = replace(NOISE, X=X.iloc[BLOCK].reset_index(drop=True))
    leaky, honest = (adapter.fit(t).score(X) for t in (NOISE, copied))
    assert honest.std() < 0.6 * leaky.std()


@pytest.mark.slow
@pytest.mark.parametrize("split", ["groups", "times"])
def test_tuning_does_not_either(split):
    recipe = Recipe.find("logistic", {"fence": 0})
    leaky, honest = (tune(recipe, t, 10)["C"] for t in (NOISE, replace(NOISE, **{split: BLOCK})))
    assert honest < 0.01 <= leaky


def test_a_fold_with_one_class_to_learn_from_is_left_out():
    training = Training(X, (BLOCK >= 30).astype(float), Constraints(), times=BLOCK)
    assert [BLOCK[held_out].min() for _, held_out in validation_folds(training)] == [48, 36]


@pytest.mark.parametrize("name", ["lightgbm", "ebm-monotone"])
def test_a_single_group_is_fitted_with_a_warning(name, quick):
    with pytest.warns(UserWarning, match="too few groups"):
        model = quick(name).fit(replace(NOISE, groups=np.zeros(600)))
    assert np.corrcoef(model.score(X), NOISE.y)[0, 1] > 0.5
