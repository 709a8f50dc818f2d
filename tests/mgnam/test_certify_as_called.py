"""A model is proved only as its user calls it: on that frame, with those settings."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy.special import logit
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeRegressor

from mgnam import Constraints, DominanceSums, InputError, NAMRegressor, audit, certify
from mgnam.importers.inputs import Outside
from mgnam.importers.models import read_model

UP = Constraints(increasing=["a"])
TREES = {"n_estimators": 5, "verbose": -1, "n_jobs": 1}
RISING = TREES | {"monotone_constraints": [1, 0]}
X = pd.DataFrame(np.random.default_rng(0).integers(0, 6, (400, 2)), columns=["a", "b"])
y = 3.0 * X.a + X.b


def gap_by(score, example, like=X):
    rows = pd.DataFrame([example.lower, example.higher]).astype(like.dtypes)
    return -np.diff(score(rows))[0]


def test_a_setting_that_leaves_out_trees_voids_the_proof():
    model = lightgbm.LGBMClassifier(**RISING).fit(X, y > 9)
    assert certify(model, UP, X).everywhere
    assert "pred_early_stop" in certify(model.set_params(pred_early_stop=True), UP, X).notes[0]
    assert certify(model.booster_, UP, X).everywhere


@pytest.mark.slow
@pytest.mark.parametrize("as_booster", [False, True])
def test_lightgbms_gap_is_in_log_odds(as_booster):
    model = lightgbm.LGBMClassifier(sigmoid=3, **TREES).fit(X, y < 9)
    example = certify(model.booster_ if as_booster else model, UP, X).counterexample
    log_odds = gap_by(lambda rows: logit(model.predict_proba(rows)[:, 1]), example)
    assert example.gap == pytest.approx(log_odds)


def test_columns_that_lightgbm_would_take_in_the_wrong_order_are_not_proved():
    model = lightgbm.LGBMRegressor(**RISING).fit(X, X.a - X.b)
    assert audit(model.predict, X[["b", "a"]], UP).violations
    certificate = certify(model, UP, X[["b", "a"]])
    assert certificate.status == "unknown"
    assert "by position" in certificate.notes[0]


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["bool", "object", "category", "boolean"])
def test_catboost_spells_true_as_1(dtype):
    catboost = pytest.importorskip("catboost")
    rows = X.assign(b=(X.b > 2).astype(dtype))
    quiet = {"logging_level": "Silent", "allow_writing_files": False, "thread_count": 1}
    model = catboost.CatBoostRegressor(8, depth=2, cat_features=["b"], **quiet)
    model.fit(rows, X.a * np.where(X.b > 2, -1, 1))
    example = certify(model, UP, rows).counterexample
    assert example.lower["b"]
    assert example.gap == pytest.approx(gap_by(model.predict, example, rows))


@pytest.mark.slow
@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_an_ordered_category_is_proved_in_the_order_of_the_users_frame(library):
    grades = pd.Categorical.from_codes(X.a, list("uvwxyz"), ordered=True)
    model = (
        lightgbm.LGBMRegressor(**RISING)
        if library == "lightgbm"
        else xgboost.XGBRegressor(n_estimators=3, enable_categorical=True, n_jobs=1)
    ).fit(X.assign(a=grades), X.a)
    assert certify(model, UP, X.assign(a=grades)).status == "proved"
    turned = X.assign(a=grades.reorder_categories(list("zyxwvu")))
    example = certify(model, UP, turned).counterexample
    assert example.gap == pytest.approx(gap_by(model.predict, example, turned), rel=1e-5)


@pytest.mark.slow
def test_zero_as_a_missing_value_breaks_a_monotone_booster():
    target = np.where(X.a == 0, 20, X.a)
    ours = xgboost.XGBRegressor(n_estimators=4, monotone_constraints=(1, 0), missing=0, n_jobs=1)
    theirs = lightgbm.LGBMRegressor(zero_as_missing=True, **RISING)
    for model in (ours.fit(X, target), theirs.fit(X, target)):
        example = certify(model, UP, X).counterexample
        assert example.lower["a"] == 0
        assert example.gap == pytest.approx(gap_by(model.predict, example), rel=1e-5)
    assert certify(ours.get_booster(), UP, X).status != "proved"


def test_a_model_that_centres_its_input_or_was_searched_for_is_proved():
    search = GridSearchCV(LogisticRegression(), {"C": [1, 2]}, cv=2).fit(X, y > 9)
    assert certify(PLSRegression(2).fit(X + 1e6, y), UP, X + 1e6).everywhere
    assert certify(search, UP, X).everywhere


def test_predictions_that_fall_as_the_score_rises_are_not_proved():
    read = read_model(LinearRegression().fit(X, y + 1), X)
    inverse = Outside(read.score, read.plain, prediction=lambda rows: 1 / read.score(rows))
    assert "do not rise" in certify(inverse, UP, X).notes[0]


def test_code_of_the_users_is_found_wherever_it_is(monkeypatch):
    def beyond_1000(original):
        return lambda *given, **options: original(*given, **options) * (given[-1].max().max() < 1e3)

    inside = lightgbm.LGBMRegressor(**RISING).fit(X, y)
    inside.booster_.predict = beyond_1000(inside.booster_.predict)

    class Helped(lightgbm.LGBMRegressor):
        def _process_n_jobs(self, n_jobs):
            return 1

    step = make_pipeline(DominanceSums(UP), LinearRegression()).fit(X, y)
    step[0].transform = beyond_1000(step[0].transform)
    for model in (inside, Helped(**RISING).fit(X, y), step):
        assert "code of its own" in certify(model, UP, X).notes[0]
    monkeypatch.setattr(LinearRegression, "predict", beyond_1000(LinearRegression.predict))
    assert "code of its own" in certify(LinearRegression().fit(X, y), UP, X).notes[0]


def test_rows_that_the_sums_refuse_stop_neither_the_audit_nor_the_proof():
    wide = dict.fromkeys("ab", (0, 1e12))
    opposed = Constraints(decreasing=["b"], strong=[("a", "b")], bounds=wide)
    booster = lightgbm.LGBMRegressor(**TREES, monotone_constraints=[1, 1])
    model = make_pipeline(DominanceSums(opposed), booster).fit(X / 10, y)
    found = audit(model.predict, X / 10, opposed, budget=2000)
    assert found.table["checks"].all()
    assert found.violations == 0
    assert certify(model, opposed, X / 10).everywhere


@pytest.mark.parametrize("unit", [1, 1e-8])
def test_wide_bounds_and_outliers_excuse_no_gap(unit):
    model = LinearRegression().fit(X, unit * (X.b - X.a))
    wide = Constraints(["a", "b"], bounds={"b": (-1e18, 1e18)})
    assert certify(model, wide, X).status == "refuted"
    outlying = X[:20].assign(b=X.b.mask(X.index == 7, 10**18))
    assert certify(model, UP, outlying).status == "refuted"


@pytest.mark.slow
def test_one_huge_leaf_excuses_no_gap():
    rows = X[:20].assign(b=np.arange(20) == 7)
    model = DecisionTreeRegressor().fit(rows, np.where(rows.b, 1e17, -rows.a))
    assert certify(model, UP, rows).status == "refuted"


@pytest.mark.slow
def test_a_dip_that_only_float32_rows_reach_is_not_proved():
    dips = 0
    for seed in (4, 5):
        rows = pd.DataFrame({"a": np.random.default_rng(seed).integers(0, 13, 300)}, dtype="f4")
        for dip in (8, 9, 10):
            booster = xgboost.XGBRegressor(n_estimators=1, learning_rate=1, n_jobs=1)
            model = make_pipeline(StandardScaler(), booster).fit(rows, -1.0 * (rows.a == dip))
            dips += np.ptp(model.predict(rows)) > 0.5
            assert certify(model, UP, rows).status != "proved"
    assert dips == 6


def test_lightgbm_takes_columns_by_position_behind_a_step_or_beside_others():
    rising = lightgbm.LGBMRegressor(**RISING, predict_disable_shape_check=True).fit(X, X.a - X.b)
    assert certify(rising, UP, X.assign(c=0)).everywhere
    assert certify(rising, UP, X[["b", "a"]].assign(c=0)).status == "unknown"
    behind = make_pipeline(FunctionTransformer(), rising).fit(X, X.a - X.b)
    assert certify(behind, UP, X[["b", "a"]]).status == "unknown"


def test_a_lightgbm_classifier_with_its_own_objective_is_proved():
    def squared_error(y, score):
        return score - y, np.ones(len(y))

    model = lightgbm.LGBMClassifier(**RISING, objective=squared_error).fit(X, y > 9)
    assert certify(model, UP, X).everywhere


@pytest.mark.slow
def test_a_file_is_proved_only_with_and_without_the_rounds_after_its_early_stop(tmp_path):
    booster = xgboost.train({"nthread": 1}, xgboost.DMatrix(X, X.a), 2)
    booster = xgboost.train({"nthread": 1}, xgboost.DMatrix(X, -X.a), 5, xgb_model=booster)
    booster.best_iteration = 1
    booster.save_model(tmp_path / "m.json")
    assert certify(booster[:2], UP, X).status == "proved"
    assert certify(booster, UP, X).status == "refuted"
    assert "Booster.predict" in certify(tmp_path / "m.json", UP, X).notes[0]
    assert certify(tmp_path / "m.json", UP, X).status == "unknown"


@pytest.mark.slow
def test_an_estimator_that_predicts_in_its_own_way_has_no_proof_and_no_export(tmp_path):
    class Flipped(NAMRegressor):
        def predict(self, X, offset=None):
            return -super().predict(X)

    assert NAMRegressor(UP, random_state=0).fit(X, y).certificate_.status == "proved"
    model = Flipped(UP, random_state=0).fit(X, y)
    assert model.certificate_.status == "unknown"
    with pytest.raises(InputError, match="`predict` is code of its own"):
        model.export(tmp_path / "q.sql", to="sql", dialect="sqlite", table="t")
