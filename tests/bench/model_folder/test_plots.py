from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mgnam_bench import load_model
from mgnam_bench.model_folder.plots import term_plots
from mgnam_bench.model_folder.terms import shapes_of
from mgnam_bench.report.figures.sheet import house_style


@pytest.mark.slow
def test_the_plots_name_no_rare_level_and_come_by_importance(cli, scratch):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"employer": ["Mill"] * 150 + ["Mine"] * 147 + ["J. Doe"] * 3})
    X["debt"] = random.normal(size=300).round(2)
    X["y"] = 3 * X["debt"] + X["employer"].str.len() + random.normal(size=300)
    X.to_csv("t.csv", index=False)
    Path("s.toml").write_text('[datasets.t]\npath = "t.csv"\ntarget = "y"\ntask = "regression"')
    assert cli("fit", "s.toml", "--method", "logistic", "--out", "m").returncode == 0
    with house_style():
        debt, employer = term_plots(load_model("m"))
    assert (debt.caption, employer.caption) == ("debt", "employer")
    assert b"Mill" in employer.svg
    assert b"(rare 1)" in employer.svg
    assert b"Doe" not in employer.svg


@pytest.mark.slow
def test_a_boosters_curves_run_the_way_that_its_proof_says(book):
    saved = load_model(book("lightgbm"))
    curves = shapes_of(saved.manifest, saved.model).query("feature2 == '' and label == ''")
    values = curves.groupby("feature")["value"]
    assert values.get_group("income").is_monotonic_decreasing
    for name in ("late", "slow", "rate %"):
        assert values.get_group(name).is_monotonic_increasing
    assert np.ptp(values.get_group("late")) > 0
