import pickle
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost

from mgnam import Constraints, MGNAMClassifier
from mgnam_bench.model_folder.audit import audit_model

NUMBERS = ["late_90", "late_30", "income"]
FUNCTIONS = """
from weights_beside import HEAVY

def obedient(X):
    return HEAVY * X["late_90"] + X["late_30"].fillna(0) - X["income"]

def capitals(X):
    return X["LATE_90"] - X["INCOME"] - (X["HOME REGION"] == "west")

def reversed_pair(X):
    return X["late_90"] + HEAVY * X["late_30"].fillna(0)

def failing(X):
    return X["age"]

def undefined(X):
    return X["income"] * float("nan")
"""


@pytest.fixture
def rows(loans, study):
    Path("functions.py").write_text(FUNCTIONS)
    Path("weights_beside.py").write_text("HEAVY = 2")
    X = loans[["home region", "income", "late_30", "late_90"]].replace(98, np.nan)
    levels = pd.CategoricalDtype(["west", "NA", "south"])  # not in the study's order
    return X.astype({"home region": levels}), loans["status"] == "Bad"


@pytest.mark.slow
def test_a_model_folder_passes_or_fails(cli, fitted, study):
    passed, failed = (cli("audit", fitted(f"quick-{f}"), study) for f in ("pairwise", "monotone"))
    assert (passed.returncode, failed.returncode) == (0, 1)
    assert "not a proof" in passed.stdout
    assert "Both have income = " in failed.stdout


def test_a_function_passes_or_fails(cli, rows, study):
    assert cli("audit", "functions.py:obedient", study).returncode == 0
    done = cli("audit", "functions.py:reversed_pair", study)
    assert done.returncode == 1
    assert "scores 1 lower than" in done.stdout


def test_a_function_gets_the_names_in_the_tables_header(cli, loans, rows, study):
    loans.rename(columns=str.upper).to_csv("loans.csv", index=False)
    done = cli("audit", "functions.py:capitals", study)
    assert done.returncode == 0, done.stderr


def test_an_estimators_own_file_is_read(cli, rows, study):
    constraints = Constraints(decreasing=["income"], strong=[("late_90", "late_30")])
    MGNAMClassifier(constraints, enforcement="construction").fit(*rows).save("network")
    assert cli("audit", "network", study).returncode == 0


@pytest.mark.slow
@pytest.mark.parametrize("file", ["model.json", "model.ubj", "model.txt"])
def test_a_boosters_counterexamples_rescore_in_its_own_library(rows, study, file):
    X, y = rows
    if file == "model.txt":
        booster = lightgbm.LGBMClassifier(n_estimators=10, min_data_per_group=5, verbose=-1)
        booster.fit(X, y).booster_.save_model(file)
        output = {"raw_score": True}
    else:
        booster = xgboost.XGBClassifier(enable_categorical=True, early_stopping_rounds=3)
        booster.fit(X[:300], y[:300], eval_set=[(X[300:], y[300:])], verbose=False).save_model(file)
        output = {"output_margin": True}
    examples = audit_model(file, study).counterexamples
    lower = pd.DataFrame([example.lower for example in examples])[X.columns].astype(X.dtypes)
    assert lower["home region"].nunique() > 1
    expected = [example.lower_score for example in examples]
    np.testing.assert_allclose(booster.predict(lower, **output), expected, atol=1e-6)


def test_a_booster_without_names_takes_the_studys_features_in_order(
    cli, refusal, rows, study, write_study, tmp_path
):
    X, y = rows
    booster = xgboost.XGBClassifier(n_estimators=5, monotone_constraints=(1, 0, -1))
    booster.fit(X[NUMBERS].assign(late_30=0).to_numpy(), y).save_model("model.json")
    assert "names no features and takes 3" in refusal("audit", "model.json", study)
    write_study(tmp_path, dataset=f'target = "status"\npositive = "Bad"\nfeatures = {NUMBERS}')
    done = cli("audit", "model.json", study)
    assert done.returncode == 0
    assert "taken as 'late_90', 'late_30', 'income'" in done.stderr
    turned = f'target = "status"\npositive = "Bad"\nfeatures = {NUMBERS[::-1]}'
    assert "feature 3 is not the table's" in refusal(
        "audit", "model.json", write_study(tmp_path, dataset=turned)
    )


@pytest.mark.parametrize("file", ["linear.json", "windows.txt"])
def test_a_category_of_numbers_reaches_a_booster_as_numbers(rows, write_study, tmp_path, file):
    X, y = rows
    study = write_study(
        tmp_path, dataset='target = "status"\npositive = "Bad"\ncategorical = ["branch"]'
    )
    X = X[NUMBERS].assign(branch=10 * X["home region"].cat.codes)
    X.assign(id=0, status=y.map({True: "Bad", False: "Good"})).to_csv("loans.csv", index=False)
    if file == "linear.json":
        booster = xgboost.XGBRegressor(booster="gblinear", n_estimators=20).fit(X, y)
        booster.save_model(file)
    else:
        booster = lightgbm.train({"verbose": -1}, lightgbm.Dataset(X, y), 10)
        Path(file).write_text(booster.model_to_string(), newline="\r\n")
    examples = audit_model(file, study).counterexamples
    lower = pd.DataFrame([example.lower for example in examples])[X.columns].astype(float)
    expected = [example.lower_score for example in examples]
    np.testing.assert_allclose(booster.predict(lower), expected, atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("functions.py:failing", "functions.py, line 14, raised KeyError: 'age'"),
        ("functions.py:undefined", "scores nan"),
        ("functions.py:HEAVY", "must be a function"),
        ("model.pickle", "is a pickle"),
        ("cut.txt", "cut short"),
        ("cut.json", "XGBoost"),
        ("dummies.txt", "takes 'home_region_west', which is not among"),
        ("numbered.txt", "does not say how its levels were numbered"),
        ("loans.csv", "is not a model"),
        (".", "not a model folder"),
        ("absent", "does not exist"),
    ],
)
def test_what_cannot_be_audited_is_refused(refusal, rows, study, model, message):
    X, y = rows
    numbered = X.assign(**{"home region": X["home region"].cat.codes})
    for file, features in (("dummies.txt", pd.get_dummies(X)), ("numbered.txt", numbered)):
        lightgbm.train({"verbose": -1}, lightgbm.Dataset(features, y), 2).save_model(file)
    Path("cut.txt").write_bytes(Path("dummies.txt").read_bytes()[:900])
    Path("cut.json").write_text('{"learner":{"attributes"')
    Path("model.pickle").write_bytes(pickle.dumps(None))
    assert message in refusal("audit", model, study)


def test_without_constraints_there_is_no_pass(refusal, rows, study):
    study.write_text(study.read_text().partition("[datasets.loans.constraints]")[0])
    assert "no constraints" in refusal("audit", "functions.py:obedient", study)
