import pickle
import sqlite3
import warnings
from pathlib import Path

import duckdb
import numpy as np
import onnxruntime
import openpyxl
import pandas as pd
import pytest
from scipy.special import logit
from sklearn.metrics import roc_auc_score

from mgnam import Constraints, InputError, audit
from mgnam.csv_text import unguard
from mgnam.export import check, digits, engines, made_up, writing
from mgnam_bench import fit_model, load_model

pytestmark = [pytest.mark.usefixtures("scratch"), pytest.mark.filterwarnings("ignore::UserWarning")]

VERSION_1 = Path(__file__).parents[2] / "fixtures" / "models-v1"
SLOW = ["mgnam", "mgnam-adaptive", "lightgbm", "xgboost"]
METHODS = ["logistic-pairwise", *(pytest.param(name, marks=pytest.mark.slow) for name in SLOW)]
SQLITE = ("--to", "sql", "--dialect", "sqlite", "--table", "new loans")


@pytest.fixture(scope="module")
def rows(draw):
    table = draw(300, 1).drop(columns="opened")
    table.loc[:3, "branch"] = ["moon", None, "O'HARE", "7"]
    table.loc[4:6, "late"] = [np.nan, 3.0, -0.5]
    table.loc[7:8, "rate %"] = [np.nan, 1e9]
    return table


@pytest.fixture(autouse=True)
def _short_rehearsal(monkeypatch):
    monkeypatch.setattr(made_up, "ROWS", 150)
    monkeypatch.setattr(check, "AUDITED_ROWS", 20)
    monkeypatch.setattr(check, "AUDIT_BUDGET", 100)


def in_sqlite(sql, rows):
    database = sqlite3.connect(":memory:")
    rows.to_sql("new loans", database, index=False)
    return pd.read_sql(sql, database)


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
def test_sql_onnx_and_one_row_give_the_models_predictions(cli, book, rows, method):
    model = load_model(book(method))
    expected, close = model.predict(rows), {"atol": 1e-6 if method == "xgboost" else 1e-12}

    assert "no violation" in cli("export", book(method), *SQLITE, "--out", "a.sql").stdout
    scored = in_sqlite(Path("a.sql").read_text("utf-8"), rows)
    assert list(scored) == [*rows, "prediction"]
    shortened = max(close["atol"], 1e-9)  # SQL has fitted values to about ten digits
    np.testing.assert_allclose(scored["prediction"], expected, rtol=0, atol=shortened)

    assert cli("export", book(method), "--to", "onnx", "--out", "a.onnx").returncode == 0
    session = onnxruntime.InferenceSession("a.onnx")
    feed = {
        x.name: rows[[x.name]].to_numpy(object if x.name == "branch" else float)
        for x in session.get_inputs()
    }
    np.testing.assert_allclose(
        session.run(["prediction"], feed)[0][:, 0], expected, rtol=0, **close
    )

    singly = [model.predict_one(row) for row in rows[:60].to_dict("records")]
    np.testing.assert_allclose(singly, expected[:60], rtol=1e-12)


@pytest.mark.slow
def test_duckdb_reads_float32_and_decimal_columns_as_predict_does(cli, book, rows):
    cli("export", book("lightgbm"), "--to=sql", "--dialect=duckdb", "--table=t", "--out", "a.sql")
    database = duckdb.connect()
    database.register("rows", rows)
    database.execute(
        "CREATE TABLE t AS SELECT * REPLACE (late::FLOAT AS late, slow::DECIMAL(4, 1) AS slow) "
        "FROM rows"
    )
    scored = database.execute(Path("a.sql").read_text("utf-8")).df()
    assert list(scored) == [*rows, "prediction"]
    np.testing.assert_allclose(scored["prediction"], load_model(book("lightgbm")).predict(rows))


def test_levels_that_are_numbers_are_found_as_spelled_and_as_an_import_types_them(cli):
    rows = pd.DataFrame({"grade": ["3.00", "1.50", "007"] * 40, "y": [1, 0, 0, 1, 1, 0] * 20})
    rows.to_csv("t.csv", index=False)
    Path("s.toml").write_text("[datasets.t]\npath = 't.csv'\ntarget = 'y'\ncategorical = ['grade']")
    model = fit_model("s.toml", "logistic", "m")
    expected = model.predict(rows)
    model.export("a.sql", to="sql", dialect="sqlite", table="new loans")
    for stored in (rows, rows.astype(float)):
        scored = in_sqlite(Path("a.sql").read_text("utf-8"), stored)
        np.testing.assert_allclose(scored["prediction"], expected)
    model.export("a.onnx", to="onnx")
    [found] = onnxruntime.InferenceSession("a.onnx").run(
        None, {"grade": rows[["grade"]].to_numpy()}
    )
    np.testing.assert_allclose(found[:, 0], expected)


