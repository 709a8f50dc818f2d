import re
import tomllib
from pathlib import Path

import pandas as pd
import pytest

from mgnam_bench.datasets.simulated import demo
from mgnam_bench.study.file import load_study

LOANS = demo().head(2_500)


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_init_suggests_and_decides_nothing(cli):
    LOANS.assign(default=LOANS["default"].map({0: "Good", 1: "Bad"})).to_csv(
        "My Loans.csv", index=False
    )
    assert cli("init", "My Loans.csv", "--target", "DEFAULT", "--out", "in/s.toml").returncode == 0
    text = Path("in/s.toml").read_text()
    assert "mgnam-adaptive" in tomllib.loads(text)["methods"]
    assert tomllib.loads(text)["datasets"]["my_loans"] == {
        "path": "../My Loans.csv",
        "target": "default",
        "task": "classification",
        "constraints": {},
        "fairness": {},
    }

    assert "Set `positive`" in cli("check", "in/s.toml").stderr

    Path("in/s.toml").write_text(re.sub(r"(?m)^# (?=\w+ = )", "", text))
    accepted = load_study("in/s.toml").datasets["my_loans"]
    assert accepted.positive == "Bad"
    assert "late_90" in accepted.constraints.increasing
    assert accepted.constraints.decreasing == ["income"]
    assert accepted.fairness.groups == {"sex": "male"}
    assert cli("check", "in/s.toml").returncode == 0


def test_init_suggests_codes_a_loss_and_an_exposure(cli):
    table = LOANS.assign(exposure=0.5, late_30=LOANS["late_30"].mask(LOANS.index < 9, 98))
    table.to_csv("t.csv", index=False)
    assert "wait for" in cli("init", "t.csv", "--target", "late_90", "--task", "regression").stdout
    Path("study.toml").write_text(re.sub(r"(?m)^# (?=\w+ = )", "", Path("study.toml").read_text()))
    spec = load_study("study.toml").datasets["t"]
    assert (spec.loss, spec.exposure) == ("poisson", "exposure")
    assert spec.special_values == {"late_30": [98]}
    checked = cli("check", "study.toml").stdout
    assert f"averages {2 * table['late_90'].mean():.4g} per unit of exposure" in checked
    assert "wait for" not in checked


def test_init_puts_the_codes_that_it_finds_into_the_study(cli):
    coded = {name: LOANS[name].mask(LOANS.index < 9, 98) for name in ("late_30", "late_60")}
    LOANS.assign(**coded).to_csv("t.csv", index=False)
    said = cli("init", "t.csv", "--target", "default").stdout
    assert [line.count("98 in 9 rows") for line in said.splitlines() if " 98 " in line] == [2]
    assert load_study("study.toml").datasets["t"].special_values == {name: [98] for name in coded}


