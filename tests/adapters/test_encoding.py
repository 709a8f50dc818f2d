import json

import numpy as np
import pandas as pd

from mgnam import Constraints
from mgnam_adapters import Encoder
from mgnam_adapters.shared.encoding import MAX_INDICATED_LEVELS

X = pd.DataFrame(
    {
        "age": [20, np.nan, 40, 90],
        "region": pd.Categorical(["NA", "EU", "NA", None], categories=["EU", "NA", "test only"]),
    }
)


def test_missing_values_get_indicators_and_only_seen_levels_get_columns():
    encoder = Encoder.fit(X)
    assert encoder.names == ["age", "age is missing", "region=NA", "region=EU", "region is missing"]
    assert encoder.transform(X)[[1, 3]].tolist() == [[40, 1, 0, 1, 0], [90, 0, 0, 0, 1]]
    assert encoder.signs(Constraints(decreasing=["age"])) == (-1, 0, 0, 0, 0)


def test_a_stored_encoder_reads_unseen_levels_and_reordered_columns():
    encoder = Encoder.from_dict(json.loads(json.dumps(Encoder.fit(X).to_dict())))
    new = pd.DataFrame({"region": ["Asia", "EU"], "age": [1, 2]})
    assert encoder.transform(new).tolist() == [[1, 0, 0, 0, 0], [2, 0, 0, 1, 0]]
    np.testing.assert_array_equal(encoder.codes(new), [[1, np.nan], [2, 1]])


def test_constant_and_empty_columns_standardize_to_zero():
    flat = pd.DataFrame({"constant": [0.1] * 7, "empty": np.nan})
    matrix = Encoder.fit(flat, standardize=True).transform(flat)
    np.testing.assert_allclose(matrix, [[0, 0, 1]] * 7, atol=1e-15)


def test_only_the_commonest_levels_get_indicators():
    levels = [*map(str, range(500)), "common", "common"]
    encoder = Encoder.fit(pd.DataFrame({"zip": levels}))
    assert len(encoder.names) == MAX_INDICATED_LEVELS
    assert encoder.names[0] == "zip=common"
