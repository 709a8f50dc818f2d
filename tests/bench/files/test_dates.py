import pandas as pd
import pytest

from mgnam.errors import InputError
from mgnam_bench.files.dates import time_ranks, times

DAYS = ["2024-03-01", "2023-12-25", "2024-01-31"]


@pytest.mark.parametrize(
    ("cells", "order"),
    [
        ([20240301, 20231225, 20240131], None),
        (["20240301000000", "20231225235959", "20240131120000"], None),
        ([1032024, 25122023, 31012024], None),
        ([3012024, 12252023, 1312024], None),
        ([240301, 231225, 240131], "ymd"),
        ([10324, 251223, 310124], "dmy"),
        (["45352", "45285.75", "45322"], None),
        ([1709251200, 1703462400, 1706659200], None),
        ([1709251200000, 1703462400000, 1706659200000], None),
        (["2024-03-01T00:00:00+01:00", "2023-12-25 23:30-0500", "2024-01-31T23:59:59.5Z"], None),
        (["1 Mar 2024 12:30 AM +0900", "25 Dec 2023 23:00 UTC", "31 Jan 2024 00:00 GMT"], None),
    ],
    ids=str,
)
def test_a_date_keeps_its_own_day_and_its_place_in_time(cells, order):
    column = pd.Series(cells, name="when")
    assert times(column, ".", order).dt.strftime("%Y-%m-%d").tolist() == DAYS
    assert time_ranks(column, ".", order).tolist() == [2, 0, 1]


@pytest.mark.parametrize("cells", [[2023, 2024], [202403, 202312], [1, 2], [0.5, 45000]])
def test_other_numbers_stay_numbers(cells):
    assert times(pd.Series(cells), ".", None).tolist() == cells


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([20240301, 20240302, 99999999], "99999999.*in row 2"),
        ([20240301, 20240302, 20240231], "2024-02-31.*in row 2"),
        (["01/02/2024", "01/03/2024"], "`date_order`"),
    ],
)
def test_a_doubtful_date_is_refused(cells, message):
    with pytest.raises(InputError, match=message):
        times(pd.Series(cells, name="when"), ".", None)
