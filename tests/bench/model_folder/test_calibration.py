import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mgnam import Constraints, MGNAMClassifier, MGNAMRegressor
from mgnam.errors import InputError
from mgnam_bench import fit_model, load_model

pytestmark = pytest.mark.usefixtures("scratch")


@pytest.fixture
def rows():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.normal(size=600).round(2), "w": random.integers(1, 4, 600)})
    table["bad"] = (table["x"] + random.logistic(size=600) > 1).astype(int)
    return table.assign(cost=random.gamma(1, np.exp(table["x"] ** 2 / 3)))


def fit(rows, method, keys, target="bad"):
    rows.to_csv("t.csv", index=False)
    Path("s.toml").write_text(
        f"[datasets.t]\npath = 't.csv'\ntarget = '{target}'\nfeatures = ['x']\nweight = 'w'\n"
        f"constraints.increasing = ['x']\n{keys}"
    )
    fit_model("s.toml", method, "m")
    return load_model("m")


@pytest.mark.slow
@pytest.mark.parametrize("method", ["logistic-pairwise", "lightgbm-pairwise", "mgnam-adaptive"])
def test_a_portfolio_rate_and_grades_reach_predict_and_sql_with_the_proof(cli, rows, method):
    saved = fit(rows, method, "portfolio_rate = 0.05\ngrades = [0.02, 0.06]")
    predictions = saved.predict(rows)
    assert np.average(predictions, weights=rows["w"]) == pytest.approx(0.05)
    assert saved.predict_one({"x": rows["x"][0]}) == pytest.approx(predictions[0])
    assert cli("audit", "m", "s.toml", "--require-proof").returncode == 0
    for _ in range(2):  # graded predictions are replaced as any are
        assert cli("predict", "m", "t.csv", "--out=scored.csv").returncode == 0
    grades = 1 + (predictions >= 0.02) + (predictions >= 0.06)
    assert pd.read_csv("scored.csv")["grade"].tolist() == grades.tolist()
    saved.export("q.sql", to="sql", dialect="sqlite", table="t")
    rows.to_sql("t", database := sqlite3.connect(":memory:"))
    scored = pd.read_sql(Path("q.sql").read_text(), database)
    database.close()
    np.testing.assert_allclose(scored["prediction"], predictions, atol=1e-6)
    assert scored["grade"].tolist() == grades.tolist()
    assert "Breach: grade: 3" in cli("monitor", "m", "t.csv").stdout
    assert abs(saved.manifest.validation.weakest[0].z) < 4  # judged before the shift


def test_a_tables_own_grade_is_renamed_only_beside_ours(cli, rows):
    for keys, columns in (("", ["grade", "prediction"]), ("grades = [0.5]", ["input_grade"])):
        fit(rows.assign(grade="A"), "logistic", keys)
        header = cli("predict", "m", "t.csv").stdout.splitlines()[0].split(",")
        assert header[4 : 4 + len(columns)] == columns


def test_amounts_balance_unless_the_study_says_otherwise(rows):
    def ratio(keys):
        saved = fit(rows, "logistic", f"loss = 'gamma'\n{keys}", target="cost")
        return saved.predict(rows) @ rows["w"] / (rows["cost"] @ rows["w"])

    assert ratio("") == pytest.approx(1)
    assert ratio("balance = false") != pytest.approx(1)


@pytest.mark.slow
def test_an_estimator_balances_with_weights_exposure_and_an_offset(rows):
    years, offset = np.linspace(0.2, 2, 600), np.sin(np.arange(600))
    model = MGNAMRegressor(loss="tweedie", structure="adaptive")
    model.fit(rows[["x"]], rows["cost"], rows["w"], exposure=years, offset=offset)
    totals = model.predict(rows[["x"]], offset=offset) * years
    assert totals @ rows["w"] == pytest.approx(rows["cost"] @ rows["w"])


@pytest.mark.slow
def test_a_calibrated_estimator_is_a_proved_copy(rows):
    X = rows[["x"]]
    model = MGNAMClassifier(Constraints(increasing=["x"]), structure="adaptive").fit(X, rows["bad"])
    before = model.predict_score(X)
    moved = model.calibrated(X, 0.01)
    assert moved.predict_proba(X)[:, 1].mean() == pytest.approx(0.01)
    assert np.ptp(moved.predict_score(X) - before) < 1e-12
    assert moved.certificate_.status == "proved"
    np.testing.assert_array_equal(model.predict_score(X), before)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("grades = [0.1, 0.05]", "must rise, but 0.05 follows 0.1"),
        ("grades = [0.1, 0.1]", "must rise"),
        ("grades = [1, 5]", "0.05 for 5%"),
        ("portfolio_rate = 3", "`portfolio_rate` is a probability"),
    ],
)
def test_bad_settings_are_refused(rows, keys, message):
    with pytest.raises(InputError, match=message):
        fit(rows, "logistic", keys)
