"""A cell means the same to every reader."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from mgnam import InputError, NAMRegressor, load
from mgnam.schema.columns import ColumnSchema
from mgnam.schema.features import Feature
from mgnam.schema.levels import MISSING, UNSEEN, Levels
from mgnam.schema.numbers import as_cells, to_float64
from mgnam.schema.reading import read_column
from mgnam_adapters.shared.encoding import Encoder

NAMES = ("007", "1.50", "Self employed", "TRUE", "São Paulo")
CELLS = {
    "007": ["007", "7", "7.00", 7, 7.0, np.float32(7), Decimal("7.00")],
    "1.50": ["1.5", 1.5, Decimal("1.500")],
    "Self employed": [" self  EMPLOYED", "Self\xa0employed"],
    "TRUE": ["true", True, np.True_, 1, "1"],
    "São Paulo": ["sa\u0303o paulo"],
    None: ["other", "7a", 8, False, "", " ", None, np.nan],
}


@pytest.mark.parametrize(("level", "cell"), [(k, c) for k, cells in CELLS.items() for c in cells])
def test_every_reader_finds_the_same_level(level, cell):
    column = pd.Series([cell], name="x")
    found = [
        read_column(column, Feature("x", 0, 0, 0, True, NAMES))[0],
        ColumnSchema(name="x", levels=NAMES).read(as_cells(column)).cat.codes[0],
        Encoder(("x",), {}, {"x": list(NAMES)}, ()).codes(column.to_frame())[0, 0],
    ]
    assert [NAMES[int(at)] if 0 <= at < len(NAMES) else None for at in found] == [level] * 3


def test_training_merges_spellings_and_remembers_them():
    cells = pd.Series(["West", "West", "west ", "3.00", "n/a", "N/A", None], name="x")
    levels = Levels.learn(cells, missing=["n/a"])
    assert levels.names == ("3", "West")
    assert levels.spellings == {"west ": "West", "3.00": "3", "n/a": None, "N/A": None}
    assert levels.positions(cells).tolist() == [1, 1, 1, 0, MISSING, MISSING, MISSING]
    assert {"west ": 1, "WEST": 1, "3.00": 0, "3.0": 0}.items() <= levels.texts.items()


def test_levels_that_an_earlier_release_kept_apart_stay_apart():
    levels = Levels("x", ["West", "west", "3", "3.0", ""])
    cells = ["West", "west", "3", "3.0", "", "WEST"]
    assert list(map(levels.position, cells)) == [0, 1, 2, 3, 4, UNSEEN]


def test_an_estimator_keeps_its_spellings_in_its_file(tmp_path):
    X = pd.DataFrame({"x": ["West", "west", "West", "East"] * 5})
    NAMRegressor().fit(X, [1, 1, 1, 0] * 5).save(tmp_path / "model")
    (feature,) = load(tmp_path / "model").model_.features
    assert (feature.levels, feature.known.spellings) == (("East", "West"), {"west": "West"})


def test_float32_returns_to_its_decimals_in_order():
    cents = np.arange(13_000_000, 13_107_200) / 100
    assert np.array_equal(to_float64(cents.astype(np.float32)), cents)
    for start in (1e-30, 0.1, 2**24 - 50, 1e30):
        neighbours = (np.float32(start).view(np.int32) + np.arange(999, dtype=np.int32)).view("f4")
        restored = to_float64(neighbours)
        assert (np.diff(restored) > 0).all()
        assert np.array_equal(restored.astype(np.float32), neighbours)


def test_only_a_model_of_an_earlier_release_reads_float32_as_it_is_stored():
    column = pd.Series([0.7], dtype="float32")
    assert read_column(column, Feature("x", 0, 0, 1, False))[0] == float(np.float32(0.7))
    assert read_column(column, Feature("x", 0, 0, 1, False, restores_decimals=True))[0] == 0.7


def test_an_estimator_reads_numbers_from_text_but_takes_no_new_unit():
    feature = Feature("x", 0, 0, 1, False)
    read = read_column(pd.Series([" 1.5", "N/A", "(2)", "true", None]), feature)
    np.testing.assert_array_equal(read, [1.5, np.nan, -2, 1, np.nan])
    for cell, message in [("24%", "with %"), ("1,234", "comma"), ("many", "must hold numbers")]:
        with pytest.raises(InputError, match=message):
            read_column(pd.Series([cell]), feature)
