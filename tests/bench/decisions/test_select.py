import json
import shutil

import numpy as np
import pandas as pd
import pytest

from mgnam_adapters.claims import Enforcement
from mgnam_bench import run_study
from mgnam_bench.report.build import write_report
from mgnam_bench.store.folder import ResultFolder

BUILT = {"claim": Enforcement.CONSTRUCTION}


@pytest.fixture
def select(cli):
    def run(folder, *options, dataset="loans"):
        result = cli("select", folder, *options)
        stored = json.loads((folder / "selection.json").read_text())
        assert result.returncode == any(s["recommended"] is None for s in stored.values())
        return stored[dataset] | {"printed": " ".join(result.stdout.split())}

    return run


@pytest.fixture
def published(result_folder):
    """A folder of scores and lock alone. A method may state `scores`, by metric and then repeat."""

    def build(methods, repeats=3, **plan):
        folder = result_folder(methods=methods, repeats=repeats, **plan)
        scores = write_report(folder, figures=False).scores
        shutil.rmtree(folder / "trials")
        lock = ResultFolder(folder).read_lock()
        for name, method in methods.items():
            lock.methods[name].transparency = method.get("transparency", "opaque")
            for metric, values in method.get("scores", {}).items():
                rows = (scores["method"] == name) & (scores["metric"] == metric)
                scores.loc[rows, "value"] = np.array(values, dtype=float)
            for metric, value in method.get("measured", {}).items():
                row = pd.DataFrame(
                    [["loans", name, 0, metric, None, value]], columns=scores.columns
                )
                scores = pd.concat([row, scores], ignore_index=True)
        scores.to_csv(folder / "scores.csv", index=False)
        ResultFolder(folder).write_lock(lock)
        return folder

    return build


def why(selection, method):
    return " ".join(selection["methods"][method]["reasons"])


def test_guarantee_comes_before_transparency_and_both_before_a_small_loss(select, published):
    folder = published(
        {
            "best": {"scores": {"auc": 0.803}, "transparency": "linear"},
            "opaque": BUILT | {"scores": {"auc": 0.802}},
            "additive": BUILT | {"scores": {"auc": 0.8}, "transparency": "additive"},
            "linear": BUILT | {"scores": {"auc": 0.79}, "transparency": "linear"},
            "broken": {"scores": {"auc": 0.9}, "violations": 17},
        }
    )
    selection = select(folder)
    assert selection["recommended"] == "additive"
    assert "weaker guarantee" in why(selection, "best")
    assert "less transparent" in why(selection, "opaque")
    assert "loses 0.0130 AUC to best" in why(selection, "linear")
    assert "strong in 51 of 3,000 checks" in why(selection, "broken")
    assert "loses 0.1000 AUC to broken" in selection["printed"]
    assert "too few" not in selection["printed"]
    assert select(folder, "--margin", 0.02)["recommended"] == "linear"
    assert select(folder, "--allow-violations")["recommended"] == "broken"


def test_measured_transparency_outranks_the_label(select, published):
    def method(auc, label, turns, share):
        measured = {"turns": turns, "interaction_share": share}
        return {"scores": {"auc": auc}, "transparency": label, "measured": measured}

    methods = {
        "wiggly": method(0.803, "additive", 40, 0),
        "tangled": method(0.802, "linear", 2, 0.3),
        "unmeasured": {"scores": {"auc": 0.802}, "transparency": "linear"},
        "plain": method(0.801, "opaque", 3, 0.01),
        "as plain": method(0.8, "linear", 2, 0),
    }
    selection = select(published(methods))
    assert selection["recommended"] == "plain"
    assert "than plain: turns 40 against 3" in why(selection, "wiggly")
    assert "interaction_share 0.3 against 0.01" in why(selection, "tangled")
    assert "could not be measured" in why(selection, "unmeasured")
    assert "not clearly more transparent" in why(selection, "as plain")


