import pandas as pd
import polars as pl
import pytest

from mgnam import InputError
from mgnam.schema.frames import aligned, as_pandas


def column(index):
    return pd.Series(range(len(index)), index=list(index))


@pytest.mark.parametrize(
    ("first", "second"), [([0, 1, 2], [2, 0, 1]), ("abc", "cab"), ([5, 7, 9], [7, 9, 11])]
)
def test_indexes_that_contradict_the_positions_are_refused(first, second):
    with pytest.raises(InputError, match=r"y.loc\[X.index\]"):
        aligned(X=column(first), weights=None, y=column(second))


@pytest.mark.parametrize(
    ("first", "second"), [([9, 2, 0], [0, 1, 2]), ("abc", [0, 1, 2]), ([4, 4, 1], [4, 4, 1])]
)
def test_indexes_that_say_nothing_else_are_paired_by_position(first, second):
    assert aligned(X=column(first), y=column(second))[1].index.tolist() == second


def test_polars_tables_become_pandas_ones():
    rank = pl.Series(["low", "high"], dtype=pl.Enum(["low", "high"]))
    frame = as_pandas(pl.LazyFrame({"n": [1, None], "rank": rank}))
    assert frame["n"].isna().tolist() == [False, True]
    assert frame["rank"].max() == "high"