def test_postgres_without_a_server_says_that_it_was_not_run_there(cli, book):
    options = ("--to=sql", "--dialect=postgres", "--table=risk.t", "--out=a.sql")
    assert "NOT run on PostgreSQL" in cli("export", book("logistic-pairwise"), *options).stdout
    assert '"risk"."t"' in Path("a.sql").read_text("utf-8")


@pytest.mark.slow
@pytest.mark.parametrize("method", ["mgnam", "logistic-pairwise", "lightgbm-pairwise"])
def test_a_version_1_folder_exports(cli, method):
    rows = pd.read_csv(VERSION_1 / "rows.csv", keep_default_na=False, na_values=[""])
    assert cli("export", VERSION_1 / method, *SQLITE, "--out", "a.sql").returncode == 0
    scored = in_sqlite(Path("a.sql").read_text("utf-8"), rows)
    np.testing.assert_allclose(scored["prediction"], rows[method], atol=1e-9)


def test_an_export_that_differs_is_not_written(refusal, book, monkeypatch):
    monkeypatch.setattr(digits, "PRECISION", 1e-3)
    assert "Nothing was written" in refusal("export", book("logistic-pairwise"), *SQLITE, "--out=a")
    assert not Path("a").exists()


def test_an_export_within_tolerance_must_still_keep_the_constraints(refusal, book, monkeypatch):
    run = engines.run_sqlite
    monkeypatch.setattr(writing, "TOLERANCE", 1.0)
    monkeypatch.setattr(
        engines,
        "run_sqlite",
        lambda sql, X: run(sql, X).mul(np.where(X["income"] > 40, 1, 0.7), axis=0),
    )
    message = refusal("export", book("logistic-pairwise"), *SQLITE, "--out=a")
    assert "breaks the individual constraint on 'income'" in message


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--to=sql --table=t --out=a", "needs --dialect"),
        ("--to=sql --dialect=sqlight --table=t --out=a", "Did you mean 'sqlite'"),
        ("--to=sql --dialect=sqlite --out=a", "needs --table"),
        ("--to=sql --dialect=sqlite --table=a..b --out=a", "not a table's name"),
        ("--to=sql --dialect=sqlite --table=t --out=loans.csv", "other than an earlier output"),
        ("--to=onnx --pdo=40 --out=a", "are for --to scorecard"),
        ("--to=onnx --out={model}/manifest.json", "would replace the input"),
        ("--to=scorecard --out=loans.csv", "other than an earlier output"),
        ("--to=scorecard --out=card.txt", ".csv or .xlsx"),
        ("--to=scorecard --pdo=0 --out=card.csv", "--pdo"),
    ],
)
def test_bad_options_write_nothing(refusal, book, options, message):
    model = book("logistic-pairwise")
    Path("loans.csv").write_text("a,b\n1,2\n")
    assert message in refusal("export", model, *options.format(model=model).split())
    assert [file.read_text() for file in Path().iterdir()] == ["a,b\n1,2\n"]


@pytest.mark.slow
def test_other_methods_are_refused_with_the_reason(refusal, book):
    assert "cannot be exported" in refusal("export", VERSION_1 / "xnn", "--to=onnx", "--out=a")
    assert "not an additive" in refusal("export", book("lightgbm"), "--to=scorecard", "--out=a.csv")
    assert "Fit it again" in refusal("export", VERSION_1 / "mgnam", "--to=scorecard", "--out=a.csv")


