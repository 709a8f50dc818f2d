import json
import shutil

import numpy as np
import pandas as pd
import pytest

from mgnam_adapters.methods.boosters.boosting import Booster
from mgnam_adapters.registry import Recipe
from mgnam_bench import load_results, run_study
from mgnam_bench.decisions.select_gates import SIBLINGS
from mgnam_bench.report.build import write_report
from mgnam_bench.run import plan
from mgnam_bench.store.certificates import CertificateRecord
from mgnam_bench.store.folder import ResultFolder
from publish import proofs

pytestmark = pytest.mark.slow

BOASTER = """
from mgnam_adapters import Adapter, Claims, Enforcement, Model

class Sum(Model):
    certificate = {"status": "proved", "domain": {}, "everywhere": True}

    def score(self, X):
        return 0.9 * X["late_90"] + 0.5 * X["late_60"] + 0.3 * X["late_30"]

class Boaster(Adapter):
    claims = Claims(*[Enforcement.CONSTRUCTION] * 3)
    transparency = "linear"

    def fit(self, training):
        return Sum()
"""
STUDY = """
repeats = 2
explain = false
figures = false
proof.time_limit = 30
methods = [
  { name = "boaster", use = "boaster.py:Boaster" },
  { use = "lightgbm-monotone", params = { n_estimators = 9, early_stopping_rounds = 0 } },
  { use = "lightgbm-pairwise", params = { n_estimators = 9, early_stopping_rounds = 0 } },
]
[datasets.t]
path = "t.csv"
target = "y"
constraints.strong = [["late_90", "late_60", "late_30"]]
"""


@pytest.fixture(scope="module")
def finished(tmp_path_factory, without_workers):
    home, rng = tmp_path_factory.mktemp("proofs"), np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, 4, (800, 3)), columns=["late_90", "late_60", "late_30"])
    y = X @ [0.9, 0.5, 0.6] + rng.logistic(size=800) > 3
    X.assign(y=y.astype(int)).to_csv(home / "t.csv", index=False)
    (home / "boaster.py").write_text(BOASTER)
    (home / "s.toml").write_text(STUDY)
    with without_workers():
        return run_study(home / "s.toml", home / "out", jobs=1).path


@pytest.fixture
def published(finished, tmp_path):
    """As the repository keeps it, with no trials."""
    return shutil.copytree(finished, tmp_path / "new", ignore=shutil.ignore_patterns("trials"))


def edit(folder, change):
    file = folder / "certificates.csv"
    change(pd.read_csv(file)).to_csv(file, index=False)


def selection(cli, folder, *options):
    cli("select", folder, "--margin", 1, *options)
    return json.loads((folder / "selection.json").read_text())["t"]


def test_each_constraint_of_each_fit_has_a_row(finished, published):
    rows = pd.read_csv(finished / "certificates.csv")
    assert " ".join(rows.columns[:8]) == "dataset method repeat kind feature over status worst_gap"
    assert rows.groupby("method").size().to_dict() == {
        f"lightgbm-{m}": 10 for m in ("monotone", "pairwise")
    }
    refuted = rows[rows["status"] != "proved"]
    assert set(zip(refuted["method"], refuted["kind"], strict=True)) == {
        ("lightgbm-monotone", "strong")
    }
    assert (refuted["worst_gap"] == refuted["gap_bound"]).all()
    assert (refuted["worst_gap"] >= refuted["probed_gap"]).all()
    pd.testing.assert_frame_equal(
        load_results(published).certificates, load_results(finished, rescore=True).certificates
    )


def test_a_new_prover_or_time_limit_proves_again_and_fits_nothing(
    finished, tmp_path, monkeypatch, without_workers
):
    home = shutil.copytree(finished.parent, tmp_path / "home")
    monkeypatch.setattr(Booster, "fit", lambda *_: pytest.fail("It was fitted again."))

    def run():
        with without_workers():
            results = run_study(home / "s.toml", home / "out", jobs=1)
        rows = results.scores[results.scores["metric"].isin(["auc", "fit_seconds"])]
        return set(results.certificates["status"]), rows["value"].tolist()

    statuses, scores = run()
    assert statuses == {"proved", "refuted"}
    for file in (home / "out").glob("trials/*lightgbm-monotone*/trial.json"):
        file.write_text(file.read_text().replace('"refuted"', '"proved"'))  # an earlier prover's
    monkeypatch.setattr(plan, "prover_digest", lambda: "a better prover")
    assert run() == (statuses, scores)
    (home / "s.toml").write_text(STUDY.replace("time_limit = 30", "time_limit = 20"))
    keys = {path.read_text() for path in (home / "out").glob("trials/*/trial.json")}
    assert run() == (statuses, scores)
    assert (
        len(keys & {path.read_text() for path in (home / "out").glob("trials/*/trial.json")}) == 2
    )


