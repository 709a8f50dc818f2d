import numpy as np
import pandas as pd
import pytest

from mgnam.constraints import MAX_LINKED
from mgnam.errors import InputError
from mgnam_bench.files import limits
from mgnam_bench.study.spec import DatasetSpec

LOANS = """ID,Late,Zone,Region,Weight,Status
1,0,10,NA,1,good
2,98,20,EU,2,Bad
3,1,10.0,na,1,Good
4,2,20,,0.5,BAD
5,1,10,EU,1,Good
"""
BASE = {"target": "status", "positive": "bad"}


def test_settings_match_columns_and_labels_in_any_case(load):
    dataset = load(
        LOANS,
        **BASE,
        drop=["id"],
        weight="weight",
        categorical=["zone"],
        missing_values={"late": [98]},
        constraints={"increasing": ["late"]},
        fairness={"groups": {"region": "na"}},
    )
    assert list(dataset.X) == ["Late", "Zone"]
    np.testing.assert_array_equal(dataset.X["Late"], [0, np.nan, 1, 2, 1])
    assert dataset.X["Zone"].tolist() == ["10", "20", "10", "20", "10"]
    assert (dataset.y.tolist(), dataset.positive) == ([0, 1, 0, 1, 0], "Bad")
    assert dataset.weights.tolist() == [1, 2, 1, 0.5, 1]
    assert dataset.constraints.bounds == {"Late": (0, 2)}
    assert dataset.references == {"Region": "NA"}
    assert dataset.groups["Region"].fillna("?").tolist() == ["NA", "EU", "NA", "?", "EU"]


def test_a_group_column_is_a_feature_only_if_listed(load):
    fairness = {"groups": {"Zone": 10}}
    assert "Zone" not in load(LOANS, **BASE, fairness=fairness).X
    dataset = load(LOANS, **BASE, fairness=fairness, features=["Zone"])
    assert dataset.X["Zone"].tolist() == [10, 20, 10, 20, 10]
    assert dataset.references == {"Zone": "10"}


def test_what_is_left_out_is_reported(load):
    dataset = load(",x,note,y\n1,5,,0\n2,6,,NA\n3,7,,1\n")
    assert dataset.X.to_dict("list") == {"x": [5, 7]}
    unnamed, empty, unlabelled = dataset.warnings
    assert "'Unnamed: 0' has no name" in unnamed
    assert "'note' is empty" in empty
    assert "1 of 3 rows have no 'y'" in unlabelled


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"target": "state"}, "Did you mean 'Status'"),
        ({"target": None}, "`target` is missing"),
        ({"positive": None}, "Set `positive`"),
        ({"positive": "baad"}, "Did you mean 'Bad'"),
        ({"target": "Late", "positive": None}, 'has 4 values.*task = "regression"'),
        ({"missing_values": ["good"]}, "only one class"),
        ({"task": "regression"}, "no `positive`"),
        ({"drop": ["lates"]}, "`drop` names 'lates'"),
        ({"features": ["Status"]}, "lists the target"),
        ({"features": []}, "No column"),
        ({"weight": "Status"}, "cannot also be"),
        ({"weight": "Late", "missing_values": [98]}, "missing in row 3"),
        ({"fairness": {"groups": {"Region": "Asia"}}}, "It holds 'EU', 'NA'"),
        ({"constraints": {"increasing": ["Region"]}}, "holds categories"),
        ({"constraints": {"increasing": ["ID"]}, "drop": ["ID"]}, "listed in `drop`"),
        ({"constraints": {"strong": [["ID", "Late"], ["late", "id"]]}}, "cycle"),
        ({"split_by_group": "Region"}, "row 5"),
    ],
)
def test_a_wrong_setting_is_named(load, settings, message):
    with pytest.raises(InputError, match=message):
        load(LOANS, **BASE | settings)


def test_rows_are_split_one_way():
    with pytest.raises(ValueError, match="split one way"):
        DatasetSpec(split_by_group="a", split_by_time="b")


def test_a_split_by_group_numbers_the_groups(load):
    dataset = load("who,x,y\nann,1,0\nbob,2,1\nAnn,3,1\n", split_by_group="who")
    assert (dataset.split_kind, dataset.split_values.tolist()) == ("group", [0, 1, 0])
    assert list(dataset.X) == ["x"]


def dated(*dates):
    return pd.DataFrame({"when": dates, "x": 1, "y": [0, 1, 0, 1]})


