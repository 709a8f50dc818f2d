from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mgnam import InputError
from mgnam_adapters.registry import Recipe
from mgnam_bench import run_study
from mgnam_bench.run.plan import plan_study
from mgnam_bench.statistics.stress import stress_gains
from mgnam_bench.study.file import load_study

pytestmark = pytest.mark.usefixtures("in_process")


@pytest.fixture
def write(tmp_path, monkeypatch):
    """A study of 3,000 rows, in which the target rises with each of twelve features."""
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(3000, 12)).round(3)).add_prefix("x")
    X.assign(y=X.sum(axis=1) / 5 + random.logistic(size=3000) > 0).to_csv("t.csv", index=False)

    def write(keys, dataset_keys=""):
        Path("s.toml").write_text(
            f"explain = false\n{keys}\n[datasets.t]\npath = 't.csv'\ntarget = 'y'\n"
            f"constraints.increasing = {list(X)}\n{dataset_keys}"
        )
        return "s.toml"

    return write


@pytest.mark.slow
@pytest.mark.parametrize(("cap", "rows", "repeats"), [("", 3000, 3), ("max_rows = 900", 900, 5)])
def test_repeats_follow_the_rows_that_are_kept(write, cap, rows, repeats):
    lock = plan_study(load_study(write(f"methods = ['logistic']\nrepeats = 'auto'\n{cap}"))).lock
    assert (lock.datasets["t"].rows, len(lock.trials)) == (rows, repeats)
    assert any("900 of the 3,000 rows" in note for note in lock.datasets["t"].notes) == bool(cap)


@pytest.mark.slow
def test_constraints_are_seen_to_buy_most_where_rows_are_few(write):
    methods = ["logistic", "logistic-pairwise"]
    results = run_study(write(f"methods = {methods}\nstress = {methods}\nrepeats = 4"), "out")
    gains = {t: g["logistic-pairwise"].mean for t, g in stress_gains(results).gains.items()}
    assert list(gains) == ["on_sixteenth_of_rows", "on_quarter_of_rows", "all_rows", "beyond_range"]
    assert gains["on_sixteenth_of_rows"] > 0.005 > abs(gains["all_rows"])
    assert "What constraints buy" in Path("out/report.html").read_text(encoding="utf-8")


def test_only_a_listed_method_can_be_stressed(write):
    with pytest.raises(InputError, match="Did you mean 'logistic'"):
        load_study(write("methods = ['logistic']\nstress = ['logistc']"))


@pytest.mark.slow
def test_a_twin_is_copied_only_without_pairs_and_would_have_scored_the_same(write):
    methods = ", ".join(
        f"{{ use = 'lightgbm-{kind}', params.n_estimators = 5 }}"
        for kind in ("monotone", "pairwise")
    )
    keys = f"methods = [{methods}]\nrepeats = 1\nfigures = false\nmax_rows = 400"
    assert not plan_study(load_study(write(keys, "constraints.weak = [['x0', 'x1']]"))).twins
    both = run_study(write(keys), "both")
    alone = run_study("s.toml", "alone", methods=["lightgbm-pairwise"])
    times = both.scores.query("metric == 'fit_seconds'")["value"]
    assert (len(times), times.nunique()) == (2, 1)
    found, fitted = (r.values("t", "lightgbm-pairwise", "log_loss") for r in (both, alone))
    assert found == fitted


@pytest.mark.slow
def test_a_tuned_method_takes_its_blends_search_and_would_have_chosen_the_same(write):
    methods = ", ".join(
        f"{{ name = '{regime}', use = 'lightgbm', regime = '{regime}', params.n_estimators = 2 }}"
        for regime in ("tuned", "blended")
    )
    keys = "repeats = 1\nfigures = false\nmax_rows = 400\ntuning.trials = 30"
    study = write(f"methods = [{methods}]\n{keys}")
    both, alone = run_study(study, "both"), run_study(study, "alone", methods=["tuned"])
    records = {record.method: record for record in both.records.values()}
    [searched] = alone.records.values()
    assert len(plan_study(load_study(study)).searches) == 1
    assert records["blended"].best_candidate == records["tuned"].tuned == searched.tuned
    assert not searched.tuned.items() <= Recipe("lightgbm").create().params.items()