def by_hand(card, rows):
    """The total of each row, from the written card alone."""
    totals = np.full(len(rows), float(card["points"][0]))
    for name, bands in card[1:].groupby("characteristic"):
        points = dict(zip(bands["band"].map(unguard), bands["points"], strict=True))
        if name == "late + slow":
            assert bands["note"].iloc[0].endswith("count late as 0.2, slow as 0.3.")
            values = (rows["late"].replace(98, 0.2).fillna(0.2) + rows["slow"].fillna(0.3)).round(9)
        else:
            values = rows[name]
        if name == "branch":
            found = values.map(points).fillna(points["any other"]).to_numpy()
        else:
            x = values.to_numpy(float)[:, None]
            inside = ~(x < bands["from"].to_numpy()) & ~(x >= bands["below"].to_numpy())
            ranged = bands["points"].to_numpy()[inside.argmax(axis=1)]
            found = [points.get(f"{v:g}", own) for v, own in zip(values, ranged, strict=True)]
        totals += np.where(values.isna(), points.get("missing", np.nan), found)
    return totals


@pytest.mark.parametrize("method", METHODS[:2])
def test_the_written_scorecard_follows_its_model_and_keeps_the_constraints(cli, book, draw, method):
    scale = ("--base-score=500", "--base-odds=4", "--pdo=20")
    said = cli("export", book(method), "--to=scorecard", *scale, "--out=card.csv").stdout
    card, rows = pd.read_csv("card.csv", dtype={"band": str}), draw(1500, 0)
    assert "Certificate: proved" in said
    assert card["points"].dtype == int
    totals = by_hand(card, rows)
    assert "held-out rows" in said
    assert roc_auc_score(rows["bad"], -totals) > 0.84
    counted = card[card["characteristic"] == "income"].set_index("band")
    unknown = rows[rows["income"] == -1]
    assert counted.loc["missing", "count"] == len(unknown)
    assert counted.loc["missing", "bad_rate"] == pytest.approx(unknown["bad"].mean(), abs=1e-4)
    assert counted.loc["-1", "points"] == counted.loc["missing", "points"]
    assert counted["count"].sum() == len(rows)
    log_odds = -(totals - 500) * np.log(2) / 20 - np.log(4)
    errors = log_odds - logit(load_model(book(method)).predict(rows))
    assert np.median(np.abs(errors)) < 0.15

    constraints = Constraints(["rate %"], ["income"], strong=[("late", "slow")])
    X = rows.query("late < 98 and `rate %` > 0 and income > 0")[:40]
    assert not audit(lambda X: -by_hand(card, X), X, constraints, budget=40).violations


@pytest.mark.slow
def test_a_card_keeps_the_constraints_that_its_model_breaks(cli, refusal, fitted):
    assert any(line.violations for line in load_model(fitted("logistic")).manifest.audit)
    command = "export", fitted("logistic"), "--to=scorecard", "--out=card.csv"
    assert "Points need to know which outcome" in refusal(*command)
    assert "Certificate: proved" in cli(*command, "--favorable=0").stdout


def test_a_workbook_holds_text_as_text_and_may_be_replaced(cli, book):
    for _ in range(2):
        assert (
            cli("export", book("logistic-pairwise"), "--to=scorecard", "--out=card.xlsx").returncode
            == 0
        )
    sheets = openpyxl.load_workbook("card.xlsx")
    cells = {cell.value: cell.data_type for row in sheets["Scorecard"] for cell in row}
    assert cells["=A1"] == cells["007"] == cells["Payments over 90 days late"] == "s"
    assert "Banding costs" in sheets["About"]["A4"].value


def test_one_plain_row_needs_no_frame_and_any_other_is_read_as_predict_reads(book, monkeypatch):
    model = load_model(book("logistic-pairwise"))
    row = {
        "late": 98,
        "slow": None,
        "income": np.int64(30),
        "rate %": 7.5,
        "branch": "007",
        "x": [],
    }
    expected = model.predict_one(row)
    typed = {"LATE": "98", "slow": "", "Income": "30", "rate %": np.float32(7.5), "branch": 7}
    assert pickle.loads(pickle.dumps(model)).predict_one(typed) == pytest.approx(expected)
    for bad, message in (
        ({"late": 1}, "'slow'"),
        (row | {"income": np.inf}, "infinite"),
        ([1], "dict"),
    ):
        with pytest.raises(InputError, match=message):
            model.predict_one(bad)
    with warnings.catch_warnings(action="error"), pytest.raises(UserWarning, match="10 times"):
        model.predict_one(row | {"income": 30_000})
    monkeypatch.setattr(pd.DataFrame, "__init__", None)
    assert model.predict_one(row) == expected
