import doctest
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

from mgnam import (
    Constraints,
    FCNNRegressor,
    InputError,
    MGNAMClassifier,
    MGNAMRegressor,
    MNAMRegressor,
    NAMClassifier,
    NAMRegressor,
    audit,
)
from mgnam.estimators import networks as estimators
from mgnam.training.networks import fitting
from mgnam.training.networks.curvature import MAX_DENSE_STEPS

CONSTRAINTS = Constraints(decreasing=["income"], strong=[("late_90", "late_30")])


@pytest.fixture(scope="module")
def loans():
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "late_90": random.integers(0, 4, 600),
            "late_30": random.integers(0, 4, 600),
            "income": random.lognormal(10, 0.5, 600),
            "region": random.choice(["east", "north", "west"], 600),
        }
    )
    truth = 3 * np.tanh((X["late_90"] + X["late_30"] / 2) / 3) - np.log(X["income"] / 4_000)
    truth += X["region"] == "west"
    return X, truth, truth + random.logistic(size=600) > 0.5


@pytest.fixture(scope="module")
def model(loans):
    return MGNAMRegressor(CONSTRAINTS, random_state=0).fit(*loans[:2])


@pytest.mark.slow
@parametrize_with_checks(
    [MGNAMClassifier(), MGNAMRegressor(max_iter=30), NAMClassifier(max_iter=30)]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_the_docstring_example_runs():
    assert doctest.testmod(estimators) == (0, 6)


def test_the_truth_is_recovered(loans, model):
    assert model.score(*loans[:2]) > 0.995
    assert model.terms_ == ["late_90 + late_30", "income", "region"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "labels", [("good", "risky"), (False, True), (-1, 7), (0.5, 1.5), (1, "many")]
)
def test_any_two_labels_give_the_same_model(loans, labels):
    X, _, y = loans
    plain = MGNAMClassifier(CONSTRAINTS, max_iter=5, random_state=0).fit(X, y.astype(int))
    named = clone(plain).fit(X, pd.Series([labels[int(value)] for value in y]))
    assert tuple(named.classes_) == labels
    assert np.array_equal(named.predict_proba(X), plain.predict_proba(X))
    assert list(named.predict(X)) == [labels[value] for value in plain.predict(X)]


def test_a_seed_fixes_the_fit_and_torch_is_left_as_it_was(loans):
    X, y, _ = loans
    before = torch.get_num_threads(), torch.get_rng_state().tolist()
    one, again, other = (
        MGNAMRegressor(CONSTRAINTS, max_iter=5, random_state=seed).fit(X, y).predict(X)
        for seed in (0, 0, 1)
    )
    assert np.array_equal(one, again)
    assert not np.array_equal(one, other)
    MGNAMRegressor(max_iter=1, threads=before[0] + 1).fit(X[:20], y[:20])
    assert (torch.get_num_threads(), torch.get_rng_state().tolist()) == before


def test_a_long_table_starts_from_a_sample_and_ends_on_all_rows(loans, model, monkeypatch):
    X, y, _ = loans
    monkeypatch.setattr(fitting, "REHEARSAL_ROWS", 30)
    rehearsed = clone(model).fit(X, y)
    assert rehearsed.model_ != model.model_
    # Another start may end in another minimum, but it is one of the loss on all rows.
    assert rehearsed.score(X, y) == pytest.approx(model.score(X, y), abs=0.005)
    residuals = (rehearsed.predict(X) - y).groupby(X["region"]).mean()
    assert residuals.to_numpy() == pytest.approx(0, abs=2e-3)


def test_weights_act_as_repeated_rows(loans):
    X, _, y = loans
    weights = np.arange(len(X)) % 3
    repeated = X.index.repeat(weights)
    model = MGNAMClassifier(CONSTRAINTS, enforcement="construction", max_iter=10, random_state=0)
    weighted = clone(model).fit(X, y, sample_weight=weights).decision_function(X)
    assert weighted == pytest.approx(model.fit(X.loc[repeated], y[repeated]).decision_function(X))


def test_columns_are_matched_by_name_or_else_by_position(loans, model):
    X, y, _ = loans
    assert np.array_equal(model.predict(X[X.columns[::-1]].assign(id="x")), model.predict(X))
    numbers = X.drop(columns="region")
    by_name = MGNAMRegressor(CONSTRAINTS, max_iter=5, random_state=0).fit(numbers, y)
    by_position = clone(by_name).set_params(
        constraints=Constraints(decreasing=["x2"], strong=[("x0", "x1")])
    )
    by_position.fit(numbers.to_numpy(), y)
    assert np.array_equal(by_position.predict(numbers), by_name.predict(numbers.to_numpy()))


def test_a_missing_value_has_its_own_effect_and_the_rest_of_its_group_still_counts(loans):
    X, y, _ = loans
    gap = X.index % 4 == 0
    X = X.assign(late_90=X["late_90"].astype("Int64").mask(gap), region=X["region"].mask(gap[::-1]))
    model = MGNAMRegressor(CONSTRAINTS, random_state=0).fit(X, y - 5 * gap)
    scores = model.predict(X.loc[[1, 1, 1]].assign(late_90=[0, np.nan, np.nan], late_30=[0, 0, 3]))
    assert scores[1] < scores[0] - 3
    assert scores[2] > scores[1] + 0.3
    assert audit(model.predict, X, CONSTRAINTS, contexts=8).violations == 0


def test_unseen_levels_and_gaps_score_within_the_seen_range(loans, model):
    rows = loans[0].loc[[0] * 5].assign(region=["east", "north", "west", "south", None])
    *seen, unseen, missing = model.predict(rows)
    assert min(seen) < unseen == missing < max(seen)
    assert np.isfinite(model.predict(rows.assign(income=np.nan))).all()


def test_a_category_is_known_by_its_label_and_not_by_its_code_or_type():
    codes = pd.Series([1, 2, 3] * 20)
    model = NAMRegressor().fit(pd.DataFrame({"branch": codes.astype("category")}), codes % 2)
    expected = model.predict(pd.DataFrame({"branch": [2, 3]}))
    assert expected == pytest.approx([0, 1], abs=0.01)
    for column in ([2.0, 3.0], ["2", "3"], pd.Categorical([2, 3], categories=[3, 9, 2])):
        assert np.array_equal(model.predict(pd.DataFrame({"branch": column})), expected)


def test_numbers_held_as_objects_are_numbers(loans, model):
    X, y, _ = loans
    objects = X.assign(income=X["income"].map(Decimal), late_30=X["late_30"].astype(object))
    assert np.array_equal(clone(model).fit(objects, y).predict(objects), model.predict(X))


def test_an_ordered_category_can_be_constrained():
    grades = pd.Categorical(["low", "mid", "high"] * 30, ["low", "mid", "high"], ordered=True)
    X, y = pd.DataFrame({"grade": grades}), np.tile([0, 2, 1], 30)
    rising = Constraints(increasing=["grade"])
    model = MGNAMRegressor(rising, random_state=0).fit(X, y)
    assert model.predict(X[:3].astype(str)) == pytest.approx([0, 1.5, 1.5], abs=0.1)
    found = NAMRegressor(rising, random_state=0).fit(X, y).certificate_.counterexample
    assert (found.lower, found.higher) == ({"grade": "mid"}, {"grade": "high"})
    with pytest.raises(InputError, match="'top', which has no place"):
        model.predict(pd.DataFrame({"grade": ["top"]}))


def test_binary_features_get_separate_ordered_weights():
    X = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (200, 3)), columns=["a", "b", "c"])
    model = MGNAMRegressor(Constraints(strong=[("a", "c"), ("b", "c")]), ridge=0)
    model.fit(X, X @ [3, 1, 2])
    assert model.terms_ == ["a", "b", "c"]
    a, b, c = model.predict(np.eye(3)) - model.predict(np.zeros((1, 3)))
    assert (a, b) == pytest.approx((3, 1.5), abs=0.1)
    assert b == pytest.approx(c)


