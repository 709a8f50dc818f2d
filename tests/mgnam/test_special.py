import numpy as np
import pandas as pd
import pytest

from mgnam import InputError
from mgnam.schema.special import codes_by_feature, without_codes

X = pd.DataFrame({"late": [0, 98], "rate": [-9.0, 1.5], "owner": [True, False], "town": ["a", "b"]})


def test_a_list_applies_to_every_column_of_numbers():
    assert codes_by_feature(np.array([98, -9, 98]), X) == {"late": (-9, 98), "rate": (-9, 98)}
    assert codes_by_feature([], X) == codes_by_feature(None, X) == {}


def test_codes_by_feature_apply_to_that_feature_alone():
    assert codes_by_feature({"late": [98, 96], "rate": []}, X) == {"late": (96, 98)}


@pytest.mark.parametrize(
    ("stated", "message"),
    [
        (-9, "list of finite numbers"),
        (["n/a"], "list of finite numbers"),
        ({"late": [np.nan]}, "list of finite numbers"),
        ({"Late": [98]}, "Did you mean 'late'"),
        ({"town": [1]}, "does not hold numbers"),
    ],
)
def test_a_slip_is_named(stated, message):
    with pytest.raises(InputError, match=message):
        codes_by_feature(stated, X)


@pytest.mark.parametrize("dtype", ["float64", "float32", "Float32", "double[pyarrow]"])
def test_codes_leave_the_range_in_any_type(dtype):
    table = pd.DataFrame({"rate": [999.99, 2, None]}, dtype=dtype)
    assert without_codes(table, {"rate": (999.99,)})["rate"].max() == 2
    assert table["rate"].max() > 999
