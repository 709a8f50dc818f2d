import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import scale

from mgnam import Constraints
from mgnam_adapters import Training
from mgnam_adapters.registry import Recipe

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(400, 3)) * [1, 5, 1000], columns=["a", "b", "c"])
SIGNAL = (0.2 * X["a"] + 0.5 * X["b"] + X["c"] / 1000).to_numpy() + RANDOM.logistic(size=400)
WEIGHTS = RANDOM.uniform(0, 2, 400)


def fit(name, y, task, constraints=None, weights=None, **params):
    constraints = (constraints or Constraints()).bounded_by(X)
    return Recipe.find(name, params).create().fit(Training(X, y, constraints, task, weights))


def test_it_equals_scikit_learns_logistic_regression():
    y = (SIGNAL > 0).astype(float)
    own = LogisticRegression(C=0.1, tol=1e-10).fit(scale(X), y, WEIGHTS / WEIGHTS.mean())
    scores = fit("logistic", y, "classification", weights=WEIGHTS, C=0.1).score(X)
    np.testing.assert_allclose(scores, own.decision_function(scale(X)), atol=1e-5)


def test_for_regression_it_equals_ridge_in_any_unit():
    y = 1e9 + 1e6 * SIGNAL
    expected = Ridge(alpha=1).fit(scale(X), y).predict(scale(X))
    np.testing.assert_allclose(fit("logistic", y, "regression").score(X), expected, rtol=1e-8)


def test_pairwise_coefficients_are_signed_and_ordered_in_raw_units():
    constraints = Constraints(decreasing=["c"], strong=[("a", "b")])
    model = fit("logistic-pairwise", SIGNAL, "regression", constraints)
    origin, a, b, c = model.score(pd.DataFrame([[0, 0, 0], *np.eye(3)], columns=X.columns))
    assert a - origin == pytest.approx(b - origin)  # the data put b first, so the order binds
    assert b - origin > 0.4
    assert c == origin


@pytest.mark.parametrize("name", ["logistic", "logistic-pairwise"])
def test_one_huge_value_does_not_swamp_a_feature(name):
    dirty = X.assign(b=X["b"].mask(X.index == 0, 1e9))
    training = Training(
        dirty, SIGNAL, Constraints(increasing=["b"]).bounded_by(dirty), "regression"
    )

    def slope(**params):
        model = Recipe.find(name, params).create().fit(training)
        return np.mean(model.score(X.assign(b=1.0)) - model.score(X.assign(b=0.0)))

    assert abs(slope(fence=0)) < 1e-6
    assert slope() == pytest.approx(0.5, abs=0.07)


def test_rare_counts_and_features_in_pairs_are_not_capped():
    rows = X.assign(c=np.where(X.index % 100, 0.0, X.index / 100))
    training = Training(
        rows, SIGNAL, Constraints(strong=[("a", "b")]).bounded_by(rows), "regression"
    )
    caps = Recipe.find("logistic").create().fit(training).caps
    assert list(caps) == ["c"]
    assert caps["c"][1] > rows["c"].max()
