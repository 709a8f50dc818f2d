import csv
import io
from itertools import product

import pandas as pd
import pytest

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


def test_guarding_can_be_undone():
    texts = ["".join(own) for size in range(6) for own in product("'=-+@\t 1a", repeat=size)]
    assert [unguard(guard(text)) for text in texts] == texts