def test_a_claim_in_any_form_is_kept():
    claim = {"status": "proved", "domain": "all of it", "by": "hand"}
    stored = CertificateRecord.model_validate(claim).model_dump_json()
    read = CertificateRecord.model_validate_json(stored)
    assert (read.status, read.everywhere, read.as_claimed) == ("proved", False, claim)


def test_the_report_sets_claim_proof_and_probes_side_by_side(published):
    worst = write_report(published, figures=False).certificates["worst_gap"].max()
    summary = (published / "summary.md").read_text(encoding="utf-8")
    assert (
        f"| strong | ignored | refuted 2 of 2 | violations | {worst:.3g} | {worst:.3g} |" in summary
    )
    assert "| strong | by construction | everywhere 2 of 2 | none | - | 0 |" in summary


def test_compare_fails_when_a_proof_is_lost(cli, finished, published):
    assert cli("compare", finished, published).returncode == 0
    lost = "method == 'lightgbm-pairwise' and repeat == 1 and over == 'late_30'"
    edit(
        published, lambda rows: rows.assign(status=rows["status"].mask(rows.eval(lost), "unknown"))
    )
    done = cli("compare", finished, published)
    assert done.returncode == 1
    assert "lost the proof of strong monotonicity of late_60 over late_30" in done.stdout.replace(
        "\\", ""
    )
    assert cli("compare", published, finished).returncode == 0
    edit(published, lambda rows: rows[~rows.eval(lost)])
    assert cli("compare", finished, published).returncode == 1
    (published / "certificates.csv").unlink()
    assert "Proofs are not compared" in cli("compare", finished, published).stdout


def test_select_counts_only_what_was_verified(cli, published):
    chosen = selection(cli, published, "--guarantee", "everywhere")
    assert chosen["recommended"] == "lightgbm-pairwise"
    reasons = {name: " ".join(method["reasons"]) for name, method in chosen["methods"].items()}
    assert "claim of 'everywhere' was not verified" in reasons["boaster"]
    assert "sibling lightgbm-pairwise" in reasons["lightgbm-monotone"]


@pytest.mark.parametrize(
    ("column", "value", "guarantee"),
    [("status", "unknown", "approximate"), ("everywhere", False, "proved")],
)
def test_a_guarantee_must_hold_on_every_split(cli, published, column, value, guarantee):
    one = "method == 'lightgbm-pairwise' and repeat == 1 and over == 'late_30'"
    edit(published, lambda rows: rows.assign(**{column: rows[column].mask(rows.eval(one), value)}))
    judged = selection(cli, published, "--guarantee", "everywhere")["methods"]["lightgbm-pairwise"]
    assert (judged["guarantee"], judged["passes_gates"]) == (guarantee, False)


@pytest.mark.parametrize("covers", [True, False])
def test_a_proof_on_bounds_that_cover_the_data_beats_a_less_transparent_one(cli, published, covers):
    def as_if_proved_on_its_bounds(rows):
        own = rows[rows["method"] == "lightgbm-pairwise"]
        return pd.concat([rows, own.assign(method="boaster", everywhere=False)])

    edit(published, as_if_proved_on_its_bounds)
    scores = pd.read_csv(published / "scores.csv")
    scores.loc[scores.eval("method == 'lightgbm-pairwise' and metric == 'turns'"), "value"] = 9
    scores.to_csv(published / "scores.csv", index=False)
    lock = ResultFolder(published).read_lock()
    assert lock.datasets["t"].bounds_cover_data
    lock.datasets["t"].bounds_cover_data = covers
    ResultFolder(published).write_lock(lock)
    assert selection(cli, published)["recommended"] == (
        "boaster" if covers else "lightgbm-pairwise"
    )


def test_each_sibling_that_select_names_holds_everywhere():
    claims = (Recipe.find(name).create().claims for name in SIBLINGS.values())
    assert {own.guarantee("strong") for own in claims} == {"everywhere"}


def test_the_published_table_counts_what_probing_missed(published):
    def one_missed_and_the_rest_understated(rows):
        refuted = rows.index[rows["status"] == "refuted"]
        rows.loc[refuted, "probed_gap"] = rows["worst_gap"] / 2
        rows.loc[refuted[0], "probed_gap"] = 0
        return rows

    edit(published, one_missed_and_the_rest_understated)
    count = (load_results(published).certificates["status"] == "refuted").sum()
    row = proofs.proofs(load_results(published)).splitlines()[2]
    assert row.startswith(
        f"| `lightgbm-monotone` | 10 | 100.0% | {count} | {count} | 1 | {count - 1} |"
    )
