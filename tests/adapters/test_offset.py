"""An offset and a Tweedie power, for each method that takes them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from mgnam import Constraints, InputError, MGNAMClassifier, MGNAMRegressor, load
from mgnam_adapters import Training, Unsupported
from mgnam_adapters.registry import Recipe

RANDOM, ROWS = np.random.default_rng(0), 1500
X = pd.DataFrame({"a": RANDOM.uniform(-1, 1, ROWS), "b": RANDOM.uniform(-1, 1, ROWS)})
RISING = Constraints(increasing=["a"]).bounded_by(X)
OWN = (X["a"] - 0.7).to_numpy()
# It follows `b`, so a fit that ignored it would put it into the model.
OFFSET = (1.5 * X["b"] + 0.5).to_numpy()
WEIGHTS = RANDOM.uniform(0.5, 2, ROWS)
COUNTS = RANDOM.poisson(3 * np.exp(OWN + OFFSET))
TARGETS = {
    "log": (RANDOM.random(ROWS) < expit(OWN + OFFSET)).astype(float),
    "squared": OWN + OFFSET + RANDOM.normal(0, 0.5, ROWS),
    "tweedie": RANDOM.gamma(2 * COUNTS, 1 / 6),
}
TAKERS = [
    "logistic-pairwise",
    "xgboost-pairwise",
    "lightgbm",
    "catboost-monotone",
    "mgnam",
    "mgnam-adaptive",
]


def training(loss, **stated):
    task = "classification" if loss == "log" else "regression"
    stated = {"offset": OFFSET, "tweedie_power": 1.3 if loss == "tweedie" else 1.5} | stated
    return Training(X, TARGETS[loss], RISING, task, WEIGHTS, loss=loss, **stated)


@pytest.mark.parametrize("loss", TARGETS)
@pytest.mark.parametrize("name", TAKERS)
def test_a_model_learns_what_the_offset_leaves(name, loss, quick):
    error = quick(name).fit(training(loss)).score(X) - OWN
    assert abs(error.mean()) < 0.15
    assert abs(np.polyfit(X["b"], error, 1)[0]) < 0.25


@pytest.mark.slow
@pytest.mark.parametrize("loss", TARGETS)
def test_the_linear_model_has_the_coefficients_of_statsmodels(loss):
    import statsmodels.api as sm

    family = {
        "log": sm.families.Binomial(),
        "squared": sm.families.Gaussian(),
        "tweedie": sm.families.Tweedie(var_power=1.3),
    }[loss]
    glm = sm.GLM(TARGETS[loss], sm.add_constant(X), family, offset=OFFSET, var_weights=WEIGHTS)
    model = Recipe.find("logistic", {"C": 1e9}).create().fit(training(loss))
    at_zero, *at_ones = model.score(pd.DataFrame({"a": [0.0, 1, 0], "b": [0.0, 0, 1]}))
    np.testing.assert_allclose([at_zero, *(at_ones - at_zero)], glm.fit().params, atol=1e-5)


@pytest.mark.parametrize("name", [*TAKERS, "ebm-monotone", "scorecard", "lmn"])
def test_the_tweedie_power_reaches_the_fit(name, quick):
    low = training("tweedie", offset=None, tweedie_power=1.1)
    scores = [quick(name).fit(each).score(X) for each in (low, replace(low, tweedie_power=1.9))]
    assert np.abs(scores[0] - scores[1]).max() > 1e-3


def test_other_methods_refuse_an_offset():
    with pytest.raises(Unsupported, match="xnn takes no offset"):
        Recipe.find("xnn").create().fit(training("log"))


@pytest.mark.slow
def test_an_estimator_adds_the_offset_and_keeps_its_power(tmp_path):
    model = MGNAMRegressor(RISING, loss="tweedie", tweedie_power=1.3, random_state=0)
    model.fit(X, TARGETS["tweedie"], offset=OFFSET).save(tmp_path / "model.json")
    loaded = load(tmp_path / "model.json")
    assert (loaded.has_offset_, loaded.model_.loss.tweedie_power) == (True, 1.3)
    np.testing.assert_allclose(loaded.predict(X, offset=OFFSET), model.predict(X) * np.exp(OFFSET))


@pytest.mark.slow
def test_a_classifiers_offset_is_in_the_log_odds_of_its_positive_label():
    labels = np.where(TARGETS["log"], "bad", "good")
    model = MGNAMClassifier(RISING, positive="bad", random_state=0).fit(X, labels, offset=OFFSET)
    risk = model.predict_proba(X, offset=OFFSET)[:, 0]
    assert np.abs(risk - expit(OWN + OFFSET)).mean() < 0.04


@pytest.mark.parametrize(
    ("settings", "offset", "complaint"),
    [
        ({"loss": "poisson"}, OFFSET[:5], "has shape"),
        ({"loss": "poisson"}, np.where(OFFSET > 1, np.nan, 0), "finite number"),
        ({"loss": "poisson"}, 1000 * np.exp(OFFSET), "logarithm of the mean"),
        ({"loss": "poisson", "tweedie_power": 1.2}, None, 'is for the "tweedie" loss'),
        ({"loss": "tweedie", "tweedie_power": 2}, None, "2"),
    ],
)
def test_bad_offsets_and_powers_are_refused(settings, offset, complaint):
    with pytest.raises(InputError, match=complaint):
        MGNAMRegressor(**settings).fit(X, COUNTS, offset=offset)
