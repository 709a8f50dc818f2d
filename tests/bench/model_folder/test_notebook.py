from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import mgnam
from mgnam import Constraints, MGNAMClassifier, MGNAMRegressor
from mgnam.errors import InputError
from mgnam_bench import load_model, save_model

pytestmark = [pytest.mark.usefixtures("scratch"), pytest.mark.slow]

FEATURES = ["late", "slow", "income", "branch"]


@pytest.fixture(scope="module")
def rows(draw):
    table = draw(600, 0).astype({"income": "float32"}).set_axis(np.arange(600)[::-1])
    return table.assign(status=np.where(table["bad"], "bad", "good"))


@pytest.fixture(scope="module")
def model(rows):
    constraints = Constraints(decreasing=["income"], strong=[("late", "slow")])
    settings = {"positive": "bad", "special_values": {"late": [98]}, "max_interactions": 1}
    estimator = MGNAMClassifier(constraints, structure="adaptive", **settings)
    return estimator.fit(rows[FEATURES], rows["status"])


def test_the_saved_model_is_the_one_that_was_fitted(cli, model, rows):
    fitted = model.model_
    fairness = {"favorable": 0, "groups": {"age": "25 or over"}, "bands": {"age": [25]}}
    saved = save_model(model, rows, rows["status"], "m", fairness=fairness, split_by_time="opened")
    assert model.model_ is fitted
    np.testing.assert_array_equal(load_model("m").score(rows), model.predict_score(rows[FEATURES]))
    manifest = saved.manifest
    assert (manifest.use, manifest.params) == ("mgnam-adaptive", {"max_interactions": 1})
    assert (manifest.positive, manifest.baseline.split) == ("bad", "time")
    assert manifest.baseline.held_out.rows < len(rows)
    saved.document("model.html")
    assert "Proof: proved" in Path("model.html").read_text("utf-8")
    checks = saved.monitor(rows)
    assert {"AUC", "AIR", "calibration"} <= set(checks["check"][checks["value"].notna()])
    assert not checks["breach"].any()


def test_a_loaded_estimator_with_arrays_and_an_exposure_serves():
    random = np.random.default_rng(0)
    X, years = random.random((400, 2)), random.uniform(2, 4, 400)
    claims = random.poisson(years * np.exp(X[:, 0]))
    MGNAMRegressor(loss="poisson", structure="adaptive").fit(X, claims, exposure=years).save("f")
    with pytest.raises(InputError, match="`exposure=`"):
        save_model(mgnam.load("f"), X, claims, "m")
    named = pd.DataFrame(X, columns=["x0", "x1"]).assign(years=years)
    saved = save_model(mgnam.load("f"), named, claims, "m", exposure="years")
    assert saved.manifest.doubts == []
    assert saved.predict(named) @ years == pytest.approx(claims.sum())


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"positive": "good"}, "other `positive`"),
        ({"constraints": {"decreasing": []}}, "other `constraints`"),
        ({"drop": ["branch"]}, "other `features`"),
        ({"missing_values": {"income": [30, 31, 32]}}, "other scores"),
        ({"offset": "age"}, "without an offset"),
        ({"path": "t.csv"}, "has no `path`"),
        ({"fairnes": {}}, "Did you mean 'fairness'"),
    ],
)
def test_keys_that_contradict_the_model_write_nothing(model, rows, keys, message):
    with pytest.raises(InputError, match=message):
        save_model(model, rows, rows["status"], "m", **keys)
    assert not Path("m").exists()


def test_only_a_fitted_estimator_of_ours_is_taken(rows):
    for other, message in ((LogisticRegression(), "fit_model"), (MGNAMClassifier(), "not fitted")):
        with pytest.raises(InputError, match=message):
            save_model(other, rows, rows["bad"], "m")
