import math
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from mgnam.errors import InputError
from mgnam_adapters.claims import Enforcement
from mgnam_bench import Results, disparities, load_results
from mgnam_bench.report.build import write_report
from mgnam_bench.statistics.standings import against_best, standings
from mgnam_bench.store.folder import ResultFolder


def by_method(path):
    return {standing.method: standing for standing in standings(load_results(path), "loans")}


@pytest.mark.parametrize(("threshold", "cutoff"), [(0.4, 0.4), ("base-rate", 0.3)])
def test_scores_are_those_of_the_stored_predictions(result_folder, threshold, cutoff):
    results = load_results(result_folder(repeats=1, weighted=True, threshold=threshold))
    folder = ResultFolder(results.path)
    stored = folder.read_predictions(results.lock.trials[1])
    test = folder.read_outcomes(results.lock.datasets["loans"]).iloc[stored.row]
    scores = results.scores.query("method == 'twin'").set_index("metric").value

    assert scores.auc == pytest.approx(
        roc_auc_score(test.y, stored.score, sample_weight=test.weight)
    )
    expected = disparities(
        test.y, expit(stored.score), test["group:sex"], "male", cutoff, 0, weights=test.weight
    ).loc["female", ["air", "air_low", "fpr_ratio", "fnr_ratio", "marginal_effect", "smd"]]
    assert scores[expected.index].tolist() == pytest.approx(expected.tolist())
    assert scores.filter(like="strong").to_dict() == {
        "strong_checks": 1000,
        "strong_violations": 170,
        "strong_worst_gap": 0.25,
        "strong_rows_affected": 0.085,
    }
    assert results.scores.group.dropna().unique().tolist() == ["sex=female"]


def test_no_checks_is_not_a_pass(result_folder):
    path = result_folder(repeats=1, pair=())
    assert load_results(path).scores.query("metric.str.startswith('weak')").metric.unique() == [
        "weak_checks"
    ]
    assert not by_method(path)["sharp"].violations["weak"].checked


@pytest.mark.parametrize("groups", [(), ("=a,b", "None", '"x"\r\n', "女")])
def test_the_file_reads_back_as_the_same_frame(result_folder, groups):
    names = ["NA", "007", "=1+1", "'=1", "-x", " 模型 "]
    path = result_folder(
        methods={name: {} for name in names}, datasets=("null",), groups=groups, repeats=1
    )
    written = write_report(path, figures=False).scores
    shutil.rmtree(path / "trials")
    pd.testing.assert_frame_equal(load_results(path).scores, written, check_exact=True)
    assert written.method.unique().tolist() == names
    assert "'=1+1" in (path / "scores.csv").read_text(encoding="utf-8")


def test_scores_equal_what_pandas_reads_by_default(result_folder):
    results = write_report(result_folder(repeats=1), figures=False)
    pd.testing.assert_frame_equal(results.scores, pd.read_csv(results.path / "scores.csv"))


def test_damaged_and_vanished_trials_are_missing(result_folder):
    path = result_folder(repeats=3)
    write_report(path, figures=False)
    shutil.rmtree(path / "trials" / "trial0")
    (path / "trials" / "trial1" / "predictions.parquet").write_bytes(b"PAR")
    results = load_results(path)
    assert results.failures[["method", "repeat", "status"]].to_numpy().tolist() == [
        ["sharp", 0, "missing"],
        ["sharp", 1, "missing"],
    ]
    assert list(results.values("loans", "sharp", "auc")) == [2]


def test_a_trial_that_finished_after_the_lock_and_the_scores_were_written_counts(result_folder):
    path = result_folder(repeats=2)
    (path / "trials" / "trial0").rename(path / "aside")
    ResultFolder(path).write_lock(write_report(path, figures=False).lock)
    (path / "aside").rename(path / "trials" / "trial0")
    results = load_results(path)
    assert results.failures.empty
    assert sorted(results.values("loans", "sharp", "auc")) == [0, 1]


def test_skips_are_not_failures(result_folder):
    status = {0: "skipped", 1: "failed", 2: "missing"}
    results = load_results(result_folder(methods={"a": {"status": status}}, repeats=3))
    assert results.failures.status.tolist() == ["failed", "missing"]
    assert results.skips.reason.tolist() == ["no library"]
    assert results.scores.empty


