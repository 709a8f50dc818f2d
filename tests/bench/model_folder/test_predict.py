import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from mgnam import InputError
from mgnam_bench.files import text
from mgnam_bench.model_folder.folder import load_model
from mgnam_bench.model_folder.predict import predict_file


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
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 3_000)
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


@pytest.mark.slow
@pytest.mark.parametrize("method", ["mgnam", "logistic-pairwise", "quick-pairwise"])
def test_a_reason_is_what_a_typical_value_would_take_off_the_score(predict, loans, fitted, method):
    scored, _ = predict(loans, "--reasons", 5, "--favorable", 0, model=method)
    saved = load_model(fitted(method))
    assert scored["reason_5"].isna().all()
    assert set(scored["reason_1_feature"].dropna()) == set(saved.manifest.typical)
    for name, typical in saved.manifest.typical.items():
        fall = saved.score(loans) - saved.score(loans.assign(**{name: typical}))
        for rank in (1, 2):
            given = scored[f"reason_{rank}"] == name
            assert np.allclose(scored[f"reason_{rank}_effect"][given], fall[given], atol=1e-6)
        assert scored.filter(like="_feature").eq(name).any(axis=1)[fall > 0.011].all()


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
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 3_000)
    loans.assign(income=[*loans["income"][:-1], "lots"]).to_csv("bad.csv", index=False)
    Path("scored.csv").write_text("earlier")
    for options in ([], ["--out", "scored.csv", "--force"]):
        assert "'lots' in row 401" in refusal("predict", fitted("logistic"), "bad.csv", *options)
    assert Path("scored.csv").read_text() == "earlier"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["loans.csv", "--out", "loans.csv"], "would replace the input"),
        (["loans.csv", "--out", "link.csv"], "would replace the input"),
        (["loans.csv", "--out", "{model}/manifest.json"], "written as CSV"),
        (["loans.csv", "--out", "{model}/fitted/scored.csv"], "would replace the input"),
        (["narrow.csv", "--out", "loans.csv"], "other than an earlier output"),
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


def test_a_reason_for_a_letter_names_the_driver_and_its_value(predict, book):
    usual = {"late": 0.2, "slow": 0.3, "income": 33, "rate %": 15, "branch": "012"}
    changes = [{"late": 0.6}, {"slow": 0.8}, {"income": -1}, {"branch": "007"}]
    rows = pd.DataFrame([usual | change for change in changes])
    scored, warnings = predict(rows, "--reasons", 1, model=book("logistic-pairwise"))
    assert scored["reason_1"].tolist() == [
        "Payments over 90 days late: 0.6",
        "slow: 0.8",
        "<b>Income</b>: missing",
        "branch: 007",
    ]
    assert scored["reason_1_feature"].tolist() == ["late", "slow", "income", "branch"]
    assert "favorable" not in warnings
    in_memory = load_model(book("logistic-pairwise")).reasons(rows[::-1], 1)
    assert in_memory["reason_1"].sort_index().tolist() == scored["reason_1"].tolist()


def test_reasons_wait_until_it_is_known_what_is_favorable(refusal, predict, loans, fitted, study):
    assert "--favorable" in refusal("predict", fitted("logistic"), "loans.csv", "--reasons", 1)
    saved = load_model(fitted("logistic"))
    with pytest.raises(InputError, match="favorable"):
        saved.reasons(loans)
    for favorable in (0, 1):
        scored, _ = predict(loans, "--reasons", 1, "--favorable", favorable, model="logistic")
        assert scored["reason_1"].equals(saved.reasons(loans, favorable=favorable)["reason_1"])
        by_income = loans["income"][scored["reason_1"] == "income"]
        assert set(by_income > saved.manifest.typical["income"]) == {bool(favorable)}


@pytest.mark.slow
def test_a_saved_estimator_gives_its_own_reasons(fitted, loans):
    saved, X = load_model(fitted("mgnam-constructed")), loans.replace({"late_30": {98: None}})
    own = saved.model.estimator.reasons(X.astype({"late_30": float}), favorable=0)
    pd.testing.assert_frame_equal(own, saved.reasons(loans, favorable=0))


@pytest.mark.slow
def test_frames_score_alike_however_they_were_read(cli, loans, study):
    polars = pytest.importorskip("polars")
    codes = loans["home region"].map({"NA": "007", "south": "1.50", "west": "012"})
    loans.assign(**{"home region": codes}).to_csv("loans.csv", index=False)
    study.write_text(study.read_text().replace("drop =", 'categorical = ["home region"]\ndrop ='))
    cli("fit", study, "--method", "logistic-pairwise", "--out", "model")
    model, as_numbers = load_model("model"), pd.read_csv("loans.csv")
    expected = model.predict(pd.read_csv("loans.csv", dtype=str))
    others = (
        as_numbers.astype("category"),
        as_numbers.convert_dtypes(),
        polars.read_csv("loans.csv"),
    )
    for frame in (as_numbers, *others):
        np.testing.assert_array_equal(model.predict(frame), expected)
    with pytest.raises(InputError, match="named columns"):
        model.predict(as_numbers.to_numpy())
    with pytest.raises(InputError, match="Two columns"):
        model.predict(as_numbers.assign(INCOME=0))


@pytest.mark.slow
def test_a_log_link_predicts_for_one_unit_of_exposure(
    cli, refusal, predict, loans, study, write_study
):
    write_study(
        Path(), dataset='target = "n"\ntask = "regression"\nloss = "poisson"\nexposure = "years"'
    )
    years = 1 + loans.index % 4
    claims = np.random.default_rng(0).poisson(years * np.exp(loans["late_90"] - 2))
    rows = loans.drop(columns="status").assign(years=years, n=claims)
    rows.to_csv("loans.csv", index=False)
    cli("fit", study, "--method", "logistic-pairwise", "--out", "model")
    scored = predict(rows, model=Path("model"))[0]
    np.testing.assert_allclose(scored["prediction_total"], scored["prediction"] * years)
    assert scored["prediction_total"].sum() == pytest.approx(claims.sum(), rel=1e-4)
    assert load_model("model").predict_one(dict(rows.iloc[0])) == pytest.approx(
        scored["prediction"][0]
    )
    assert "D2" in cli("monitor", "model", "loans.csv").stdout
    assert cli("export", "model", "--to=scorecard", "--out=card.csv").returncode == 0
    rows.assign(years=-1).to_csv("new.csv", index=False)
    assert "Use 0 or more" in refusal("predict", "model", "new.csv")


@pytest.mark.slow
def test_scoring_a_saved_mgnam_imports_no_training_library(book):
    code = (
        "import sys; from mgnam_bench import load_model; m = load_model(sys.argv[1]);"
        "m.predict_one(m.manifest.typical); m.reasons(m.manifest.typical, favorable=0);"
        "print({'torch', 'sklearn', 'scipy', 'numba'} & set(sys.modules))"
    )
    done = subprocess.run(
        [sys.executable, "-c", code, book("mgnam")], capture_output=True, text=True
    )
    assert done.stdout == "set()\n", done.stderr
