import json
import shlex

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from mgnam_adapters.wrappers.steered import steered
from mgnam_bench import load_model, load_results
from mgnam_bench.alternatives.trials import validation_plan
from mgnam_bench.datasets.variants import Variant, with_lesser_features
from mgnam_bench.model_folder.fit import study_dataset
from mgnam_bench.run.plan import plan_study
from mgnam_bench.study.file import load_study

STUDY = """
repeats = 2
[datasets.loans]
path = "loans.csv"
target = "default"
{constraints}
fairness = {{ groups = {{ sex = "male" }}{rule} }}
"""
RULE = ", favorable = 0, approval_rate = 0.6"


def write_study(folder, rows, gap=1.0, rule=RULE, constraints='constraints.increasing = ["debt"]'):
    """Women differ only in `area`, so the best fairer scores are `debt` plus less of `area`."""
    random = np.random.default_rng(0)
    female = random.random(rows) < 0.4
    table = pd.DataFrame({"debt": random.normal(size=rows), "area": random.normal(gap * female)})
    risk = 1.5 * table["debt"] + 0.6 * table["area"] - 0.5
    table["default"] = 1 * (risk + random.logistic(size=rows) > 0)
    table["sex"] = np.where(female, "female", "male")
    table.to_csv(folder / "loans.csv", index=False)
    (folder / "study.toml").write_text(STUDY.format(rule=rule, constraints=constraints))
    return folder / "study.toml"


@pytest.fixture(scope="module")
def search(cli, without_workers):
    def run(study, *options):
        out = "--out", study.parent / "out"
        with without_workers():
            return cli(
                "alternatives", study, "--method=logistic-pairwise", *out, "--jobs=1", *options
            )

    return run


@pytest.fixture(scope="module")
def searched(search, tmp_path_factory):
    folder = tmp_path_factory.mktemp("search")
    done = search(write_study(folder, rows=2400))
    assert done.returncode == 0, done.stderr
    return folder, pd.read_csv(folder / "out/alternatives.csv"), done.stdout


@pytest.mark.slow
def test_it_recommends_a_fairer_model_and_proves_all(searched):
    folder, table, _ = searched
    base, [chosen] = table.iloc[0], table[table["recommended"]].itertuples()
    assert base["candidate"] == "logistic-pairwise"
    assert chosen.lowest_air > base["lowest_air"] + 0.04
    assert base["validation_accuracy"] - chosen.validation_accuracy <= 0.005
    assert set(table["status"]) == {"proved"}
    page = (folder / "out/alternatives.html").read_text()
    for name in ("without-area", *table["candidate"].str.removeprefix("logistic-pairwise-")):
        assert name in page


@pytest.mark.slow
def test_steered_candidates_lie_on_the_known_frontier_at_one_approval_rate(searched):
    folder, table, _ = searched
    rows, trials = pd.read_csv(folder / "loans.csv"), folder / "out/alternatives/loans/test"
    X, female = rows[["debt", "area"]].assign(one=1.0), rows["sex"] == "female"

    def auc_and_air(scores):
        approved = scores < np.quantile(scores, 0.6)
        air = approved[female].mean() / approved[~female].mean()
        return roc_auc_score(rows["default"], scores), air

    frontier = np.array([auc_and_air(X @ [1.5, w, 0]) for w in np.linspace(0.6, 0, 13)])
    results = load_results(trials)
    lock = json.loads((trials / "study.lock.json").read_text())
    checked = [t for t in lock["trials"] if "steered" in t["method"] and t["repeat"] == 0]
    assert len(checked) == table["candidate"].str.contains("steered").sum() >= 3
    for trial in checked:
        held_out = pd.read_parquet(trials / "trials" / trial["folder"] / "predictions.parquet")
        weights = np.linalg.lstsq(X.iloc[held_out["row"]], held_out["score"])[0]
        auc, air = auc_and_air(X @ weights)
        assert auc > frontier[frontier[:, 1] >= air, 0].max() - 0.002
        cutoff = results.values("loans", trial["method"], "cutoff")[0]
        approved = expit(X.drop(held_out["row"]) @ weights) < cutoff
        assert approved.mean() == pytest.approx(0.6, abs=0.003)


