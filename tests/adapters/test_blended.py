from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from mgnam import Constraints, certify
from mgnam_adapters import Training, check_adapter
from mgnam_adapters.shared.folds import validation_folds
from mgnam_adapters.shared.search import fit_on_fold
from mgnam_adapters.wrappers.blended import BlendedModel, greedy_weights

RANDOM, ROWS = np.random.default_rng(0), 400
X = pd.DataFrame(RANDOM.integers(0, 4, (ROWS, 2)), columns=["major", "minor"], dtype=float)
X["age"] = RANDOM.normal(size=ROWS)
X["region"] = pd.Categorical(["rare", *RANDOM.choice(["east", "west"], ROWS - 1)])
Y = X["minor"] - 1.5 + np.sin(2 * X["age"]) + (X["region"] == "east") + RANDOM.logistic(size=ROWS)
PAIR = Constraints(strong=[("major", "minor")]).bounded_by(X)
TRAINING = Training(X, (Y > 0).to_numpy(float), PAIR)


def test_greedy_weights_find_a_mixture_and_leave_out_what_does_not_help():
    truth, error = np.zeros(2), np.array([1.0, -1.0])
    scores = [2 * error, np.full(2, 9.0), -error]
    weights = greedy_weights(scores, lambda blend: np.square(blend - truth).sum())
    assert weights == pytest.approx({0: 1 / 3, 2: 2 / 3})


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "logistic-pairwise",
        "lightgbm-pairwise",
        "xgboost-pairwise",
        "mgnam",
        "smm-pairwise",
        "mgnam-adaptive",
    ],
)
def test_a_blend_is_proved_and_saved_like_its_members(name, quick, tmp_path):
    adapter = quick(name, blended_candidates=2)
    model = adapter.fit(TRAINING)
    assert adapter.claims == quick(name).claims
    assert np.corrcoef(model.score(X), Y)[0, 1] > 0.3
    assert certify(model, PAIR, X).status == "proved"
    model.save(tmp_path)
    np.testing.assert_allclose(adapter.load(tmp_path).score(X), model.score(X), atol=1e-12)
    if isinstance(model, BlendedModel):
        assert sum(member.weight for member in model.members) == pytest.approx(1)
        np.testing.assert_allclose(model.plain().scores(X), model.score(X), atol=1e-5)


def test_a_blend_of_members_that_break_a_pair_is_refuted(quick):
    model = quick("lightgbm-monotone", blended_candidates=2).fit(TRAINING)
    assert certify(model, PAIR, X).status == "refuted"


@pytest.mark.parametrize(("name", "params"), [("mgnam", {}), ("nam", {"depth": 2})])
def test_merged_networks_score_as_the_mean_of_their_members(name, params, quick):
    folds, weights = validation_folds(TRAINING)[:2], [0.3, 0.7]
    adapter = quick(name, **params)
    members = [fit_on_fold(adapter, TRAINING, fold) for fold in folds]
    mean = np.dot(weights, [member.score(X) for member in members])
    np.testing.assert_allclose(adapter.merge(members, weights, TRAINING).score(X), mean, atol=1e-9)


@pytest.mark.parametrize("name", ["lightgbm", "xgboost", "catboost", "mgnam"])
def test_a_fit_on_a_fold_does_not_learn_from_the_rows_held_out(name, quick):
    fold = validation_folds(TRAINING)[0]
    flipped = np.where(np.isin(np.arange(ROWS), fold[1]), 1 - TRAINING.y, TRAINING.y)
    adapter = quick(name) if name == "mgnam" else quick(name, n_estimators=1)
    one, other = (fit_on_fold(adapter, replace(TRAINING, y=y), fold) for y in (TRAINING.y, flipped))
    assert np.array_equal(one.score(X), other.score(X))


def test_a_blend_in_time_is_refitted_on_the_latest_rows(quick):
    model = quick("logistic", blended_candidates=1).fit(replace(TRAINING, times=np.arange(ROWS)))
    assert np.array_equal(model.score(X), quick("logistic").fit(TRAINING).score(X))


@pytest.mark.slow
def test_a_blend_keeps_the_whole_contract(quick):
    assert check_adapter(quick("logistic-pairwise", blended_candidates=3)) == {}
