from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from mgnam.errors import InputError
from mgnam_adapters.registry import Recipe
from mgnam_bench.datasets.checks import check_dataset
from mgnam_bench.datasets.simulated import demo
from mgnam_bench.datasets.suspicions import special_codes
from mgnam_bench.run.splits import draw_split

LOANS = demo().rename(columns={"default": "y"})
ROW = np.arange(len(LOANS))
COIN = np.random.default_rng(0).integers(2, size=len(LOANS))
SOUND = {
    "constraints": {"decreasing": ["income"], "strong": [["late_90", "late_60", "late_30"]]},
    "fairness": {"groups": {"sex": "male"}},
}


def test_a_sound_table_gets_no_warning(load):
    assert check_dataset(load(LOANS, **SOUND), 0.25) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("columns", "settings", "warning"),
    [
        ({"account": ROW[::-1] + 5_000}, {}, "'account' looks like an id"),
        ({"rank": ROW**2}, {}, "'rank' rises in every row"),
        ({"customerID": ROW // 3 * 977}, {}, "'customerID' looks like an id"),
        ({"recovered": LOANS["y"] * (ROW + 0.5)}, {}, "'recovered' all but gives away"),
        ({"fee": np.where(LOANS["y"], ROW % 7, np.nan)}, {}, "'fee' all but gives away"),
        ({"stage": np.where(LOANS["y"], "closed", "open")}, {}, "'stage' all but gives away"),
        ({"a": COIN, "b": LOANS["y"].eq(COIN)}, {}, "'a' and 'b' together give away"),
        ({"years": np.where(ROW % 50, ROW % 30, -9)}, {}, "'years' has -9 in 80 rows"),
        ({"zip": np.where(COIN, "007", "7")}, {"categorical": ["zip"]}, "only in leading zeros"),
        ({"country": "here"}, {}, "'country' has one value"),
        ({"term": [f"{row % 20} months" for row in ROW]}, {}, "remove the unit"),
        ({"day": [f"2024-01-{row % 28 + 1:02}" for row in ROW]}, {}, "'day' holds dates"),
        ({}, {"constraints": {"increasing": ["income"]}}, "oppose a constraint: 'income'"),
        (
            {"noise": COIN},
            {"constraints": {"strong": [["noise", "late_90"]]}},
            "a step in 'late_90' counts for more",
        ),
        ({}, {"constraints": {"weak": [["late_90", "years_employed"]]}}, "very different scales"),
        ({}, {"constraints": {"bounds": {"late_30": [0, 2]}}}, "outside its `bounds`"),
        (
            {"sex": np.where(ROW < 100, "other", "male")},
            {"fairness": SOUND["fairness"]},
            "tiny groups, with under 30 rows in a test set: 'other'",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_likely_mistake_is_warned_of(load, columns, settings, warning):
    assert warning in " ".join(check_dataset(load(LOANS.assign(**columns), **settings), 0.25))


@pytest.mark.parametrize(
    ("name", "cells", "is_feature"),
    [
        ("who", [f"Person {row // 3 * 2 + row % 2}" for row in range(300)], False),
        ("client_name", [f"Client {row // 10}" for row in range(300)], False),
        ("loan_no", np.arange(300)[::-1] * 977, False),
        ("customer_id", np.arange(300) // 10, False),
        ("branch_id", [f"B{row % 30}" for row in range(300)], True),
        ("customer_segment", [f"S{row % 30}" for row in range(300)], True),
        ("account_balance", np.arange(300)[::-1] * 977, True),
        ("key_rate", np.arange(300) % 100, True),
    ],
)
def test_names_and_ids_are_features_only_if_listed(load, name, cells, is_feature):
    table = LOANS[["late_30", "y"]].head(300).assign(**{name: cells})
    assert (name in load(table).X) == is_feature
    for key in ("keep", "features", "categorical"):
        assert name in load(table, **{key: [name]}).X


def test_amounts_with_a_unit_are_not_taken_for_ids(load):
    with pytest.raises(InputError, match=r"'area' holds amounts with a unit, such as '0 sq ft'"):
        load(LOANS.head(100).assign(area=[f"{row} sq ft" for row in range(100)]))


def test_a_trend_that_other_features_explain_opposes_no_constraint(load):
    rng = np.random.default_rng(0)
    cause = rng.normal(size=2_000)
    x = rng.normal(size=2_000) - 2 * cause
    table = pd.DataFrame({"x": x, "cause": cause, "y": x + 4 * cause + 3 * rng.normal(size=2_000)})
    assert table.corr().loc["x", "y"] < -0.3
    dataset = load(table, task="regression", constraints={"increasing": ["x"]})
    assert check_dataset(dataset, 0.25) == []


def test_slopes_that_other_features_explain_oppose_no_pair(load):
    a, b, cause, noise = np.random.default_rng(0).normal(size=(4, 2_000))
    table = pd.DataFrame({"a": a, "b": b + cause, "cause": cause})
    table["y"] = 2 * a + table["b"] + 6 * cause + noise
    settings = {"task": "regression", "constraints": {"strong": [["a", "b"]]}}
    assert "oppose" not in " ".join(check_dataset(load(table, **settings), 0.25))
    assert "oppose" in " ".join(check_dataset(load(table, **settings, drop=["cause"]), 0.25))


def test_declared_codes_are_neither_suspected_nor_out_of_bounds(load):
    table = LOANS.assign(late_90=LOANS["late_90"].mask(ROW % 50 == 0, 98))
    assert check_dataset(load(table, **SOUND, special_values=[98]), 0.25) == []


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([0, 1, 2, 13, 96, 98], [96, 98]),
        ([-9, -8, -7, 0, 5, 80], [-9, -8, -7]),
        ([-999, -12.5, 3, 9999], [-999, 9999]),
        ([-1, 0, 1, 2, 3, 4], [-1]),
        ([21, 60, 95, 98, 99], []),
        ([-1, 0, 1], []),
        ([-3, -2, -1, 0, 1, 2, 3, 4], []),
    ],
)
def test_special_codes_are_those_that_stand_apart(values, codes):
    assert special_codes(pd.Series(values, dtype=float)) == codes


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        (LOANS.head(12), {}, "Too few rows to split"),
        (LOANS.head(50).assign(y=1.5), {"task": "regression"}, "only one value"),
        (LOANS.assign(w=1 - LOANS["y"]), {"weight": "w"}, "`weight` 0"),
        (LOANS.assign(branch=LOANS["y"]), {"split_by_group": "branch"}, "lie in one group"),
        (LOANS.assign(year=2024), {"split_by_time": "year"}, "lie in one time"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_table_that_cannot_be_studied_is_an_error(load, table, settings, message):
    with pytest.raises(InputError, match=message):
        check_dataset(load(table, **settings), 0.25)


def test_the_heart_file_is_warned_of_time(load, shared_file):
    file = shared_file("heart_failure_clinical_records_dataset.csv")
    (warning,) = check_dataset(load(file.read_bytes(), target="DEATH_EVENT"), 0.25)
    assert "'time' alone has AUC 0.836" in warning


@pytest.mark.slow
def test_raw_gmsc_is_warned_of_its_codes(load, shared_file):
    dataset = load(shared_file("cs-training.csv").read_bytes(), target="SeriousDlqin2yrs")
    assert max(line.count("96 and 98 in 269 rows") for line in check_dataset(dataset, 0.25)) == 3
    assert dataset.X["MonthlyIncome"].isna().sum() == 29_731


@pytest.mark.slow
def test_raw_gmsc_with_its_codes_declared_missing_suits_mgnam(load, shared_file):
    late = ["NumberOfTimes90DaysLate"]
    late += [f"NumberOfTime{days}DaysPastDueNotWorse" for days in ("60-89", "30-59")]
    dataset = load(
        shared_file("cs-training.csv").read_bytes(),
        target="SeriousDlqin2yrs",
        missing_values={name: [96, 98] for name in late},
        constraints={"strong": [late]},
    )
    assert not any("special codes" in line for line in check_dataset(dataset, 0.25))
    is_test = draw_split(dataset, 0.25, seed=0).is_test
    adapter = Recipe.find("mgnam", {}, Path()).create()
    model = adapter.fit(dataset.training(np.flatnonzero(~is_test), seed=0))
    assert roc_auc_score(dataset.y[is_test], model.score(dataset.X[is_test])) >= 0.85


SEX = {"groups": {"sex": "male"}}
IS_MALE = LOANS["sex"] == "male"


@pytest.mark.parametrize(
    ("columns", "settings", "message"),
    [
        ({}, {"features": ["income", "sex"]}, "The group column 'sex' is a feature"),
        ({"title": np.where(IS_MALE, "Mr", "Ms")}, {}, "'title' reveals who is 'female'"),
        ({"leave": np.where(IS_MALE, np.nan, ROW % 9)}, {}, "'leave' reveals"),
        ({"a": COIN, "b": IS_MALE.eq(COIN)}, {}, "'[ab]', '[ab]' together reveal"),
        ({"a": ROW % 500, "b": ROW % 500 + IS_MALE}, {}, "'[ab]', '[ab]' together reveal"),
    ],
    ids=["itself", "a title", "its gaps", "two flags", "a difference"],
)
def test_features_that_give_a_group_away_must_be_meant(load, columns, settings, message):
    table = LOANS[["income", "late_30", "sex", "y"]].assign(**columns).head(1_000)
    with pytest.raises(InputError, match=f": {message}.*`fairness.may_use`"):
        check_dataset(load(table, fairness=SEX, **settings), 0.25)
    check_dataset(load(table, fairness=SEX | {"may_use": ["SEX"]}, **settings), 0.25)


def test_a_feature_that_only_leans_towards_a_group_is_allowed(load):
    height = np.random.default_rng(1).normal(size=len(LOANS)) + 2 * IS_MALE
    assert check_dataset(load(LOANS.assign(height=height), **SOUND), 0.25) == []