@pytest.mark.slow
def test_the_printed_command_saves_a_model_that_needs_no_group(searched, cli, monkeypatch):
    folder, table, printed = searched
    monkeypatch.chdir(folder)
    [command] = [line for line in printed.splitlines() if "mgnam fit" in line]
    assert cli(*shlex.split(command)[1:]).returncode == 0
    saved, rows = load_model("model"), pd.read_csv("loans.csv")
    assert saved.manifest.proof.status == "proved"
    approved = saved.predict(rows[["debt", "area"]]) < saved.manifest.baseline.threshold
    rates = pd.Series(np.ravel(approved)).groupby(rows["sex"]).mean()
    assert np.mean(approved) == pytest.approx(0.6, abs=0.002)
    assert rates["female"] / rates["male"] > table["lowest_air"][0] + 0.03
    saved.export("q.sql", to="sql", dialect="sqlite", table="loans")
    assert "sex" not in (folder / "q.sql").read_text()
    unknown = cli("fit", "study.toml", "--method=steered", "--alternatives=out", "--out=other")
    assert "has no candidate 'steered'" in unknown.stderr


@pytest.mark.slow
def test_a_second_search_trains_nothing(searched, search):
    folder, table, _ = searched
    again = search(folder / "study.toml")
    counts = [line for line in again.stderr.splitlines() if "to run" in line]
    assert counts
    assert all(": 0 trials to run" in line for line in counts)
    pd.testing.assert_frame_equal(pd.read_csv(folder / "out/alternatives.csv"), table)


@pytest.mark.slow
def test_without_a_disparity_it_recommends_no_change(search, tmp_path):
    done = search(write_study(tmp_path, rows=600, gap=-0.5), "--repeats=1")
    assert "No change is recommended." in done.stdout
    assert pd.read_csv(tmp_path / "out/alternatives.csv")["recommended"].tolist() == [True]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rows", "rule", "options", "message"),
    [
        (600, "", [], "--favorable 0"),
        (600, RULE, ["--favorable=1"], "contradicts"),
        (600, RULE, ["--approval-rate=80"], "between 0 and 1"),
        (600, ", favorable = 0, threshold = 0.99999", [], "decides alike for everyone"),
        (100, RULE, [], "30 test rows"),
    ],
)
def test_refusals(search, tmp_path, rows, rule, options, message):
    done = search(write_study(tmp_path, rows, rule=rule), *options)
    assert done.returncode == 2
    assert message in done.stderr


@pytest.mark.slow
def test_validation_sees_no_row_of_the_first_test_set(tmp_path):
    plan = plan_study(load_study(write_study(tmp_path, 600), methods=["logistic"], repeats=1))
    training = plan.datasets["loans"].X[~plan.trials[0].split.is_test]
    np.testing.assert_array_equal(validation_plan(plan).datasets["loans"].X, training)


def test_leaving_a_feature_out_takes_all_that_names_it(tmp_path):
    settings = """constraints.strong = [["debt", "area"]]
        scorecard.edges.area = [0]
        reasons.groups.R1 = { wording = "Debts", features = ["debt", "area"] }"""
    study = write_study(tmp_path, 200, constraints=settings)
    dataset = study_dataset(load_study(study), None, offline=True)
    assert with_lesser_features("debt", dataset.constraints) == ["debt", "area"]
    smaller = Variant(without=["area"]).of(dataset)
    assert list(smaller.X) == list(smaller.constraints.signs) == ["debt"]
    assert smaller.reasons.groups["R1"].features == ["debt"]
    assert not smaller.banding.edges


@pytest.mark.slow
def test_weights_steer_as_an_offset_does(tmp_path):
    dataset = study_dataset(load_study(write_study(tmp_path, 400)), None, offline=True)
    training = Variant(steering={"sex=female": 2}).of(dataset).training(slice(None), 0)
    offset = steered(training, training.steering, takes_offset=True).offset
    weights = steered(training, training.steering, takes_offset=False).weights
    of_other_label = 2 - weights
    log_odds = np.log(weights / of_other_label) * (2 * training.y - 1)
    np.testing.assert_allclose(log_odds, -offset, atol=1e-4)
