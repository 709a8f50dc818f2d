import numpy as np
import pandas as pd
import pytest

from mgnam import Constraints
from mgnam_adapters import Library, Model, Training
from mgnam_adapters.explain import explain
from mgnam_adapters.shared import importance as explain_importance

needs_shap = pytest.mark.skipif(
    explain_importance.SHAP.version is None, reason="needs the explain extra"
)


class Formula(Model):
    def __init__(self, formula):
        self.formula = formula

    def score(self, X):
        return np.asarray(self.formula(X), dtype=float)


class Additive(Model):
    def contributions(self, X):
        return pd.DataFrame({"income": X["income"] + 100, "major + minor": 5 * X["major"]})

    def score(self, X):
        return self.contributions(X).sum(axis=1).to_numpy()

    def internals(self, X):
        return {"shapes": pd.DataFrame({"term": ["income"]})}


def training_on(X, constraints=None):
    y = (X.iloc[:, 0] > 1).to_numpy(float)
    return Training(X, y, (constraints or Constraints()).bounded_by(X))


@pytest.fixture
def training():
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "major": np.resize([0.0, 1, 2], 60),
            "minor": np.resize([0.0, 1], 60),
            "income": random.normal(size=60),
            "region": pd.Categorical(np.resize(["north", "south", "south", None], 60)),
            "unknown": np.nan,
        }
    )
    return training_on(X, Constraints(strong=[("major", "minor")]))


def test_a_models_own_terms_are_centred_and_its_internals_kept(training):
    frames = explain(Additive(), training, training.X)

    income = training.X["income"]
    assert frames["importance"].to_numpy().tolist() == [
        ["major + minor", pytest.approx(10 / 3), "model"],
        ["income", pytest.approx((income - income.mean()).abs().mean()), "model"],
    ]
    assert "shapes" in frames


@needs_shap
def test_sampled_importance_is_exact_for_a_sum_of_many_features():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 14))).add_prefix("x")
    slopes = np.arange(14.0)

    found = explain(Formula(lambda X: X @ slopes), training_on(X), X)["importance"]

    expected = slopes * (X - X.mean()).abs().mean()
    assert found.set_index("feature")["importance"].to_dict() == pytest.approx(
        expected.to_dict(), abs=1e-9
    )
    assert set(found["source"]) == {"shap"}


@needs_shap
def test_sampled_importance_sees_categories_and_missing_values(training):
    model = Formula(lambda X: 4 * X["region"].isna() + (X["region"].cat.codes == 1))
    found = explain(model, training, training.X)["importance"]
    assert found["feature"][0] == "region"
    assert found["importance"].tolist() == pytest.approx([1.25, 0, 0, 0, 0], abs=1e-9)


@needs_shap
def test_sampled_importance_depends_on_the_seed_alone():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 8))).add_prefix("x")
    model, generator = Formula(lambda X: X.max(axis=1)), np.random.get_bit_generator()
    before = generator.state

    first, second = (explain(model, training_on(X), X)["importance"] for _ in range(2))

    pd.testing.assert_frame_equal(first, second)
    np.testing.assert_equal(generator.state, before)


@needs_shap
def test_one_feature_and_one_test_row_are_enough():
    X = pd.DataFrame({"x": [0.0, 4.0]})
    model = Formula(lambda X: X["x"])
    assert explain(model, training_on(X), X)["importance"]["importance"].tolist() == [2]
    assert len(explain(model, training_on(X), X[:1])["dependence"]) == 4


def test_without_shap_only_importance_is_left_out(training, monkeypatch):
    monkeypatch.setattr(explain_importance, "SHAP", Library("not-installed", "shap"))
    frames = explain(Formula(lambda X: X["major"]), training, training.X)
    assert set(frames) == {"dependence", "groves", "marginal_rates"}


def test_partial_dependence_averages_what_ice_curves_tell_apart(training):
    model = Additive()
    model.score = lambda X: (X["major"] * X["minor"]).to_numpy()

    dependence = explain(model, training, training.X)["dependence"]

    assert list(dependence["feature"].unique()) == ["major", "minor", "income"]
    curves = dependence.query("feature == 'major'").groupby("curve")["score"].agg(tuple)
    assert curves[-1] == (0, 0.5, 1)
    assert set(curves.drop(-1)) == {(0, 0, 0), (0, 1, 2)}


def test_a_grove_table_holds_other_features_at_a_typical_row(training):
    model = Additive()
    model.score = lambda X: (10 * X["major"] + X["minor"] + 100 * (X["region"] == "south")).values

    groves = explain(model, training, training.X)["groves"]

    assert groves["features"].tolist() == [["major", "minor"]] * 6
    assert groves["levels"].tolist() == [[a, b] for a in range(3) for b in range(2)]
    assert groves["score"].tolist() == [100, 101, 110, 111, 120, 121]


def grove_levels(X):
    model = Formula(lambda X: X["x0"])
    model.contributions = lambda X: X
    return np.stack(
        explain(model, training_on(X, Constraints(strong=[list(X)])), X)["groves"].levels
    )


@pytest.mark.parametrize(("features", "high", "cells"), [(3, 40, 216), (11, 1, 12), (2, 1.5, 144)])
def test_every_grove_has_cells_and_never_too_many(features, high, cells):
    X = pd.DataFrame(
        {f"x{i}": np.linspace(0, high, int(high) + 1 + 50 * (high == 1.5)) for i in range(features)}
    )
    assert len(grove_levels(X)) == cells


def test_a_grove_is_shown_where_its_rows_are_with_one_step_for_all():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x0": rng.normal(30, 2, 999), "x1": rng.normal(900, 50, 999)}).round()
    X.iloc[0] = 0
    few, many = (np.unique(levels) for levels in grove_levels(X).T)
    assert 23 <= few[0] < 30 < few[-1] <= 37
    assert 850 < many[0] < many[-1] < 950
    assert {*np.diff(few), *np.diff(many)} == {1}


def test_marginal_rates_come_from_the_training_rows(training):
    training = training.take(np.arange(120) % 60)  # enough for no level to be merged
    rates = explain(Additive(), training, training.X[:5])["marginal_rates"]
    assert list(rates) == ["feature", "level", "rows", "rate"]
    assert rates.query("feature == 'major'").to_numpy()[:, 1:].tolist() == [
        [0, 40, 0],
        [1, 40, 0],
        [2, 40, 1],
    ]
