"""Separability, diminishing effects and found interactions."""

import numpy as np
import pandas as pd
import pytest

from mgnam import (
    Constraints,
    InputError,
    MGNAMClassifier,
    MGNAMRegressor,
    audit,
    diminishing_effects,
    separability,
)

STRONG = Constraints(strong=[("a", "b")])
MIXED = Constraints(increasing=["r"], strong=[("a", "b")])


def counts(rows=600):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.integers(0, 5, (rows, 2)), columns=["a", "b"])
    return X, 0.1 * random.normal(size=rows)


@pytest.mark.slow
def test_saturating_counts_are_separable_only_until_the_strong_pair_is_required():
    X, noise = counts()
    y = 2 * np.tanh(X["a"]) + np.tanh(X["b"]) + noise
    table = separability(X, y, "a", "b", STRONG, task="regression")
    assert table["separable"].to_dict() == {"ignored": True, "enforced": False}
    weak = separability(X, y, "a", "b", Constraints(weak=[("a", "b")]), task="regression")
    assert weak["separable"].all()


@pytest.mark.slow
def test_a_linear_effect_stays_separable_under_the_strong_pair():
    X, noise = counts()
    table = separability(
        X, X["a"] + 0.5 * np.tanh(X["b"]) + noise, "a", "b", STRONG, task="regression"
    )
    assert table["separable"].all()
    assert table.loc["enforced", "separate"] > 0.99


def test_a_product_is_not_separable():
    X, noise = counts()
    table = separability(X, (X["a"] - 2) * (X["b"] - 2) + noise > 0, ["a"], ["b"])
    assert table["separable"].to_dict() == {"ignored": False}
    with pytest.raises(InputError, match="must share none"):
        separability(X, noise > 0, ["a", "b"], "b")


def test_the_marginal_rate_table_holds_each_level_and_pools_a_thin_tail():
    a = np.repeat([0, 1, 2, 3, np.nan], [100, 100, 40, 10, 5])
    y = np.concatenate([np.arange(100) < 10, np.arange(100) < 50, np.arange(50) < 30, [1] * 5])
    rates = diminishing_effects(pd.DataFrame({"a": a}), y, Constraints(["a"])).rates
    assert rates["rows"].tolist() == [100, 100, 50]
    assert rates["level"].tolist() == pytest.approx([0, 1, 2.2])
    assert rates["rate"].tolist() == pytest.approx([0.1, 0.5, 0.6])
    assert rates["increase"][1:].tolist() == pytest.approx([0.4, 0.1 / 1.2])
    assert rates["error"][1] == pytest.approx(0.05)


@pytest.mark.parametrize(
    ("effect", "diminishing"),
    [
        (np.tanh, True),
        (lambda x: x, False),
        (np.square, False),
        (np.zeros_like, False),
        (lambda x: -np.square(x - 1.5), False),
    ],
)
@pytest.mark.parametrize("sign", [1, -1])
def test_only_a_rise_that_levels_off_diminishes(effect, diminishing, sign):
    X, noise = counts(3_000)
    y = effect(X["a"]) + np.tanh(X["b"]) + noise
    constraints = Constraints(decreasing=["a"] if sign < 0 else [], strong=[("a", "b")])
    table = diminishing_effects(X.assign(a=sign * X["a"]), y, constraints).table
    assert table.loc["a", "diminishing"] == table.loc["a", "needs_grove"] == diminishing
    assert not table.loc["b", "needs_grove"]  # it dominates nothing


def additive(seed, rows=3_000):
    """Correlated features, and shapes that two units cannot fit exactly."""
    random = np.random.default_rng(seed)
    normal = random.normal(size=(rows, 4)) + 0.7 * random.normal(size=(rows, 1))
    X = pd.DataFrame(normal, columns=list("pqrs"))
    X = X.assign(a=random.poisson(1, rows), b=random.poisson(1, rows))
    f = np.sin(2 * X["p"]) + 0.4 * X["q"] ** 2 + 0.7 * X["r"] + np.log1p(X["a"] + X["b"] / 2) - 1.2
    return X, f, random.logistic(size=rows)


def added(model):
    return [set(term.features) for term in model.model_.terms if getattr(term, "added", False)]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_additive_data_get_no_interaction(seed):
    X, f, noise = additive(seed)
    settings = {"interactions": "auto", "random_state": seed}
    assert added(MGNAMClassifier(MIXED, **settings).fit(X, f + noise > 0)) == []
    assert added(MGNAMRegressor(MIXED, **settings).fit(X, f + 0.1 * noise)) == []


@pytest.mark.slow
def test_a_planted_interaction_is_found():
    X, f, noise = additive(0)
    model = MGNAMClassifier(MIXED, interactions="auto", random_state=0)
    assert added(model.fit(X, f + X["p"] * X["s"] + noise > 0)) == [{"p", "s"}]


@pytest.mark.slow
@pytest.mark.parametrize("enforcement", ["penalty", "construction"])
def test_an_interaction_with_the_lesser_feature_cannot_overturn_the_pair(enforcement):
    X, f, noise = additive(0)
    y = f + (X["a"] + 2 * X["b"]) * (X["s"] > 0) + 0.1 * noise
    model = MGNAMRegressor(MIXED, enforcement=enforcement, interactions="auto", random_state=0)
    assert added(model.fit(X, y))[0] == {"a", "b", "s"}
    assert model.certificate_.status == "proved"
    assert audit(model.predict, X, MIXED, budget=5_000).violations == 0