@pytest.mark.parametrize(
    "dates",
    [
        ("2024-02-01", "2023-12-25", "2024-01-02", "2024-02-01 00:00"),
        ("01/02/2024", "25/12/2023", "2/1/2024", "1/2/2024"),
        ("2/1/2024 3:00 PM", "12/25/2023", "1/2/2024", "2/1/2024 15:00"),
        ("01.02.2024", "25.12.2023", "02.01.2024", "01.02.2024"),
        ("1 Feb 2024", "25-Dec-23", "January 2, 2024", "2024/02/01"),
        ("Feb-24", "Dec-23", "Jan-24", "Feb 2024"),
        ("02.2024", "12.2023", "01.2024", "2.2024"),
        ("Q2 2024", "2023-Q4", "2024Q1", "Q2 2024"),
        ("2024-01-01T23:00-05:00", "2023-01-01", "2024-01-02T01:00Z", "2024-01-02T04:00Z"),
        (45323, 9999, 45293, 45323),
    ],
    ids=lambda dates: str(dates[0]),
)
def test_dates_are_ordered_however_they_are_spelled(load, dates):
    dataset = load(dated(*dates), split_by_time="when")
    assert (dataset.split_kind, dataset.split_values.tolist()) == ("time", [2, 0, 1, 2])


def test_dates_that_read_two_ways_need_the_setting(load):
    table = dated("01/02/2024", "02/01/2024", "03/03/2024", "03/03/2024")
    with pytest.raises(InputError, match=r"'01/02/2024' in row 2.*`date_order`"):
        load(table, split_by_time="when")
    assert load(table, split_by_time="when", date_order="dmy").split_values.tolist() == [1, 0, 2, 2]
    assert load(table, split_by_time="when", date_order="mdy").split_values.tolist() == [0, 1, 2, 2]


@pytest.mark.parametrize("odd", ["soon", "today", "March 5", "12/25/2023", "31/02/2024"])
def test_a_cell_that_is_no_date_like_the_others_is_named(load, odd):
    with pytest.raises(InputError, match=f"'{odd}' in row 5"):
        load(dated("25/12/2023", "26/12/2023", "27/12/2023", odd), split_by_time="when")


@pytest.mark.parametrize("name", ["test.csv", "test.parquet"])
def test_a_fixed_test_file_may_be_saved_differently(load, tmp_path, name):
    (tmp_path / "test.csv").write_text("Y;KIND;X\n1;B;1.234,5\n0;c;0,25\n")
    frame = pd.DataFrame({"y": [1, 0], "kind": ["B", "c"], "x": [1234.5, 0.25]})
    frame.to_parquet(tmp_path / "test.parquet")
    dataset = load("x,kind,y\n1.234,a,0\n2,b,1\n", test_path=name)
    assert dataset.X.to_dict("list") == {"x": [1.234, 2, 1234.5, 0.25], "kind": list("abbc")}
    assert (dataset.split_kind, dataset.split_values.tolist()) == ("fixed", [0, 0, 1, 1])


def test_a_fault_in_the_test_file_names_that_file(load, tmp_path):
    (tmp_path / "test.csv").write_text("x,y\n1,0\noops,1\n")
    with pytest.raises(InputError, match=r"'oops' in row 3 of test\.csv"):
        load("x,y\n1,0\n2,1\n", test_path="test.csv")


def test_too_many_categories_are_refused(load):
    table = pd.DataFrame({"name": [f"n{i}" for i in range(limits.MAX_LEVELS + 2)]})
    with pytest.raises(InputError, match=r"'name'.*more categories than the limit.*`drop`"):
        load(table.assign(y=table.index % 2), keep=["name"])


@pytest.mark.slow
def test_the_longest_chain_fits_in_a_table(load):
    names = [f"x{i}" for i in range(MAX_LINKED)]
    table = pd.DataFrame(dict.fromkeys([*names, "y"], (0, 1)))
    assert len(load(table, constraints={"strong": [names]}).constraints.strong) == 1_999


POLICIES = """claims,years,weight,late,rate,age,branch,day
2,0.5,1,0,5%,24,a,3
0,1,2,98,-9,25,a,1
1,0.25,1,3,7%,61,b,2
0,1,1,1,8%,62,c,4
3,2,0.5,96,9%,-9,c,5
"""
COUNTS = {"target": "claims", "loss": "poisson", "exposure": "years", "drop": ["rate"]}