@pytest.mark.slow
@pytest.mark.parametrize(
    "damage",
    [
        lambda text: "",
        lambda text: text.replace("value", "amount"),
        lambda text: text + "loans,sharp,x,auc,,1\n",
        lambda text: text.replace(",auc,,", ",auc\n", 1),
        lambda text: text.replace("sharp", "\0" * 9, 2).replace("\n", "\0", 2),
        lambda text: text + text.splitlines()[-1],
    ],
)
def test_a_damaged_scores_file_is_named_and_the_report_repairs_it(result_folder, damage):
    path = result_folder(repeats=1)
    good = write_report(path, figures=False).scores
    (path / "scores.csv").write_text(damage((path / "scores.csv").read_text()))
    with pytest.raises(InputError, match=r"scores\.csv.*mgnam report"):
        load_results(path)
    pd.testing.assert_frame_equal(write_report(path, figures=False).scores, good)


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("split_kind", ["random", "time"])
def test_a_close_method_ties_and_a_poor_one_is_worse(result_folder, task, split_kind):
    found = by_method(result_folder(task=task, split_kind=split_kind))
    assert {found["sharp"].verdict, found["twin"].verdict} == {"best", "cannot tell"}
    assert found["blunt"].verdict == "worse"


@pytest.mark.slow
def test_the_best_of_many_equal_methods_is_seldom_said_to_beat_one(result_folder):
    """Repeats are as correlated as the correction assumes, and the best is picked afterwards."""
    lock = load_results(result_folder(methods={name: {} for name in "abcdef"}, rows=40)).lock
    trials = pd.DataFrame([trial.model_dump() for trial in lock.trials]).assign(
        metric="auc", group=""
    )
    rng, alarms = np.random.default_rng(0), []
    for _ in range(300):
        noise = 0.5 * rng.normal(size=(6, 1)) + np.sqrt(0.75) * rng.normal(size=(6, 5))
        results = Results(Path(), lock, trials.assign(value=0.8 + 0.01 * noise.ravel()))
        alarms.append("worse" in {c.rank for c in against_best(results, "loans", "auc").values()})
    assert 0 < np.mean(alarms) <= 0.05


def test_one_repeat_has_an_interval_only_on_a_fixed_test_set(result_folder):
    assert by_method(result_folder(repeats=1))["blunt"].verdict == "untested"
    assert by_method(result_folder(repeats=1, split_kind="fixed"))["blunt"].verdict == "worse"


def test_a_fixed_test_set_without_predictions_has_no_interval(result_folder):
    path = write_report(result_folder(split_kind="fixed"), figures=False).path
    shutil.rmtree(path / "trials")
    assert math.isnan(by_method(path)["blunt"].estimates["auc"].low)


def test_a_method_with_missing_repeats_is_never_the_best(result_folder):
    found = by_method(
        result_folder(methods={"good": {"status": {0: "failed"}}, "poor": {"noise": 5}})
    )
    assert (found["poor"].verdict, found["good"].verdict) == ("best", "better")
    assert found["good"].comparison.difference.splits == found["good"].splits == 4


def test_the_rows_probe_alone_can_break_a_promise(result_folder):
    method = {"claim": Enforcement.CONSTRUCTION, "rows_affected": 0.01}
    found = by_method(result_folder(methods={"a": method}, repeats=1))["a"].violations
    assert found["strong"].breaks_promise
    assert not found["weak"].found


@pytest.mark.slow
@pytest.mark.parametrize("groups_last", [False, True], ids=["today's order", "the first order"])
def test_without_trials_a_file_cut_anywhere_is_refused(result_folder, groups_last):
    path = result_folder(methods={"a": {}, "b": {}}, repeats=1, groups=("g", "x", "y", "z"))
    scores = write_report(path, figures=False).scores
    shutil.rmtree(path / "trials")
    if groups_last:
        scores = scores.assign(last=scores.group.notna()).sort_values(["method", "last"])
    text = scores.iloc[:, :6].to_csv(index=False)
    ends = [at + 1 for at, char in enumerate(text[:-1]) if char == "\n"]
    rows_each = len(scores) // 2
    # Between trials, between groups, before the last row, and inside a number.
    for end in (*ends[:: rows_each // 6], ends[rows_each], *ends[-24:], len(text) - 2):
        (path / "scores.csv").write_text(text[:end])
        with pytest.raises(InputError, match=r"scores\.csv was cut short"):
            load_results(path)
    (path / "scores.csv").write_text(text)
    assert len(load_results(path).scores) == len(scores)
