import io
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn.metrics import roc_auc_score

from mgnam_bench.deploy.folder import load_model
from mgnam_bench.deploy.predict import predict_file
from mgnam_bench.tables import grid

TERMS = {"late_90 + late_30", "income", "home region"}


@pytest.fixture
def predict(cli, fitted, study):
    """Scores a frame, or a file's name, and returns the output and the warnings."""

    def run(rows, *options, model="quick-pairwise"):
        if isinstance(rows, pd.DataFrame):
            rows.to_csv("new.csv", index=False)
        folder = model if isinstance(model, Path) else fitted(model)
        done = cli("predict", folder, rows if isinstance(rows, str) else "new.csv", *options)
        assert done.returncode == 0, done.stderr
        text = io.StringIO(done.stdout)
        scored = pd.read_csv(text, dtype={"id": str}, keep_default_na=False, na_values=[""])
        return scored, done.stderr

    return run


def test_every_row_is_kept_in_order_across_chunks(predict, loans, fitted, monkeypatch):
    monkeypatch.setattr(grid, "CHUNK_CELLS", 700)
    scored, warnings = predict(loans)
    pd.testing.assert_frame_equal(scored.drop(columns="prediction"), loans)
    assert roc_auc_score(loans["status"] == "Bad", scored["prediction"]) > 0.8
    in_memory = load_model(fitted("quick-pairwise")).predict(loans)
    np.testing.assert_allclose(scored["prediction"], in_memory, rtol=1e-12)
    assert warnings == ""


def test_a_file_saved_another_way_scores_the_same(predict, loans):
    rows = loans.head(30).drop(columns="status")
    expected = predict(rows)[0]["prediction"]
    shouted = rows.assign(**{"home region": rows["home region"].str.upper()})
    shouted.rename(columns=str.upper).iloc[:, ::-1].to_csv("eu.csv", sep=";", decimal=",")
    rows.astype({"income": "float32"}).to_parquet("rows.parquet")
    rows.to_csv("wide.csv", encoding="utf-16", index=False)
    rows.replace(98, np.nan).to_excel("rows.xlsx", index=False)
    for arguments in (
        ["eu.csv"],
        ["rows.parquet"],
        ["wide.csv", "--encoding=utf-16"],
        ["rows.xlsx"],
    ):
        assert predict(*arguments)[0]["prediction"].equals(expected), arguments


def test_decimal_commas_become_points_like_the_predictions(cli, fitted, study):
    Path("eu.csv").write_text(
        "id;late_90;late_30;income;home region;balance;opened;note\n"
        "007;0;1;2,50;NA;-1.234,5;01.02.2024;1,5\n"
        "008;0;1;3;NA;2.000;02.02.2024;ask J. Doe\n"
    )
    rows = cli("predict", fitted("logistic"), "eu.csv").stdout.splitlines()[1:]
    assert [row.rpartition(",")[0] for row in rows] == [
        '007,0,1,2.50,NA,-1234.5,01.02.2024,"1,5"',
        "008,0,1,3,NA,2000,02.02.2024,ask J. Doe",
    ]


def test_rows_unlike_the_training_rows_are_scored_and_counted(predict, loans):
    rows = loans.head(4).assign(late_90=[0, 0, 0, 9], income=[5, 5, np.nan, 5])
    scored, warnings = predict(
        rows.assign(**{"home region": ["moon", "mars", "NA", "NA"]}), model="mgnam"
    )
    assert scored["prediction"].between(0, 1).all()
    assert "training never saw, in 2 rows. The first is 'moon' in row 2." in warnings
    assert "'income' is missing, as it never was in training, in 1 row" in warnings
    assert "'late_90' is outside 0 to 2" in warnings


@pytest.mark.parametrize("method", ["mgnam", "logistic-pairwise", "quick-pairwise"])
def test_reasons_are_the_adverse_terms_in_the_users_features(predict, loans, method):
    worst = pd.DataFrame({"late_90": [2], "late_30": 3, "income": 1, "home region": "west"})
    best = pd.DataFrame({"late_90": [0], "late_30": 0, "income": 8.5, "home region": "south"})
    scored, _ = predict(pd.concat([worst, best, loans]), "--reasons", 4, model=method)
    names, effects = scored.filter(regex=r"^reason_\d$"), scored.filter(like="_effect")
    assert set(names.iloc[0, :3]) == TERMS
    assert effects.iloc[0, :3].is_monotonic_decreasing
    assert names["reason_4"].isna().all()
    assert names.iloc[1].isna().all()
    # All of the worst row's terms are adverse, so they add up to its lead over the mean score.
    scores = logit(scored["prediction"])
    assert effects.iloc[0].sum() == pytest.approx(scores[0] - scores[2:].mean(), abs=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["mgnam-constructed", "quick-pairwise"])
def test_a_feature_may_be_named_like_a_group(cli, predict, loans, study, method):
    loans.assign(**{"late_90 + late_30": loans.index % 3}).to_csv("loans.csv", index=False)
    assert cli("fit", study, "--method", method, "--out", "model").returncode == 0
    scored, _ = predict("loans.csv", "--reasons", 1, model=Path("model"))
    assert set(scored["reason_1"].dropna()) == TERMS | {"(late_90 + late_30)"}