@pytest.mark.parametrize("enforcement", ["penalty", "construction"])
def test_a_weak_pair_keeps_separate_terms_that_may_saturate(enforcement):
    X = pd.DataFrame(np.random.default_rng(0).integers(0, 6, (300, 2)), columns=["new", "old"])
    y = 2 * np.tanh(X["new"] / 2) + np.tanh(X["old"] / 2)
    model = MGNAMRegressor(
        Constraints(weak=[("new", "old")]), enforcement=enforcement, random_state=0
    )
    assert model.fit(X, y).score(X, y) > 0.995
    assert model.terms_ == ["new", "old"]


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_units_do_not_matter(loans, model, scale):
    X, y, _ = loans
    X = X.assign(**{name: X[name] * scale for name in CONSTRAINTS.signs})
    scaled = clone(model).fit(X, y * scale)
    assert not scaled.certificate_.notes
    assert scaled.predict(X) / scale == pytest.approx(model.predict(loans[0]), abs=0.02)


def test_constant_and_empty_columns_do_no_harm(loans):
    X, y, _ = loans
    X = X.assign(same=1.0, also=1.0, empty=np.nan, blank=pd.Series(dtype="category"))
    constraints = Constraints(strong=[("same", "also")], increasing=["late_90"])
    assert MGNAMRegressor(constraints, max_iter=10).fit(X, y).score(X, y) > 0.95
    assert MGNAMRegressor(max_iter=10).fit(X, 0 * y + 3).predict(X) == pytest.approx(3, abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("enforcement", ["penalty", "construction"])
def test_a_wide_deep_model_is_fitted_and_proved(loans, enforcement):
    X, y, _ = loans
    X = X.assign(free=np.linspace(-3, 3, len(X)))
    y = y + np.sin(X["free"])
    model = MGNAMRegressor(CONSTRAINTS, enforcement=enforcement, width=24, depth=2, random_state=0)
    assert model.set_params(max_iter=30).fit(X, y).score(X, y) > 0.98
    assert model.model_.size > 2 * MAX_DENSE_STEPS
    assert [getattr(term, "hidden", ()) for term in model.model_.terms] == [
        (24,),
        (24,),
        (),
        (24, 24),
    ]


def test_only_a_grove_or_a_full_network_learns_a_product():
    X = pd.DataFrame(np.random.default_rng(0).uniform(0, 1, (400, 2)), columns=["a", "b"])
    y, rising = X["a"] * X["b"] ** 2, Constraints(increasing=["a"])
    grove = MGNAMRegressor(rising, groves=[["a", "b"]], width=4, random_state=0).fit(X, y)
    assert grove.score(X, y) > 0.98
    assert audit(grove.predict, X, rising).violations == 0
    assert FCNNRegressor(width=4, random_state=0).fit(X, y).score(X, y) > 0.98
    assert MNAMRegressor(rising, random_state=0).fit(X, y).score(X, y) < 0.9


def test_a_declared_grove_may_hold_a_category(loans):
    X, y, _ = loans
    model = MGNAMRegressor(CONSTRAINTS, groves=[["late_30", "region"]], max_iter=20, random_state=0)
    assert model.fit(X, y).terms_ == ["late_90 + late_30 + region", "income"]
    assert audit(model.predict, X, CONSTRAINTS, contexts=8).violations == 0


def test_pipeline_grid_search_and_pickle(loans):
    X, _, y = loans
    constraints = Constraints(strong=[("late_90", "late_30")])
    pipeline = make_pipeline(FunctionTransformer(), MGNAMClassifier(constraints, max_iter=10))
    grid = {"mgnamclassifier__ridge": [1e6, 0.1], "mgnamclassifier__random_state": [0]}
    search = GridSearchCV(pipeline, grid, cv=2, scoring="neg_log_loss").fit(X, y)
    assert search.best_params_["mgnamclassifier__ridge"] == 0.1
    copy = pickle.loads(pickle.dumps(search))
    assert np.array_equal(copy.predict_proba(X), search.predict_proba(X))


def test_contributions_are_centred_and_sum_to_the_score(loans, model):
    X = loans[0][::-1]
    parts = model.contributions(X)
    assert list(parts) == model.terms_
    assert parts.index.equals(X.index)
    assert (parts.sum(axis=1) + model.intercept_).to_numpy() == pytest.approx(model.predict(X))
    assert parts.mean().to_numpy() == pytest.approx(0, abs=1e-3)


def test_the_grove_table_holds_score_differences(loans, model):
    table = model.grove_table()
    assert (table.index.name, table.columns.name, table.shape) == ("late_90", "late_30", (4, 4))
    base, other = model.predict(loans[0].loc[[0, 0]].assign(late_90=[0, 2], late_30=[0, 1]))
    assert table.loc[2, 1] == pytest.approx(other - base)
    chosen = model.grove_table(["region", "late_30", "late_90"], {"late_90": [0, 2]})
    assert chosen.loc[("east", 1), 2] == pytest.approx(other - base)
    with pytest.raises(InputError, match="1,000,000 cells"):
        model.grove_table(levels=range(1000))


@pytest.mark.slow
def test_shapes_and_their_plot(loans, model, tmp_path):
    shapes = model.shapes().set_index("term")
    assert shapes.loc["income", "value"].is_monotonic_decreasing
    regions = shapes.loc["region"].set_index("label")["value"]
    assert regions["west"] - regions["east"] == pytest.approx(1, abs=0.02)
    assert {panel.get_title() for panel in model.plot_shapes().axes} == set(model.terms_)
    awkward = pd.DataFrame({"$\\x$": ["$\\y$", "b"] * 5})
    NAMRegressor().fit(awkward, [0, 1] * 5).plot_shapes().savefig(tmp_path / "shapes.svg")


@pytest.mark.parametrize(
    ("settings", "change", "message"),
    [
        ({}, lambda X, y: (X, X["late_90"]), "Only binary.*4 classes"),
        ({}, lambda X, y: (X, y | True), "only one class"),
        ({}, lambda X, y: (X, y.astype(float).mask(y)), "missing values"),
        ({}, lambda X, y: (X, y[1:]), "600 rows and y has 599"),
        ({}, lambda X, y: (X, y, -np.ones(len(y))), "must not be negative"),
        ({}, lambda X, y: (X.assign(income=np.inf), y), "'income' holds infinity"),
        ({}, lambda X, y: (X.assign(day=pd.Timestamp(0)), y), "'day' holds datetime"),
        ({}, lambda X, y: (X.assign(age=[40, "n/a"] * 300), y), "'age' holds mixed"),
        ({}, lambda X, y: (X.rename(columns={"region": "income"}), y), "Two columns"),
        ({"constraints": Constraints(["incme"])}, None, "Did you mean 'income'"),
        ({"constraints": Constraints(["region"])}, None, "no order"),
        ({"constraints": {"increasing": []}}, None, "must be a Constraints"),
        ({"enforcement": "hard"}, None, "one of 'penalty', 'construction'"),
        ({"width": 0}, None, "`width` must be a whole number from 1"),
        ({"ridge": np.nan}, None, "`ridge` must be a number"),
        ({"groves": ["income", "region"]}, None, "list of groves"),
        ({"groves": [["income", "regoin"]]}, None, "Did you mean 'region'"),
        ({"interactions": True}, None, "'auto' or None"),
    ],
)
def test_bad_input_names_its_cause(loans, settings, change, message):
    X, _, y = loans
    with pytest.raises(InputError, match=message):
        MGNAMClassifier(**settings).fit(*(change(X, y) if change else (X, y)))


def test_bad_rows_to_predict_name_their_cause(loans, model):
    with pytest.raises(InputError, match=r"called 'income'\. Did you mean 'Income'"):
        model.predict(loans[0].rename(columns={"income": "Income"}))
    with pytest.raises(InputError, match="'income' must hold numbers"):
        model.predict(loans[0].assign(income="refused"))
    missing = (model.predict_score(loans[0].assign(income=cell)) for cell in ("n/a", np.nan))
    assert np.array_equal(*missing)


@pytest.mark.slow
def test_raw_gmsc_is_accurate_and_proved(shared_file):
    X = pd.read_csv(shared_file("cs-training.csv"), index_col=0)
    y = X.pop("SeriousDlqin2yrs")
    late = [X.filter(like=days).columns[0] for days in ("90Days", "60-89", "30-59")]
    X[late] = X[late].mask(X[late] >= 96)
    X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
    model = MGNAMClassifier(Constraints(strong=[late]).bounded_by(X), random_state=0)
    scores = model.fit(X_train, y_train).decision_function(X_test)
    assert roc_auc_score(y_test, scores) > 0.85
    assert (model.certificate_.status, model.certificate_.notes) == ("proved", ())


def test_a_feature_named_like_a_grove_keeps_its_own_column():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, 4, (200, 3)), columns=["a", "b", "a + b"])
    model = MGNAMRegressor(Constraints(strong=[("a", "b")]), random_state=0).fit(X, X.sum(axis=1))
    assert sorted(model.contributions(X)) == ["(a + b)", "a + b"]
