"""No ratio passes a gate by an assumed direction, or by a cutoff that decides nothing."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from mgnam_bench import load_results, run_study
from mgnam_bench.report.build import write_report
from mgnam_bench.store.folder import ResultFolder

ONE = {"methods": {"only": {}}, "repeats": 2}


def judgement(folder, dataset="loans"):
    [only] = json.loads((folder / "selection.json").read_text())[dataset]["methods"].values()
    return only


@pytest.mark.parametrize("stated", [False, None], ids=["unstated", "unrecorded"])
@pytest.mark.parametrize("gate", ["--min-air", "--min-four-fifths-ratio", "--max-fpr-ratio"])
def test_a_gate_waits_for_the_direction_and_then_for_the_cutoff(cli, result_folder, stated, gate):
    folder = result_folder(**ONE, stated=stated)
    assert cli("select", folder).returncode == 0
    assert judgement(folder)["lowest_air"] is None
    for told, wanted in [([], "--favorable"), (["--favorable", 0], "--approval-rate")]:
        refused = cli("select", folder, gate, 0.8, *told)
        assert (refused.returncode, wanted in refused.stderr) == (2, True)
    assert cli("select", folder, gate, 0.8, "--favorable", 0, "--threshold", 0.5).returncode == 1


def test_an_old_folder_keeps_its_ratios_until_it_is_told_otherwise(cli, result_folder):
    folder = result_folder(**ONE, stated=None)
    assumed = write_report(folder, figures=False).values("loans", "only", "air", "sex=female")
    assert max(assumed.values()) < 0.8
    told = "--min-air", 0.8, "--favorable", 1, "--threshold", 0.5
    assert cli("select", folder, *told).returncode == 0
    assert judgement(folder)["lowest_air"] > 1.5
    assert load_results(folder).values("loans", "only", "air", "sex=female") == assumed
    shutil.rmtree(folder / "trials")
    assert "holds no predictions" in cli("select", folder, *told).stderr


@pytest.mark.slow
def test_air_waits_in_the_report_until_it_is_told(cli, result_folder):
    folder = result_folder(**ONE, stated=False)
    metrics = set(write_report(folder).scores["metric"])
    assert {"auc", "smd", "cutoff"} <= metrics
    assert not metrics & {"air", "four_fifths_ratio", "marginal_effect", "approval_rate"}
    assert "AIR waits for" in (folder / "report.html").read_text()
    told = " ".join(cli("report", folder, "--favorable", 0).stdout.split())
    assert "base-rate cutoff (0.3), with a prediction of 0 as favorable; approval rate" in told
    assert "air" in set(load_results(folder).scores["metric"])
    assert "contradicts" in cli("select", folder, "--favorable", 1).stderr


def test_a_cutoff_that_flags_nobody_passes_no_gate(cli, result_folder):
    result = cli("select", result_folder(**ONE, threshold=0.9999), "--min-air", 0.8)
    assert result.returncode == 1
    assert "decides alike for almost everyone" in " ".join(result.stdout.split())


def test_compare_scores_an_unstated_cutoff_as_the_other_run_did(cli, result_folder):
    old = result_folder(**ONE, stated=None, threshold=0.1)
    new = result_folder(**ONE, stated=False, threshold="base-rate")
    result = cli("compare", old, new)
    assert result.returncode == 0, result.stdout
    assert "AIR on loans is not compared" in result.stdout


@pytest.mark.slow
@pytest.mark.parametrize("favorable", [0, 1])
def test_an_approval_rate_sets_each_models_cutoff(cli, tmp_path, without_workers, favorable):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"u": rng.normal(size=4000), "sex": rng.choice(["f", "m"], 4000)})
    table.assign(y=1 * (table.u + rng.logistic(size=4000) > 3)).to_csv(
        tmp_path / "t.csv", index=False
    )
    (study := tmp_path / "s.toml").write_text(
        "repeats = 1\nexplain = false\nfigures = false\nmethods = ['logistic']\n"
        "[datasets.t]\npath = 't.csv'\ntarget = 'y'\n"
        f"fairness = {{ favorable = {favorable}, approval_rate = 0.7, groups.sex = 'm' }}"
    )
    with without_workers():
        results = run_study(study, tmp_path / "r", jobs=1)
    tested = ResultFolder(results.path).read_predictions(results.lock.trials[0])["row"]
    risk = table.u * (-1 if favorable else 1)

    def approved(share):
        return pytest.approx((risk[tested] <= risk.drop(tested).quantile(share)).mean(), abs=0.002)

    assert results.values("t", "logistic", "approval_rate")[0] == approved(0.7)
    assert cli("select", results.path, "--min-air", 0.8, "--approval-rate", 0.4).returncode == 0
    assert judgement(results.path, "t")["approval_rate"] == approved(0.4)
