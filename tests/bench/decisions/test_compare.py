import shutil
from pathlib import Path

import pandas as pd
import pytest

from mgnam_bench import run_study
from mgnam_bench.report.build import write_report
from mgnam_bench.store.folder import ResultFolder

METHODS = {"clean": {}, "dirty": {"violations": 170}}


@pytest.fixture(scope="module")
def old(result_folder):
    """A folder as it is published: the scores and the lock."""
    folder = result_folder(methods=METHODS, repeats=3)
    write_report(folder, figures=False)
    for name in ("trials", "outcomes"):
        shutil.rmtree(folder / name)
    return folder


@pytest.fixture
def new(old, tmp_path):
    return shutil.copytree(old, tmp_path / "new")


def edit_scores(folder, rows, change):
    scores = pd.read_csv(folder / "scores.csv")
    chosen = scores.eval(rows)
    assert chosen.any()
    scores.loc[chosen, "value"] = change(scores.loc[chosen, "value"])
    scores.to_csv(folder / "scores.csv", index=False)


def edit_lock(folder, change):
    lock = ResultFolder(folder).read_lock()
    change(lock)
    ResultFolder(folder).write_lock(lock)


@pytest.mark.slow
def test_a_rerun_passes_and_a_worsened_model_fails(cli, tmp_path, without_workers):
    for out, trees in (("old", 40), ("rerun", 40), ("worse", 1)):
        (study := tmp_path / "study.toml").write_text(
            "repeats = 2\nexplain = false\nfigures = false\ndatasets.demo = {}\n"
            f'methods = [{{ use = "xgboost-pairwise", params.n_estimators = {trees} }}]'
        )
        with without_workers():
            run_study(study, tmp_path / out, jobs=1)
    assert (
        cli("compare", tmp_path / "old", tmp_path / "rerun", "--max-slowdown", "inf").returncode
        == 0
    )
    worse = cli("compare", tmp_path / "old", tmp_path / "worse")
    assert worse.returncode == 1
    assert "On demo, xgboost-pairwise: AUC fell" in worse.stdout
    assert "changed its params" in worse.stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rows", "change", "regression"),
    [
        ("metric == 'auc'", lambda v: v - 0.006, "AUC fell by 0.0060"),
        ("metric == 'auc'", lambda v: v - 0.004, None),
        ("metric == 'auc' and repeat == 1", lambda v: None, "AUC is undefined"),
        ("metric == 'air'", lambda v: v - 0.03, "AIR for sex=female worsened"),
        ("metric == 'air'", lambda v: 1.05, None),
        ("metric == 'air'", lambda v: 3, "AIR for sex=female worsened"),
        ("metric == 'air'", lambda v: None, "no longer defined"),
        ("metric == 'fpr_ratio'", lambda v: 2 * v, "FPR ratio for sex=female worsened"),
        ("metric == 'fit_seconds'", lambda v: 2 * v, "fit time rose from 1.50 s to 3.00 s"),
        ("metric == 'predict_seconds'", lambda v: 50 * v, None),
        ("metric == 'weak_violations' and repeat == 2", lambda v: 1, "new weak violations"),
        ("metric == 'strong_violations' and value > 0", lambda v: v + 1, "from 510 to 513"),
        ("metric == 'strong_violations'", lambda v: v // 2, None),
        ("metric == 'individual_rows_affected'", lambda v: 0.001, "0.100% of test rows"),
        ("metric == 'strong_violations'", lambda v: None, "no longer checked"),
    ],
)
def test_what_counts_as_a_regression(cli, old, new, rows, change, regression):
    edit_scores(new, rows, change)
    result = cli("compare", old, new)
    assert result.returncode == bool(regression)
    assert (regression or "## Passed") in result.stdout


def test_an_option_replaces_a_tolerance(cli, old, new):
    edit_scores(new, "metric == 'auc'", lambda value: value - 0.02)
    assert cli("compare", old, new, "--max-accuracy-drop", 0.03).returncode == 0
    assert cli("compare", old, new, "--max-accuracy-drop", "nan").returncode == 2


