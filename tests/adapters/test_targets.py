"""Losses, and the units of targets and weights, for a member of every family."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import TweedieRegressor
from sklearn.preprocessing import scale

from mgnam import Constraints, InputError, audit
from mgnam.model.losses import loss_named
from mgnam_adapters import Training, Unsupported
from mgnam_adapters.registry import Recipe

BOOSTERS = ["xgboost-monotone", "lightgbm-monotone", "catboost-monotone"]
FAMILIES = ["logistic-pairwise", *BOOSTERS, "scorecard", "ebm-monotone", "lmn", "mgnam"]
RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.integers(0, 6, (500, 2)), columns=["up", "free"], dtype=float)
SIGNAL = (0.4 * X["up"] - 0.2 * X["free"]).to_numpy()
CONSTRAINTS = Constraints(increasing=["up"]).bounded_by(X)
AMOUNTS = Training(X, SIGNAL + RANDOM.normal(0, 0.1, 500), CONSTRAINTS, "regression")
EXPOSURE = RANDOM.uniform(0.5, 2, 500)
CLAIMS = RANDOM.poisson(np.exp(SIGNAL) * EXPOSURE)
RATES = {
    "poisson": CLAIMS / EXPOSURE,
    "gamma": RANDOM.gamma(4, np.exp(SIGNAL) / 4),
    "tweedie": RANDOM.gamma(4 * CLAIMS, 1 / 4) / EXPOSURE,
}


def rates(loss, unit=1.0):
    return replace(AMOUNTS, y=unit * RATES[loss], weights=EXPOSURE, loss=loss)


def estimator(source):
    return Recipe("mine.py:mine", source=f"from sklearn.linear_model import {source} as mine")


@pytest.mark.slow
@pytest.mark.parametrize("loss", RATES)
@pytest.mark.parametrize("name", FAMILIES)
def test_a_log_link_scores_the_log_of_the_mean_and_keeps_the_direction(name, loss, quick):
    model = quick(name).fit(rates(loss, unit=1e-5))
    scores = model.score(X)
    assert loss_named(loss).explained(1e-5 * np.exp(SIGNAL), scores) > 0.85
    if name != "lmn":
        assert np.ptp(scores - model.contributions(X).sum(axis=1)) < 1e-4
    assert audit(model.score, X, CONSTRAINTS).violations == 0


@pytest.mark.parametrize(("loss", "power"), [("poisson", 1), ("tweedie", 1.5), ("gamma", 2)])
def test_the_linear_model_equals_scikit_learns(loss, power):
    training = rates(loss)
    mean = np.average(training.y, weights=EXPOSURE)
    own = TweedieRegressor(power=power, alpha=1 / 500, link="log", tol=1e-10)
    own.fit(scale(X), training.y / mean, EXPOSURE)
    means = np.exp(Recipe.find("logistic").create().fit(training).score(X))
    np.testing.assert_allclose(means, mean * own.predict(scale(X)), rtol=1e-5)


@pytest.mark.parametrize(("offset", "unit"), [(0, 1e-7), (0, 1e-30), (0, 1e30), (1e9, 1)])
@pytest.mark.parametrize("name", FAMILIES)
def test_a_target_of_any_size_is_learned_and_survives_saving(name, offset, unit, quick, tmp_path):
    adapter = quick(name)
    adapter.fit(replace(AMOUNTS, y=offset + unit * AMOUNTS.y)).save(tmp_path)
    scores = (adapter.load(tmp_path).score(X) - offset) / unit
    assert loss_named("squared").explained(SIGNAL, scores) > 0.9


def test_a_parameter_in_the_targets_unit_keeps_its_meaning(quick):
    def scores(unit):
        stated = {"reg_alpha": 20 * unit, "gamma": unit**2, "base_score": 5 * unit}
        adapter = quick("xgboost", early_stopping_rounds=0, n_estimators=4, **stated)
        return adapter.fit(replace(AMOUNTS, y=unit * AMOUNTS.y)).score(X) / unit

    np.testing.assert_allclose(scores(1e-7), scores(1.0), atol=1e-4)


def test_an_objective_of_the_users_own_refuses_a_tiny_target(quick):
    with pytest.raises(Unsupported, match="may not resolve"):
        quick("xgboost", objective="reg:pseudohubererror").fit(replace(AMOUNTS, y=1e-7 * SIGNAL))


@pytest.mark.parametrize("name", [*FAMILIES, "Ridge"])
def test_the_unit_of_the_weights_changes_nothing(name, quick):
    adapter = estimator(name).create() if name == "Ridge" else quick(name)
    small, large = (adapter.fit(replace(AMOUNTS, weights=EXPOSURE * 2.0**k)) for k in (-30, 30))
    np.testing.assert_allclose(small.score(X), large.score(X), atol=1e-9)


def test_an_objective_must_be_the_studys_loss(quick):
    with pytest.raises(Unsupported, match="with the poisson loss"):
        quick("lightgbm", objective="l2").fit(rates("poisson"))


def test_an_adapter_that_lists_no_losses_is_skipped_with_the_reason():
    source = "import mgnam_adapters as a\nclass Old(a.Adapter):\n    def fit(self, training): ..."
    with pytest.raises(Unsupported, match=r"old\.py:Old does not fit the gamma loss"):
        Recipe("old.py:Old", source=source).create().fit(rates("gamma"))


def test_an_estimators_means_become_scores_unless_they_are_negative(tmp_path):
    adapter = estimator("PoissonRegressor").create()
    model = adapter.fit(rates("poisson"))
    model.save(tmp_path)
    assert np.exp(adapter.load(tmp_path).score(X)) == pytest.approx(model.estimator.predict(X))
    with pytest.raises(Unsupported, match="none below zero"):
        estimator("Ridge").create().fit(rates("poisson")).score(X)


def test_a_negative_target_is_refused(quick):
    with pytest.raises(InputError, match="zero or more"):
        quick("xgboost").fit(replace(AMOUNTS, loss="poisson"))
