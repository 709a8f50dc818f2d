import csv
import io

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mgnam.csv_text import csv_text, guard, unguard

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "\r=1"]


def parsed(text):
    return list(csv.reader(io.StringIO(text, newline="")))


@pytest.mark.parametrize("dtype", ["str", "category", object])
def test_no_name_or_cell_is_a_formula(dtype):
    frame = pd.DataFrame({"=name": pd.Series(FORMULAS, dtype=dtype)})
    assert parsed(csv_text(frame)) == [[f"'{text}"] for text in ["=name", *FORMULAS]]


def test_a_carriage_return_cannot_start_a_row():
    assert parsed(csv_text(pd.DataFrame({"a": ["x\r=1"]}), header=False)) == [["x\r=1"]]


def test_numbers_and_missing_values_stay_as_they_are():
    frame = pd.DataFrame({"text": ["-5", None, "+1.5e3"], "number": [-0.1, 2, None]})
    assert csv_text(frame) == "text,number\n-5,-0.1\n,2\n+1.5e3,\n"


@pytest.mark.slow
@given(st.text("'=-+@\t 1a", max_size=5))
@settings(derandomize=True, deadline=None, database=None)
def test_guarding_can_be_undone(text):
    assert unguard(guard(text)) == text
