from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, roc_auc_score

from mgnam_bench import run_study
from mgnam_bench.datasets.load import load_from
from mgnam_bench.study.file import load_study

STUDY = """
repeats = 1
figures = false
methods = ["logistic-pairwise", { name = "in use", column = "old_pd" }, { column = "Points" }]
[datasets.loans]
path = "training.csv"
test_path = "test.csv"
target = "bad"
constraints.increasing = ["late"]
"""


@pytest.fixture
def rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    late, hidden = random.poisson(1, 1200), random.normal(size=1200)
    risk = late + 2 * hidden - 1
    table = pd.DataFrame({"late": late, "old_pd": 1 / (1 + np.exp(-risk))})
    table["points"] = (600 - 30 * risk + random.normal(0, 40, 1200)).round()
    table["bad"] = (risk + random.logistic(size=1200) > 0).astype(int)
    table[:800].to_csv("training.csv", index=False)
    table[800:].to_csv("test.csv", index=False)
    Path("study.toml").write_text(STUDY)
    return table


@pytest.mark.slow
def test_a_column_is_judged_by_its_own_ranking_and_is_no_feature(rows, cli, without_workers):
    def scores():
        with without_workers():
            results = run_study("study.toml", "out", jobs=1)
        assert results.lock.datasets["loans"].features == ["late"]
        return results.scores.set_index(["method", "metric"])["value"]

    found, test = scores(), rows[800:]
    assert found["in use", "auc"] == pytest.approx(roc_auc_score(test["bad"], test["old_pd"]))
    assert found["Points", "auc"] == pytest.approx(roc_auc_score(test["bad"], -test["points"]))
    as_stated = log_loss(test["bad"], test["old_pd"])
    assert found["in use", "log_loss"] == pytest.approx(as_stated, abs=0.01)
    assert "not checked for individual" in " ".join(cli("select", "out").stdout.split())

    test.assign(old_pd=0.5).to_csv("test.csv", index=False)
    assert scores()["in use", "auc"] == 0.5


def test_it_stays_out_of_the_features_when_other_methods_are_run(rows):
    assert list(load_from(load_study("study.toml", methods=["logistic"]), "loans").X) == ["late"]


@pytest.mark.parametrize(
    ("old", "new", "command", "message"),
    [
        ('"old_pd"', '"oldpd"', "check study.toml", "no dataset has. Did you mean 'old_pd'"),
        ('"old_pd"', '"bad"', "check study.toml", "cannot also be"),
        ('"old_pd"', '"old_pd", use = "mgnam"', "check study.toml", "has no `use`"),
        ("", "", "fit study.toml --method Points --out model", "no model to fit"),
    ],
)
def test_a_column_that_cannot_stand_is_refused(rows, cli, old, new, command, message):
    Path("study.toml").write_text(STUDY.replace(old, new))
    done = cli(*command.split())
    assert done.returncode == 2
    assert message in done.stderr