def test_a_method_sees_rates_weighted_by_exposure(load):
    dataset = load(POLICIES, **COUNTS, weight="weight")
    training = dataset.training(np.array([0, 2, 4]), seed=0)
    assert (training.task, training.loss) == ("regression", "poisson")
    assert (training.y.tolist(), training.weights.tolist()) == ([4, 4, 1.5], [0.5, 0.25, 1])
    assert dataset.y.tolist() == [2, 0, 1, 0, 3]
    assert "years" not in training.X


@pytest.mark.parametrize(
    ("old", "new", "settings", "message"),
    [
        ("\n1,", "\n-1,", {}, "'claims' must be zero or more for the poisson loss.* -1 in row 4"),
        ("", "", {"loss": "gamma"}, "must be above zero for the gamma loss, but is 0 in row 3"),
        ("0.25", "-0.25", {}, "exposure 'years' is negative in row 4"),
        ("0.25", "0", {}, "exposure 'years' is zero in row 4"),
        ("0.25", "", {}, "exposure 'years' is missing in row 4"),
        ("", "", {"task": "classification"}, "poisson `loss` is not for a classification"),
        ("", "", {"loss": None}, "`exposure` is for counts and amounts"),
        ("", "", {"weight": "years"}, "Remove `weight`"),
        ("", "", {"special_values": {"branch": [1]}}, "does not hold numbers"),
        ("", "", {"special_values": [98], "missing_values": ["98"]}, "98 in both"),
        ("", "", {"labels": {"lat": "Late"}}, "`labels` names 'lat'.*Did you mean 'late'"),
        ("", "", {"fairness": {"bands": {"branch": [1]}}}, "'branch' should hold numbers"),
    ],
)
def test_counts_codes_and_bands_that_cannot_be_used_are_named(load, old, new, settings, message):
    with pytest.raises(InputError, match=message):
        load(POLICIES.replace(old, new), **COUNTS | settings)


def test_special_values_stay_in_the_rows_and_out_of_the_bounds(load):
    dataset = load(
        POLICIES,
        **COUNTS | {"drop": []},
        special_values={"LATE": [98, 96], "rate": [-9], "day": [99]},
        constraints={"increasing": ["late", "rate"]},
        labels={"Late": "Late payments"},
    )
    assert dataset.X["late"].tolist() == [0, 98, 3, 1, 96]
    assert dataset.X["rate"].tolist() == [0.05, -9, 0.07, 0.08, 0.09]
    assert dataset.constraints.bounds == {"late": (0, 3), "rate": (0.05, 0.09)}
    assert dataset.training(slice(None), seed=0).special_values["late"] == (96, 98)
    assert {f.name: f.label for f in dataset.schema.features}["late"] == "Late payments"
    assert ["'day' holds none of its `special_values`" in w for w in dataset.warnings] == [True]


@pytest.mark.parametrize(
    ("groups", "reference"),
    [({}, "25-61"), ({"age": 62}, "62 or over"), ({"age": "Under 25"}, "under 25")],
)
def test_bands_cut_a_group_column(load, groups, reference):
    fairness = {"bands": {"age": [62, 25]}, "groups": groups}
    dataset = load(POLICIES, **COUNTS, special_values=[-9], fairness=fairness)
    bands = ["under 25", "25-61", "25-61", "62 or over", "?"]
    assert dataset.groups["age"].fillna("?").tolist() == bands
    assert dataset.references == {"age": reference}
    assert "age" not in dataset.X


def test_bands_of_fractions_do_not_claim_a_last_whole_number(load):
    table = POLICIES.replace(",61,", ",61.5,")
    dataset = load(table, **COUNTS, fairness={"bands": {"age": [25, 62]}})
    assert dataset.groups["age"][2] == "25 to under 62"


def test_inner_folds_get_the_splits_groups_or_times(load):
    rows = np.array([0, 1, 2])
    by_group = load(POLICIES, **COUNTS, split_by_group="branch").training(rows, seed=0)
    by_time = load(POLICIES, **COUNTS, split_by_time="day").training(rows, seed=0)
    assert (by_group.groups.tolist(), by_group.times) == ([0, 0, 1], None)
    assert (by_time.groups, by_time.times.tolist()) == (None, [2, 0, 1])


def test_no_direction_is_assumed(load):
    assert load(LOANS, **BASE).favorable is None
    assert load(LOANS, **BASE, fairness={"favorable": 0}).favorable == 0