def test_a_loss_that_is_not_shown_keeps_a_method_eligible_with_a_caveat(select, published):
    noisy = BUILT | {"scores": {"auc": [0.76, 0.81, 0.8]}}
    selection = select(published({"best": {"scores": {"auc": 0.8}}, "noisy": noisy}))
    assert selection["recommended"] == "noisy"
    assert "repeats are too few" in selection["printed"]


def test_with_one_repeat_the_mean_decides(select, published):
    selection = select(published({"best": {}, "blunt": BUILT | {"noise": 3}}, repeats=1))
    assert selection["recommended"] == "best"
    assert "one repeat is too few" in selection["printed"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "options", "reason"),
    [
        ({"rows_affected": 0.01}, [], "strong in 1.00% of test rows"),
        ({"scores": {"strong_checks": [9, 0, 9]}}, [], "not checked for strong"),
        ({"scores": {"strong_violations": [0, None, 0]}}, [], "not checked for strong"),
        ({"status": {1: "failed"}}, [], "only 2 of 3 splits (failed: it ran out of memory)"),
        ({"scores": {"auc": [0.9, None, 0.9]}}, [], "only 2 of 3 splits"),
        ({"claim": Enforcement.PENALTY}, ["--guarantee", "proved"], "guarantee 'approximate'"),
        (
            {"scores": {"air": 1, "approval_rate": 0.001}},
            ["--min-air", 0.8],
            "decides alike for almost everyone",
        ),
        (
            BUILT | {"violations": 1},
            ["--guarantee", "proved", "--allow-violations"],
            "guarantee 'approximate'",
        ),
        ({"scores": {"air": 0.79}}, ["--min-air", 0.8], "AIR 0.790 for sex=female, below 0.8"),
        ({"scores": {"air": [1, None, 1]}}, ["--min-air", 0.8], "no AIR for sex=female"),
        ({"scores": {"air": 1, "group_rows": 9}}, ["--min-air", 0.8], "no AIR to judge"),
        ({"scores": {"fpr_ratio": 1.3}}, ["--max-fpr-ratio", 1.25], "above 1.25"),
        (
            {"scores": {"predict_seconds": [0, None, 0]}},
            ["--max-microseconds-per-row", 30],
            "not timed on every split",
        ),
        ({}, ["--max-microseconds-per-row", 30], "33.3 microseconds"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_gate_is_failed_with_its_reason(select, published, method, options, reason):
    selection = select(published({"only": method}), *options)
    assert selection["recommended"] is None
    assert reason in why(selection, "only")
    assert "none qualifies" in selection["printed"]


def test_a_small_reference_hides_no_group_from_a_gate(select, published):
    folder = published({"only": {"scores": {"air": 1}}}, groups=("sex", "male", "female", "other"))
    scores = pd.read_csv(folder / "scores.csv")
    scores.loc[scores.eval("metric == 'reference_rows' and group == 'sex=female'"), "value"] = 9
    scores.to_csv(folder / "scores.csv", index=False)
    assert "whose reference has too few rows" in why(select(folder, "--min-air", 0.8), "only")


def test_a_method_at_the_limit_passes(select, published):
    folder = published({"only": {"scores": {"air": 0.8, "fpr_ratio": 1.25}}})
    assert select(folder, "--min-air", 0.8, "--max-fpr-ratio", 1.25)["recommended"] == "only"


def test_a_claim_of_proof_needs_its_certificates(select, result_folder):
    folder = result_folder(methods={"unproved": {"claim": Enforcement.PROVED}}, repeats=2)
    assert select(folder)["methods"]["unproved"]["guarantee"] == "approximate"


def test_less_discriminatory_alternatives_have_comparable_accuracy(select, published):
    folder = published(
        {
            "chosen": BUILT | {"scores": {"auc": 0.8, "air": 0.7}},
            "fairer": {"scores": {"auc": 0.798, "air": 0.85}},
            "fair and weak": {"scores": {"auc": 0.7, "air": 1}},
            "no fairer": {"scores": {"auc": 0.8, "air": 0.7}},
        }
    )
    (alternative,) = select(folder)["less_discriminatory"]
    assert (alternative["method"], alternative["instead_of"]) == ("fairer", "chosen")
    assert alternative["air_gain"] == pytest.approx(0.15)
    assert select(folder, "--min-air", 0.8)["recommended"] == "fairer"


def test_a_recommendation_says_what_the_data_could_not_show(select, published):
    folder = ResultFolder(published({"only": BUILT}, groups=()))
    lock = folder.read_lock()
    lock.datasets["loans"].warnings = ["Column 'paid' all but gives away the target."]
    folder.write_lock(lock)
    selection = select(folder.path)
    assert "Column 'paid' all but gives away the target." in selection["caveats"]
    assert selection["methods"]["only"]["lowest_air"] is None
    assert "no group's AIR to judge by" in selection["printed"]


def test_the_study_sets_the_gates_and_options_replace_them(cli, select, published):
    folder = ResultFolder(published({"only": {"scores": {"air": 0.7}}}))
    lock = folder.read_lock()
    lock.select = lock.select.model_copy(update={"min_air": 0.8})
    folder.write_lock(lock)
    assert select(folder.path)["recommended"] is None
    assert select(folder.path, "--min-air", 0.6)["recommended"] == "only"
    bad = cli("select", folder.path, "--guarantee", "total")
    assert bad.returncode == 2
    assert "--guarantee" in bad.stderr


@pytest.mark.parametrize("split_kind", ["random", "fixed"])
def test_a_regression_is_judged_by_r2(select, result_folder, split_kind):
    methods = {"sharp": {}, "blunt": BUILT | {"noise": 2}}
    folder = result_folder(methods=methods, task="regression", split_kind=split_kind, repeats=3)
    selection = select(folder)
    assert (selection["recommended"], selection["metric"]) == ("sharp", "r2")
    assert "needs a classification" in why(select(folder, "--min-air", 0.8), "sharp")


@pytest.fixture(scope="module")
def real(shared_file, tmp_path_factory, without_workers):
    shared_file("compas-scores-two-years.csv")
    shared_file("cs-training.csv")
    study = tmp_path_factory.mktemp("real") / "study.toml"
    study.write_text(
        "repeats = 2\nexplain = false\nfigures = false\ndatasets = { gmsc = {}, compas = {} }\n"
        'methods = ["logistic", "mgnam"]'
    )
    with without_workers():
        return run_study(study, study.parent / "out", jobs=1).path


@pytest.mark.slow
def test_on_gmsc_no_method_with_violations_is_recommended(select, real):
    counts = pd.read_csv(real / "scores.csv").query("dataset == 'gmsc'")
    counts = counts[counts["metric"].str.endswith("_violations")].groupby("method")["value"].sum()
    assert counts.any()
    assert counts[select(real, dataset="gmsc")["recommended"]] == 0


@pytest.mark.slow
def test_on_compas_none_reaches_four_fifths(select, real):
    selection = select(real, "--min-air", 0.8, dataset="compas")
    assert selection["recommended"] is None
    for method in selection["methods"]:
        assert "for race=African-American, below 0.8" in why(selection, method)


def test_the_four_fifths_gate_sees_what_air_against_the_reference_hides(select, published):
    def method(auc, ratio, reference=1):
        fairness = {"air": 0.9, "four_fifths_ratio": ratio, "four_fifths_p_value": 0.001}
        return {"scores": fairness | {"auc": auc, "reference_four_fifths_ratio": reference}}

    folder = published({"a": method(0.9, 0.7), "b": method(0.8, 1, 0.7), "c": method(0.7, 0.85)})
    ungated = select(folder, "--min-air", 0.8)
    assert ungated["recommended"] == "a"
    assert "its ratio for sex=female is 0.700" in ungated["printed"]
    gated = select(folder, "--min-four-fifths-ratio", 0.8)
    assert gated["recommended"] == "c"
    assert "four-fifths ratio 0.700 for sex=female, below 0.8" in why(gated, "a")
    assert "for a reference group" in why(gated, "b")
