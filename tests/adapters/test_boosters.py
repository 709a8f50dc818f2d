from dataclasses import replace

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from packaging.version import Version

from mgnam import Constraints, InputError, audit
from mgnam_adapters import Claims, Training, Unsupported
from mgnam_adapters.methods.boosters.boosting import SET_BY_THE_STUDY
from mgnam_adapters.registry import Recipe
from mgnam_adapters.shared.folds import validation_folds

FIXED = {"n_estimators": 25, "early_stopping_rounds": 0, "learning_rate": 0.3}
LIBRARIES = ["xgboost", "lightgbm"]


def wavy(seed=0, rows=1500):
    """A positive target that is far from monotone, with missing values."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.integers(-2, 6, (rows, 4)), columns=list("abcd"), dtype=float)
    y = np.sin(X["a"] * X["c"] / 3) + np.cos(X["b"] + X["d"]) + 0.3 * (X["a"] - X["b"])
    y += random.normal(0, 0.3, rows)
    X = X.mask(random.random(X.shape) < 0.12)
    y += 1.5 * X["a"].isna() - X["b"].isna()
    constraints = Constraints(increasing=["a"], decreasing=["b"]).bounded_by(X)
    return Training(X, (y - y.min() + 0.1).to_numpy(), constraints, "regression", seed=seed)


def create(name, **params):
    return Recipe.find(name, FIXED | params).create()


def violations(adapter, training):
    return audit(adapter.fit(training).score, training.X, training.constraints).violations


@pytest.mark.slow
@pytest.mark.parametrize(
    ("library", "params"),
    [
        ("xgboost", {"objective": "reg:absoluteerror"}),
        ("xgboost", {"objective": "reg:quantileerror", "quantile_alpha": 0.3}),
        ("lightgbm", {"monotone_constraints_method": "advanced"}),
        ("lightgbm", {"monotone_constraints_method": "intermediate", "num_leaves": 63}),
        ("lightgbm", {"linear_tree": True}),
        ("lightgbm", {"path_smooth": 200}),
        ("lightgbm", {"zero_as_missing": True}),
        ("lightgbm", {"use_quantized_grad": True, "quant_train_renew_leaf": True}),
        ("lightgbm", {"boosting_type": "dart"}),
    ],
    ids=str,
)
def test_a_parameter_that_breaks_constraints_drops_the_claim_and_the_audit_catches_it(
    library, params
):
    adapter = create(f"{library}-monotone", **params)
    assert adapter.claims == create(f"{library}-pairwise", **params).claims == Claims()
    # Later versions of XGBoost no longer reset leaves. The claim is dropped for all alike.
    if library == "lightgbm" or Version(xgboost.__version__) < Version("3.3"):
        assert any(violations(adapter, wavy(seed)) for seed in range(30))


@pytest.mark.parametrize(
    ("library", "params"),
    [
        ("xgboost", {"max_depth": 8}),
        ("xgboost", {"tree_method": "approx", "max_delta_step": 0.3, "reg_alpha": 3}),
        ("xgboost", {"booster": "dart", "rate_drop": 0.3}),
        ("xgboost", {"objective": "count:poisson"}),
        ("lightgbm", {"num_leaves": 63, "min_child_samples": 2}),
        ("lightgbm", {"extra_trees": True, "use_quantized_grad": True, "max_delta_step": 0.3}),
        ("lightgbm", {"objective": "tweedie"}),
    ],
    ids=str,
)
def test_other_parameters_keep_the_claim_beside_a_category(library, params):
    adapter, training = create(f"{library}-monotone", **params), wavy()
    training = replace(training, X=training.X.astype({"c": "category"}))
    assert adapter.claims.guarantee("individual") == "everywhere"
    assert violations(adapter, training) == 0


@pytest.mark.parametrize("library", LIBRARIES)
def test_the_free_form_ignores_constraints(library):
    assert create(library).claims == Claims()
    assert violations(create(library), wavy()) > 0


def test_lightgbms_advanced_method_skips_categories_where_it_would_crash():
    training = wavy()
    training = replace(training, X=training.X.astype({"c": "category"}))
    with pytest.raises(Unsupported, match="crashes on categorical"):
        create("lightgbm-monotone", monotone_constraints_method="advanced").fit(training)


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("xgboost", {"max_dept": 3}, "Did you mean 'max_depth'"),
        ("lightgbm-pairwise", {"numleaves": 3}, "Did you mean 'num_leaves'"),
        ("lightgbm-monotone", {"linear_trees": True}, "Did you mean 'linear_tree'"),
        ("xgboost-monotone", {"booster": "gblinear"}, "one of 'gbtree', 'dart'"),
        ("xgboost", {"max_depth": "deep"}, "must be a whole number"),
        ("xgboost", {"n_estimators": 0}, "at least 1"),
        ("lightgbm", {"subsample": 80}, "at most 1"),
        ("xgboost", {"monotone_constraints": [1]}, "by feature name"),
        ("lightgbm-monotone", {"objective": "quantile"}, "cannot be monotone"),
    ],
)
def test_bad_parameters_are_refused_before_any_fit(name, params, message):
    with pytest.raises(InputError, match=message):
        Recipe.find(name, params).create()


def test_a_librarys_own_complaint_is_one_plain_line():
    with pytest.raises(InputError, match=r"^XGBoost: Unknown metric function aoc$"):
        create("xgboost", eval_metric="aoc", early_stopping_rounds=3).fit(wavy())


@pytest.mark.parametrize(
    ("name", "estimator"), [("xgboost", xgboost.XGBRegressor), ("lightgbm", lightgbm.LGBMRegressor)]
)
def test_parameters_mean_what_they_do_in_the_librarys_scikit_learn_estimator(name, estimator):
    adapter, training = create(name, max_depth=3, reg_alpha=2, random_state=7), wavy()
    params = {k: v for k, v in adapter.params.items() if k != "early_stopping_rounds"}
    own = estimator(**params, n_jobs=1, verbosity=0).fit(training.X, training.y)
    scores = adapter.fit(training).score(training.X)
    np.testing.assert_allclose(scores, own.predict(training.X), atol=1e-5)

    # The rest are Python objects, outputs only, or for several targets.
    unusable = {"callbacks", "feature_types", "feature_weights", "importance_type"}
    unusable |= {"multi_strategy", "validate_parameters", "objective", *SET_BY_THE_STUDY}
    assert set(estimator().get_params()) - unusable <= set(adapter.known)


@pytest.mark.parametrize("library", LIBRARIES)
def test_early_stopping_grows_few_trees_on_noise_and_many_on_signal(library):
    adapter, signal = Recipe.find(library, {"learning_rate": 0.2}).create(), wavy(rows=400)
    noise = replace(signal, y=np.random.default_rng(1).permutation(signal.y))
    assert 3 * adapter.fit(noise).parameters < adapter.fit(signal).parameters


@pytest.mark.parametrize(
    ("library", "objective"), [("xgboost", "reg:gamma"), ("lightgbm", "gamma")]
)
def test_a_log_link_predicts_on_the_targets_scale_and_only_for_regression(library, objective):
    adapter, training = create(library, objective=objective), wavy()
    assert adapter.fit(training).score(training.X).mean() == pytest.approx(training.y.mean(), 0.05)
    with pytest.raises(Unsupported, match="not for classification"):
        adapter.fit(replace(training, task="classification"))


@pytest.mark.parametrize("library", LIBRARIES)
def test_interaction_constraints_take_names(library):
    training = wavy()
    model = create(library, interaction_constraints=[["a"], ["b", "c", "d"]]).fit(training)
    effect = model.score(training.X.assign(a=4.0)) - model.score(training.X.assign(a=0.0))
    assert np.ptp(effect) < 1e-4 < effect.mean()


@pytest.mark.parametrize("library", LIBRARIES)
def test_the_unit_of_weights_and_huge_values_do_no_harm(library):
    training = wavy()
    plain = create(library).fit(training)
    tiny = create(library).fit(replace(training, weights=np.full(len(training.y), 2.0**-20)))
    np.testing.assert_allclose(tiny.score(training.X), plain.score(training.X), atol=1e-5)
    huge, large = (plain.score(training.X.assign(a=value)) for value in (1e300, 1e3))
    np.testing.assert_array_equal(huge, large)


@pytest.mark.parametrize(
    ("rows", "positives", "folds"), [(224, 70, 5), (90_000, 900, 1), (9, 1, 0)]
)
def test_small_tables_validate_on_more_folds(rows, positives, folds):
    y = (np.arange(rows) < positives).astype(float)
    drawn = validation_folds(Training(pd.DataFrame({"x": y}), y, Constraints()))
    assert len(drawn) == folds
    for fitted, held_out in drawn:
        assert sorted([*fitted, *held_out]) == list(range(rows))
        assert y[held_out].sum() == positives / 5


@pytest.mark.parametrize("name", ["xgboost-monotone", "lightgbm-pairwise", "logistic-pairwise"])
@pytest.mark.parametrize("positives", [1, 3])
def test_a_tiny_table_with_nothing_to_learn_gives_its_base_rate(name, positives):
    X = pd.DataFrame({"a": [1.0] * 8, "b": 0.0, "empty": np.nan, "c": pd.Categorical([None] * 8)})
    y, weights = (np.arange(8) < positives).astype(float), np.append(np.ones(6), [0, 0])
    training = Training(X, y, Constraints(strong=[("a", "b")]).bounded_by(X), weights=weights)
    scores = Recipe.find(name).create().fit(training).score(X)
    np.testing.assert_allclose(1 / (1 + np.exp(-scores)), positives / 6, atol=0.05)