def test_init_suggests_the_usual_protected_columns(cli):
    ages = {"Applicant Age": 18 + LOANS.index % 60, "vehicle_age": LOANS.index % 50}
    LOANS.assign(**ages, MARRIAGE=LOANS.index % 7 // 4).to_csv("t.csv", index=False)
    said = cli("init", "t.csv", "--target", "default").stdout
    assert "Protected traits, by their names: 'MARRIAGE', 'sex', 'Applicant Age'." in said
    Path("study.toml").write_text(re.sub(r"(?m)^# (?=\w+ = )", "", Path("study.toml").read_text()))
    fairness = load_study("study.toml").datasets["t"].fairness
    assert fairness.groups == {"MARRIAGE": "0", "sex": "male"}
    assert fairness.bands == {"Applicant Age": [25, 62]}
    assert cli("check", "study.toml").returncode == 0


def test_init_takes_a_loss_and_an_exposure(cli):
    LOANS.assign(Years=0.5).to_csv("t.csv", index=False)
    command = "init", "t.csv", "--target", "late_90", "--exposure"
    assert "--loss" in cli(*command, "years").stderr
    assert "Did you mean 'Years'" in cli(*command, "year", "--loss", "poisson").stderr
    assert "above zero" in cli(*command, "years", "--loss", "gamma").stderr
    assert "per unit of exposure; poisson loss" in cli(*command, "years", "--loss=poisson").stdout
    spec = load_study("study.toml").datasets["t"]
    assert (spec.task, spec.loss, spec.exposure) == ("regression", "poisson", "Years")


def test_init_keeps_odd_names_as_text(cli):
    names = {"default": 'de"fault\\', "income": "x\n[select]", "sex": "sex \x1b[31m\x7f"}
    LOANS.rename(columns=names).to_csv("t.csv", index=False)
    written = cli("init", "t.csv", "--target", names["default"])
    checked = cli("check", "study.toml")
    assert (written.returncode, checked.returncode) == (0, 0)
    assert "\x1b" not in written.stdout + checked.stdout


def test_init_takes_an_amount_for_a_regression_and_keeps_reading_options(cli):
    LOANS.assign(région="é").to_csv("t.csv", index=False, encoding="cp1252")
    assert "--encoding" in cli("init", "t.csv", "--target", "income").stderr
    assert cli("init", "t.csv", "--target", "income", "--encoding", "cp1252").returncode == 0
    spec = load_study("study.toml").datasets["t"]
    assert (spec.task, spec.encoding) == ("regression", "cp1252")


def test_init_writes_a_study_in_which_a_stray_word_can_be_settled(cli):
    table = LOANS.astype({"income": object})
    table.loc[3, "income"] = "refused"
    table.to_csv("t.csv", index=False)
    assert "'refused' in row 5" in cli("init", "t.csv", "--target", "default").stdout
    assert cli("check", "study.toml").returncode == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["t.csv", "--target", "defualt"], "Did you mean 'default'"),
        (["t.csv", "--target", "purpose"], "has 4 values"),
        (["t.csv", "--target", "same"], "only one class"),
        (["t.csv", "--target", "default", "--out", "t.csv", "--force"], "replace the input"),
        (["t.csv", "--target", "default", "--encoding", "zip"], "--encoding"),
        (["t.csv", "--target", "default", "--separator", ",,"], "--separator"),
        (["absent.csv", "--target", "default"], "does not exist"),
        ([".", "--target", "default"], "is a folder"),
    ],
)
def test_init_refuses_bad_input_and_writes_nothing(cli, arguments, message):
    Path("t.csv").write_text(content := LOANS.assign(same=1).to_csv(index=False))
    result = cli("init", *arguments)
    assert result.returncode == 2
    assert message in result.stderr
    assert [file.read_text() for file in Path().iterdir()] == [content]


@pytest.mark.parametrize(
    ("study", "message"),
    [
        ('methods = ["mgnan"]\n[datasets.demo]', "Did you mean 'mgnam'"),
        ('methods = [{ use = "mgnam", params.widht = 3 }]\n[datasets.demo]', "widht"),
        ('[datasets.demo]\nconstraints.increasing = ["purpose"]', "holds categories"),
        ("test_size = 0.0001\n[datasets.demo]", "Too few rows"),
    ],
)
def test_check_refuses_a_study_that_could_not_run(cli, study, message):
    Path("study.toml").write_text(study)
    result = cli("check", "study.toml")
    assert result.returncode == 2
    assert message in result.stderr


def test_init_warns_of_an_id_and_a_leak_in_a_raw_file(cli, shared_file):
    warnings = cli("init", shared_file("BROWARD_CLEAN.csv"), "--target", "two_year_recid").stdout
    assert "`drop` lists 'id'" in warnings
    assert "'compas_guess' and 'compas_correct' together give away" in warnings


def test_a_built_in_is_written_as_the_table_that_studies_see(cli):
    assert "4,000 rows, with the target 'default'" in cli("dataset", "demo").stdout
    pd.testing.assert_frame_equal(pd.read_csv("demo.csv"), demo(), check_dtype=False)


def test_the_publishers_test_rows_are_written_last(cli, shared_file):
    test_rows = pd.read_csv(shared_file("auto_test.csv"))
    assert "The last 78 are" in cli("dataset", "auto-mpg", "--out", "in/cars.csv").stdout
    written = pd.read_csv("in/cars.csv")
    assert len(written) == 392
    assert written["MPG"].tail(78).tolist() == test_rows["MPG"].tolist()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["hmeqq"], "'hmeq'"),
        (["demo", "--out", "mine.csv"], "--force"),
        (["demo", "--out", "demo.xlsx"], "must end in .csv"),
    ],
)
def test_a_dataset_that_cannot_be_written_changes_no_file(cli, arguments, message):
    Path("mine.csv").write_text("mine")
    refused = cli("dataset", *arguments)
    assert refused.returncode == 2
    assert message in refused.stderr
    assert {file.name: file.read_text() for file in Path().iterdir()} == {"mine.csv": "mine"}
