"""A category with `ordered` levels, from a study to its exports."""

import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mgnam import InputError
from mgnam_bench import fit_model

SIZES = ["small", "2", "large", "huge"]  # No row is huge, and "2" is not the rank 2.
ORDERED = f"ordered.size = {SIZES}\nconstraints.increasing = ['size']"


@pytest.fixture
def rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    size = np.resize(["small", "Small ", "2", "large", None], 400)
    rows = pd.DataFrame({"size": size, "x": random.normal(size=400).round(1)})
    risk = rows["size"].map({"2": 3, "large": 2}).fillna(0) + rows["x"] - 1
    rows.assign(y=(risk + random.logistic(size=400) > 0).astype(int)).to_csv("t.csv", index=False)
    return rows


def study(keys):
    head = "repeats = 1\n[datasets.t]\npath = 't.csv'\ntarget = 'y'\nfairness.favorable = 0\n"
    Path("s.toml").write_text(head + keys)
    return "s.toml"


@pytest.mark.slow
@pytest.mark.parametrize("method", ["logistic-pairwise", "mgnam-adaptive", "lightgbm-pairwise"])
def test_the_order_holds_in_predictions_and_exports(cli, rows, method):
    model = fit_model(study(ORDERED), method, "m")
    new = pd.DataFrame({"size": [*SIZES, "LARGE", None], "x": 0.0})
    predicted = model.predict(new)
    assert (np.diff(predicted[:4]) >= 0).all()
    assert predicted[0] + 0.2 < predicted[2] == predicted[4]
    assert [model.predict_one(row) for row in new.to_dict("records")] == pytest.approx(predicted)
    assert cli("audit", "m", "s.toml", "--require-proof").returncode == 0

    has_terms = method != "lightgbm-pairwise"
    model.export("m.onnx", to="onnx")
    model.export("q.sql", to="sql", dialect="sqlite", table="t", reasons=int(has_terms))
    new.to_sql("t", database := sqlite3.connect(":memory:"), index=False)
    scored = pd.read_sql(sql := Path("q.sql").read_text(), database)
    assert scored["prediction"].tolist() == pytest.approx(predicted)
    if has_terms:
        model.export("card.csv", to="scorecard")
        assert "small" in Path("card.csv").read_text()

    for score, row in (
        (model.predict, new.assign(size=0)),
        (model.predict_one, {"size": "tiny", "x": 0}),
    ):
        with pytest.raises(InputError, match="its `ordered` levels lack: 'small', '2'"):
            score(row)
    database.execute("UPDATE t SET size = 'tiny'")
    with pytest.raises(sqlite3.Error, match="not one of its ordered levels"):
        database.execute(sql).fetchall()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("ordered.size = ['small', 'large']", "'size' has '2' in row 4, which its `ordered`"),
        ("ordered.size = ['small', 2, 'large', 'Small']", "'small' of 'size' is listed twice"),
        ("ordered.size = ['small']", "ordered"),
        (f"ordered.sise = {SIZES}", "Did you mean 'size'"),
        (f"ordered.size = {SIZES}\ndrop = ['size']", "not a feature"),
        (f"ordered.size = {SIZES}\nspecial_values.size = [1]", "does not hold numbers"),
        ("constraints.increasing = ['size']", "List its levels in `ordered`"),
    ],
)
def test_a_wrong_order_is_named(cli, rows, keys, message):
    refused = cli("check", study(keys))
    assert refused.returncode == 2
    assert message in refused.stderr


@pytest.mark.slow
def test_an_audit_reads_the_order_as_the_model_does(cli, rows):
    Path("f.py").write_text("def f(X):\n    return 1.0 * (X['size'] == '2')\n")
    assert cli("audit", "f.py:f", study(ORDERED)).returncode == 1
    fit_model("s.toml", "logistic-pairwise", "m")
    refused = cli("audit", "m", study(ORDERED.replace(str(SIZES), str(SIZES[::-1]))))
    assert "differ in the `ordered` levels" in refused.stderr
