"""A column that has changed as a whole is refused, and our own output is no change."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mgnam import InputError
from mgnam_bench import fit_model

RANDOM = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {
        "income": RANDOM.lognormal(10, 0.6, 300).round(),
        "rate": RANDOM.uniform(-5, 20, 300).round(1),
        "=kind": RANDOM.choice(["-", "+a", "São", "'-b"], 300),
        "y": RANDOM.integers(0, 2, 300),
    }
)
SIGNED = ROWS.assign(income=ROWS["income"].map("${}".format), rate=ROWS["rate"].map("{}%".format))


def fitted(folder, rows, keys="", **saved_as):
    rows.to_csv(folder / "t.csv", index=False, **saved_as)
    (folder / "s.toml").write_text(f"[datasets.t]\npath = 't.csv'\ntarget = 'y'\n{keys}")
    return fit_model(folder / "s.toml", "logistic", folder / "m")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("changes")


@pytest.fixture(scope="module")
def model(folder):
    return fitted(folder, SIGNED)


@pytest.fixture
def score(cli, model, folder, tmp_path):
    def run(rows, *options):
        rows.to_csv(tmp_path / "new.csv", index=False)
        return cli("predict", folder / "m", tmp_path / "new.csv", *options)

    return run


@pytest.mark.parametrize(
    ("name", "cells", "message"),
    [
        ("rate", ROWS["rate"], "is written bare, and was with % in training"),
        ("income", ROWS["income"].map("€{}".format), "is written with €, and was with $"),
        ("income", ROWS["income"] * 100, "times what it was"),
        ("income", ROWS["income"] / 12, "is about 1/12 of what it was"),
        ("income", np.nan, "is missing in every row"),
        ("=kind", ROWS["y"].map({0: "A", 1: "B"}), "holds 'A', 'B' in 300 rows"),
    ],
)
def test_a_changed_column_is_refused_unless_it_is_meant(score, name, cells, message):
    refused = score(rows := SIGNED.assign(**{name: cells}))
    assert (refused.returncode, refused.stdout) == (2, "")
    assert message in refused.stderr
    assert f"--accept-change {name!r}" in refused.stderr
    assert score(rows, "--accept-change", name.upper()).returncode == 0


@pytest.mark.parametrize(
    "rows",
    [
        SIGNED.assign(income=ROWS["income"]),
        SIGNED.assign(income=ROWS["income"] * 2),
        SIGNED.assign(income=ROWS["income"].mask(ROWS.index == 0, 1e9)),
        SIGNED.assign(income=ROWS["income"] + 1e9),
        SIGNED[ROWS["income"] > ROWS["income"].quantile(0.9)],
        SIGNED.assign(**{"=kind": "new"}),
    ],
    ids=["lost sign", "drift", "outlier", "far off", "top tenth", "one new level"],
)
def test_rows_that_are_only_unusual_are_scored(score, rows):
    assert score(rows).returncode == 0


def test_a_frame_holds_percentages_as_fractions(model):
    fractions = ROWS.assign(rate=ROWS["rate"] / 100)
    assert model.predict(fractions) == pytest.approx(model.predict(SIGNED))
    row = dict(fractions.iloc[0]) | {"rate": 12}
    with pytest.raises(InputError, match=r"accept_changes\('rate'\)"):
        model.predict_one(row)
    with pytest.warns(UserWarning, match="over 10 times"):
        assert 0 <= model.accept_changes("rate").predict_one(row) <= 1
    with pytest.raises(InputError, match="Did you mean 'rate'"):
        model.accept_changes("rates")


def test_our_output_reads_back_however_the_training_table_was_saved(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    european = ROWS.assign(income=ROWS["income"] / 1000, rate=SIGNED["rate"].str.replace(".", ","))
    keys = "separator = ';'\ndecimal = ','\nencoding = 'cp1252'"
    model = fitted(tmp_path, european, keys, sep=";", decimal=",", encoding="cp1252")
    assert cli("predict", "m", "t.csv", "--out", "scored.csv").returncode == 0
    first = pd.read_csv("scored.csv")
    again = pd.read_csv(io.StringIO(cli("predict", "m", "scored.csv").stdout))
    pd.testing.assert_frame_equal(again[first.columns], first)
    assert model.predict(first) == pytest.approx(first["prediction"])
    assert "'-" in Path("scored.csv").read_text(encoding="utf-8")
