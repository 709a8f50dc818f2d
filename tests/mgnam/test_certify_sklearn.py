"""Scikit-learn's trees and pipelines, against the scores of every row of a small domain."""

import itertools

import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn import ensemble, tree
from sklearn import preprocessing as prep
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline

from mgnam import Constraints, DominanceSums, MGNAMRegressor, certify

UP, PAIR = Constraints(increasing=["a"]), Constraints(strong=[("a", "b")])
VALUES = {
    "a": range(5),
    "b": range(5),
    "z": [0, 1, 2, np.nan],
    "term": [36, 60],
    "job": [*"xyz", None],
}
GRID = pd.DataFrame(itertools.product(*VALUES.values()), columns=list(VALUES))
RANDOM = np.random.default_rng(0)
X = GRID.sample(500, replace=True, random_state=0)
y = X.a + 2 * X.b + (X.job == "x") * X.a + X.z.fillna(4) + X.term / 20 + RANDOM.normal(size=500)
NUMBERS, FEW = ["a", "b", "z"], {"max_depth": 4, "random_state": 0}


def worst_gaps(score, columns):
    """Of a, of b and of a over b, in unit steps."""
    scores = np.reshape(score(GRID[columns]), (5, 5, -1))
    falls = -np.diff(scores, axis=0), -np.diff(scores, axis=1), scores[:4, 1:] - scores[1:, :4]
    return [max(fall.max(), 0) for fall in falls]


def assert_exact(model, score, columns):
    found = [finding.worst_gap for finding in certify(model, PAIR, X[columns]).findings]
    assert found == pytest.approx(worst_gaps(score, columns), abs=1e-5)
    assert found[-1] > 0.01


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        tree.DecisionTreeRegressor(random_state=0),
        tree.ExtraTreeClassifier(random_state=0),
        ensemble.RandomForestRegressor(4, **FEW),
        ensemble.RandomForestClassifier(4, **FEW),
        ensemble.ExtraTreesRegressor(4, **FEW),
        ensemble.GradientBoostingRegressor(n_estimators=6, **FEW),
        ensemble.GradientBoostingClassifier(n_estimators=6, loss="exponential", **FEW),
    ],
    ids=lambda model: type(model).__name__,
)
def test_trees_have_their_exact_gaps(model):
    is_booster, classifies = hasattr(model, "loss"), hasattr(model, "predict_proba")
    columns = ["a", "b", "term"] if is_booster else NUMBERS
    model.fit(X[columns], y > y.median() if classifies else y)

    def score(rows):
        if not classifies:
            return model.predict(rows)
        first, second = model.predict_proba(rows).T
        return np.log(second / first) if is_booster else second

    assert_exact(model, score, columns)


def test_a_monotone_forest_is_proved_and_its_score_is_named():
    forest = ensemble.RandomForestClassifier(5, monotonic_cst=[1, 0], **FEW)
    certificate = certify(forest.fit(X[["a", "b"]], y > 9), UP, X[["a", "b"]], time_limit=0)
    assert certificate.everywhere
    assert "probability of the second class" in certificate.notes[0]


def preparation(scaler, encoder, **options):
    numbers = make_pipeline(SimpleImputer(add_indicator=True), scaler)
    levels = make_pipeline(SimpleImputer(strategy="constant"), encoder)
    steps = (numbers, NUMBERS), (levels, ["job"]), (prep.OneHotEncoder(drop="first"), ["term"])
    return make_column_transformer(*steps, **options)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scaler", "encoder", "last"),
    [
        (prep.StandardScaler(), prep.OneHotEncoder(), LinearRegression()),
        (prep.MinMaxScaler(clip=True), prep.OrdinalEncoder(), tree.DecisionTreeRegressor()),
        (
            prep.RobustScaler(),
            prep.OneHotEncoder(max_categories=3),
            ensemble.ExtraTreesRegressor(3),
        ),
        (prep.MaxAbsScaler(), prep.OneHotEncoder(), xgboost.XGBRegressor(n_estimators=5, n_jobs=1)),
    ],
)
@pytest.mark.parametrize("sparse_threshold", [0, 1])
def test_a_pipeline_has_its_exact_gaps(scaler, encoder, last, sparse_threshold):
    steps = preparation(scaler, encoder, sparse_threshold=sparse_threshold)
    model = make_pipeline(steps, last).fit(X, y)
    assert_exact(model, model.predict, list(X))


def test_a_scaler_before_a_logistic_regression_is_judged_in_raw_units():
    rows = X[["a", "b"]].assign(a=X.a * 10)
    model = make_pipeline(prep.StandardScaler(), LogisticRegression()).fit(rows, 3 * X.a + X.b > 8)
    first, second = model[-1].coef_[0]
    assert first > second
    assert certify(model, Constraints(increasing=["a", "b"]), rows).everywhere
    assert certify(model, PAIR, rows).status == "refuted"


def test_scaling_after_the_sums_keeps_a_pair():
    booster = ensemble.HistGradientBoostingRegressor(max_iter=3, monotonic_cst=[1, 1])
    model = make_pipeline(DominanceSums(PAIR), prep.StandardScaler(), booster)
    assert certify(model.fit(X[["a", "b"]], y), PAIR, X[["a", "b"]], time_limit=0).everywhere


@pytest.mark.slow
def test_an_ordinal_encoder_keeps_an_order_only_if_it_is_given_it():
    sizes = ["low", "medium", "high"]
    rows = pd.DataFrame({"a": pd.Categorical.from_codes(X.a % 3, sizes, ordered=True)})
    for categories, status in (([sizes], "proved"), ("auto", "refuted")):
        model = make_pipeline(prep.OrdinalEncoder(categories=categories), LinearRegression())
        assert certify(model.fit(rows, rows.a.cat.codes), UP, rows).status == status


def test_our_own_estimator_is_proved_behind_steps_that_keep_its_order():
    rows = X[NUMBERS].assign(a=X.a * 10)
    for scaler, status in (("passthrough", "proved"), (prep.StandardScaler(), "refuted")):
        last = MGNAMRegressor(PAIR, structure="adaptive")
        model = make_pipeline(SimpleImputer(), scaler, last).set_output(transform="pandas")
        assert certify(model.fit(rows, y), PAIR, rows).status == status
