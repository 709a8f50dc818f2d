"""A verdict is about the function that the user scores with, and says what it assumed."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

from mgnam import Constraints, DominanceSums, InputError, MGNAMRegressor, certify
from mgnam.importers.models import read_model
from mgnam_adapters.contract import Model

UP, PAIR = Constraints(increasing=["a"]), Constraints(strong=[("a", "b")])
TREES = {"n_estimators": 4, "verbose": -1, "n_jobs": 1}
RISING = TREES | {"monotone_constraints": [1, 0]}
X = pd.DataFrame(np.random.default_rng(0).integers(0, 5, (300, 2)), columns=["a", "b"])
y = 3.0 * X.a + X.b


@pytest.fixture(scope="module")
def ours():
    return MGNAMRegressor(UP, structure="adaptive").fit(X, y)


def with_a_rule(kind, method="predict"):
    def ruled(self, rows):
        return getattr(kind, method)(self, rows) * np.where(rows.iloc[:, :1] > 1000, 0, 1).ravel()

    return type("Ruled", (kind,), {method: ruled, "__module__": "mgnam_user_policy"})


def test_a_model_that_scores_in_its_own_way_is_not_proved(ours):
    class Capped(Model):
        estimator = None

        def score(self, X):
            return self.estimator.predict(X) * (X.a < 4)

    capped, patched = Capped(), LinearRegression().fit(X, y)
    capped.estimator, patched.predict = ours, lambda rows: 3.0 * rows.a * (rows.a < 1000) + rows.b
    for model in [
        capped,
        patched,
        with_a_rule(LinearRegression)().fit(X, y),
        with_a_rule(lightgbm.LGBMRegressor)(**RISING).fit(X, y),
        with_a_rule(MGNAMRegressor)(UP, structure="adaptive").fit(X, y),
        make_pipeline(DominanceSums(UP), with_a_rule(LinearRegression)()).fit(X, y),
    ]:
        certificate = certify(model, UP, X)
        assert certificate.status == "unknown"
        assert "code of its own" in certificate.notes[0]


def test_a_subclass_that_leaves_the_score_alone_is_proved():
    class Measured(LinearRegression):
        def score(self, X, y):
            return 0.0

    assert certify(Measured().fit(X, y), UP, X).everywhere


@pytest.mark.parametrize(
    "model", [lightgbm.LGBMRegressor(**TREES), xgboost.XGBRegressor(n_estimators=2, n_jobs=1)]
)
def test_numbers_typed_as_a_category_are_not_taken_for_their_codes(model):
    tens = X.assign(b=10 * X.b)
    model.fit(tens, X.a * np.where(X.b > 2, -5, 5))
    with pytest.raises(InputError, match="category of numbers"):
        certify(model, UP, tens.astype({"b": "category"}))
    lettered = X.assign(b=pd.Categorical.from_codes(X.b, list("vwxyz")))
    assert "stores no levels of 'b'" in certify(model, UP, lettered, 0).notes[0]


def test_the_order_assumed_for_a_model_without_names_is_stated():
    for model in (LinearRegression(), lightgbm.LGBMRegressor(**RISING)):
        model.fit(X.to_numpy(), y)
        assert "taken as b, a" in certify(model, UP, X[["b", "a"]], 0).notes[0]
        assert not certify(model, Constraints(increasing=["x0"]), X.to_numpy()).notes


def test_names_that_are_digits_are_matched_by_name():
    digits = X.set_axis(["0", "1"], axis=1)
    model = lightgbm.LGBMRegressor(**TREES).fit(digits, y)
    assert read_model(model, digits[["1", "0"]]).features == ["0", "1"]


def test_labels_that_are_not_text_are_called_as_in_the_audit():
    rows, up = X.set_axis([0, 1], axis=1), Constraints(increasing=["x0"])
    booster = xgboost.XGBRegressor(n_estimators=2, monotone_constraints=(1, 0), n_jobs=1)
    for model in (booster, MGNAMRegressor(up, structure="adaptive")):
        assert certify(model.fit(rows, y), up, rows).everywhere


def test_the_rounds_of_a_booster_that_stopped_early_are_stated(tmp_path):
    settings = {"nthread": 1, "monotone_constraints": "(1,0)"}
    booster = xgboost.train(settings, xgboost.DMatrix(X, y), 5)
    assert not certify(booster, UP, X).notes
    booster.best_iteration = 1
    booster.save_model(tmp_path / "m.json")
    assert "all 5 rounds" in certify(booster, UP, X).notes[0]
    assert "first 2 of 5 rounds" in certify(tmp_path / "m.json", UP, X).notes[0]


def test_a_random_forests_score_is_the_mean_of_its_trees():
    forest = lightgbm.LGBMRegressor(boosting_type="rf", subsample=0.6, subsample_freq=1, **TREES)
    read = read_model(forest.fit(X, y), X)
    assert read.score(X) == pytest.approx(forest.predict(X))
    assert read.plain().scores(X) == pytest.approx(forest.predict(X))


def test_a_pipeline_brings_its_special_values_and_the_certificate_names_them():
    coded = X.assign(a=X.a.replace(4, 98))
    model = make_pipeline(DominanceSums(PAIR, special_values={"a": [98]}), LinearRegression())
    certificate = certify(model.fit(coded, y.where(X.a < 4, -9)), PAIR, coded)
    assert certificate.everywhere
    assert "special value: a (98)" in certificate.notes[0]


def test_a_proof_that_compares_nothing_says_so():
    certificate = certify(LinearRegression().fit(X, -y), UP, X.head(1))
    assert "one value of a" in certificate.notes[0]


def test_what_cannot_be_decided_is_unknown_with_the_reason(ours):
    folds = lightgbm.CVBooster()
    for model, constraints, rows, reason in [
        (ours, Constraints(decreasing=["c"]), X.assign(c=X.a), "no feature named 'c'"),
        (folds, UP, X, "no prover for a CVBooster"),
        (xgboost.DMatrix(X), UP, X, "no prover for a DMatrix"),
        (LinearRegression().fit(X, y), UP, X.mask(X == 2), "contains NaN"),
    ]:
        certificate = certify(model, constraints, rows)
        assert certificate.status == "unknown"
        assert reason in certificate.notes[-1]


@pytest.mark.slow
def test_catboosts_ranker_is_read_and_its_text_models_are_unknown():
    catboost = pytest.importorskip("catboost")
    quick = {"iterations": 3, "logging_level": "Silent", "allow_writing_files": False}
    ranker = catboost.CatBoostRanker(thread_count=1, **quick)
    ranker.fit(X, 1 - y / 16, group_id=np.repeat(range(10), 30))
    example = certify(ranker, UP, X).counterexample
    scores = ranker.predict(pd.DataFrame([example.lower, example.higher]))
    assert example.gap == pytest.approx(scores[0] - scores[1])
    noted = X.assign(note=np.where(X.b > 2, "paid late again", "paid in full"))
    reader = catboost.CatBoostClassifier(text_features=["note"], thread_count=1, **quick)
    assert "reads text" in certify(reader.fit(noted, y > 8), UP, noted).notes[0]
