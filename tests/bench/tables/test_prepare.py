import numpy as np
import pandas as pd
import pytest

from mgnam.errors import InputError
from mgnam_bench.tables import limits
from mgnam_bench.tables.spec import DatasetSpec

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
        load(table.assign(y=table.index % 2))


def test_a_chain_of_48_passes_and_one_past_the_limit_does_not(load):
    names = [f"x{i}" for i in range(limits.MAX_GROUP_SIZE + 1)]
    table = pd.DataFrame(dict.fromkeys([*names, "y"], (0, 1)))
    assert len(load(table, constraints={"strong": [names[:48]]}).constraints.strong) == 47
    with pytest.raises(InputError, match="more features than the limit of 100"):
        load(table, constraints={"strong": [names]})