@pytest.mark.parametrize("status", ["failed", "missing", "skipped"])
def test_a_trial_without_a_result_fails(cli, old, new, status):
    edit_lock(new, lambda lock: setattr(lock.trials[1], "status", status))
    result = cli("compare", old, new)
    assert result.returncode == 1
    assert f"no result on 1 of 3 splits (repeat 1 {status})" in result.stdout


def test_a_vanished_method_fails_and_an_added_one_does_not(cli, old, result_folder):
    fewer = result_folder(methods={"clean": {}}, repeats=3)
    assert "dirty: no result on 3 of 3 splits" in cli("compare", old, fewer).stdout
    added = cli("compare", fewer, old)
    assert added.returncode == 0
    assert "dirty on loans: 3 of its splits have no old result" in added.stdout


def test_a_dataset_that_was_skipped_fails(cli, old, result_folder):
    skipped = result_folder(datasets=(), skipped_datasets={"loans": "fetch it"})
    write_report(skipped, figures=False)
    (skipped / "trials").mkdir()
    result = cli("compare", old, skipped)
    assert result.returncode == 1
    assert "vanished: fetch it" in result.stdout


@pytest.mark.parametrize(
    ("part", "message"),
    [(lambda d: d, "data of 'loans' differ"), (lambda d: d.splits[1], "splits of 'loans' differ")],
)
def test_other_data_or_splits_are_refused(cli, old, new, part, message):
    edit_lock(new, lambda lock: setattr(part(lock.datasets["loans"]), "fingerprint", "other"))
    result = cli("compare", old, new)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


def test_other_groups_are_refused(cli, old, new):
    edit_scores(new, "metric == 'group_rows'", lambda value: value + 1)
    assert "other rows belong to 'sex=female'" in cli("compare", old, new).stderr


def test_changed_versions_are_named(cli, old, new):
    edit_lock(new, lambda lock: lock.libraries.update(numpy="9.9"))
    was = ResultFolder(old).read_lock().libraries["numpy"]
    assert f"changed: numpy {was} to 9.9" in cli("compare", old, new).stdout


@pytest.mark.parametrize("split_kind", ["random", "time"])
def test_a_regression_is_judged_by_r2_and_names_stay_text(cli, result_folder, split_kind):
    plan = {"task": "regression", "split_kind": split_kind, "repeats": 2}
    old, new = (result_folder(methods={"a|<b>": {"noise": n}}, **plan) for n in (0, 1))
    result = cli("compare", old, new)
    assert result.returncode == 1
    assert r"a\|&lt;b&gt;: R2 fell" in result.stdout


@pytest.mark.slow
def test_the_published_study_passes_against_its_first_five_repeats(cli, tmp_path):
    published = Path(__file__).parents[3] / "results" / "published" / "paper"
    lock = ResultFolder(published).read_lock()
    lock.repeats, lock.trials = 5, [trial for trial in lock.trials if trial.repeat < 5]
    for record in lock.datasets.values():
        del record.splits[5:]
    ResultFolder(tmp_path).write_lock(lock)
    for name in ("scores.csv", "certificates.csv"):
        pd.read_csv(published / name).query("repeat < 5").to_csv(tmp_path / name, index=False)
    assert cli("compare", published, tmp_path, "--max-slowdown", "inf").returncode == 0
    edit_scores(tmp_path, "metric == 'auc' and dataset == 'heart'", lambda value: value - 0.01)
    assert "AUC fell by 0.0100" in cli("compare", published, tmp_path).stdout


def test_only_the_repeats_that_both_planned_are_compared(cli, old, result_folder):
    result = cli("compare", old, result_folder(methods=METHODS, repeats=2))
    assert result.returncode == 0
    assert "the 2 repeats that both planned" in result.stdout