def test_a_model_without_terms_gives_reasons_that_it_calls_approximate(predict):
    row = pd.DataFrame({"late_90": [0], "late_30": 0, "income": 1, "home region": "NA"})
    scored, warnings = predict(row, "--reasons", 1, model="fcnn")
    assert scored["reason_1"][0] == "income"
    assert "approximate" in warnings


def test_where_the_positive_label_is_favorable_a_lower_score_is_adverse(
    cli, predict, write_study, tmp_path
):
    settings = 'target = "status"\npositive = "Good"\nfairness = { favorable = 1 }'
    cli("fit", write_study(tmp_path, dataset=settings), "--method", "logistic", "--out", "good")
    rows = pd.DataFrame({"late_90": 1, "late_30": 0, "income": [1, 9], "home region": "NA"})
    reasons = predict(rows, "--reasons", 1, model=Path("good"))[0]["reason_1"]
    assert (reasons == "income").tolist() == [True, False]


def test_a_regression_predicts_on_the_targets_scale(cli, predict):
    cli("fit", "full", "--dataset", "diabetes", "--method", "logistic", "--out", "model")
    typical = pd.DataFrame([load_model("model").manifest.typical])
    assert 100 < predict(typical, model=Path("model"))[0]["prediction"][0] < 200


def test_text_cannot_become_a_formula_and_no_column_is_lost(predict, loans):
    rows = loans.head(2).assign(**{"=SUM(A1)": ["@cmd", "-5"], "Prediction": ["old", "older"]})
    rows.to_csv("indexed.csv")
    scored, _ = predict("indexed.csv")
    assert scored["'=SUM(A1)"].tolist() == ["'@cmd", "-5"]
    assert scored["input_Prediction"].tolist() == ["old", "older"]
    assert scored.iloc[:, 0].tolist() == [0, 1]


def test_out_gets_what_standard_output_would(cli, fitted, study):
    command = ("predict", fitted("logistic"), "loans.csv")
    assert cli(*command, "--reasons", 1, "--out", "new/scored.csv").stdout == ""
    assert cli(*command, "--out", "new/scored.csv").returncode == 0
    assert Path("new/scored.csv").read_text() == cli(*command).stdout
    assert os.listdir("new") == ["scored.csv"]  # noqa: PTH208


def test_a_bad_last_row_leaves_no_partial_output(refusal, fitted, study, loans, monkeypatch):
    monkeypatch.setattr(grid, "CHUNK_CELLS", 700)
    loans.assign(income=[*loans["income"][:-1], "lots"]).to_csv("bad.csv", index=False)
    Path("scored.csv").write_text("earlier")
    for options in ([], ["--out", "scored.csv"]):
        assert "'lots' in row 401" in refusal("predict", fitted("logistic"), "bad.csv", *options)
    assert Path("scored.csv").read_text() == "earlier"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["loans.csv", "--out", "loans.csv"], "is the table to score"),
        (["loans.csv", "--out", "link.csv"], "is the table to score"),
        (["loans.csv", "--out", "{model}/manifest.json"], "part of the model"),
        (["loans.csv", "--out", "{model}/fitted/scored.csv"], "part of the model"),
        (["narrow.csv", "--out", "loans.csv"], "holds data, not earlier predictions"),
        (["narrow.csv", "--out", "new/scored.csv"], "not a column"),
        (["loans.csv", "--out", "loans.csv/scored.csv"], "is a file, not a folder"),
        (["loans.csv", "--header-row", "999"], "Here, use --header-row"),
        (["titled.csv"], "If that is not its header"),
        (["totals.csv"], "row 4, says 'Total'"),
        (["loans.csv", "--out", "study.toml"], "written as CSV"),
        (["loans.csv", "--out", "."], "is a folder"),
        (["loans.csv", "--reasons", "-1"], "--reasons must be"),
        (["loans.csv", "--decimal", "x"], "--decimal"),
        (["narrow.csv"], "'income', which is not a column"),
        (["absent.csv"], "does not exist"),
    ],
)
def test_bad_input_changes_nothing(refusal, fitted, study, loans, arguments, message):
    model = fitted("logistic")
    loans.drop(columns="income").to_csv("narrow.csv", index=False)
    loans.head(3).assign(id=[1, 2, "Total"]).to_csv("totals.csv", index=False)
    Path("titled.csv").write_text(f"Loans,as of,June 30,2024,draft,v2\n{loans.to_csv(index=False)}")
    Path("link.csv").hardlink_to("loans.csv")
    files = [*Path().iterdir(), model / "manifest.json"]
    before = [file.read_bytes() for file in files]
    assert message in refusal("predict", model, *(a.format(model=model) for a in arguments))
    assert [file.read_bytes() for file in files] == before
    assert set(Path().iterdir()) <= set(files)


def test_standard_output_is_utf_8_in_any_locale(fitted, study, loans, monkeypatch):
    loans.head(1).assign(id="José").to_csv("new.csv", index=False)
    model, stdout = fitted("logistic"), io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    monkeypatch.setattr("sys.stdout", stdout)
    predict_file(model, Path("new.csv"))
    stdout.flush()
    assert "\nJosé,".encode() in stdout.buffer.getvalue()
