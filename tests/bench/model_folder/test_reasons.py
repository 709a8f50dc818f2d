import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mgnam.explain.scorer import Scorer
from mgnam.explain.trees import TreeScorer
from mgnam_bench import load_model
from mgnam_bench.model_folder.terms import scorer_of

STUDY = """
[datasets.bureau]
path = "bureau.csv"
target = "bad"
special_values = {{ late = [-9] }}
fairness = {{ favorable = 0{cutoff} }}
[datasets.bureau.reasons]
{reasons}
"""
WORDING = """
declined_only = true
values = { "-9" = "no credit file" }
groups.R1 = { wording = "=Late payments", features = ["late", "slow"] }
"""


@pytest.fixture
def fit(cli, scratch):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.integers(0, 5, (600, 3)), columns=["late", "slow", "debt"])
    X["bad"] = (X.sum(axis=1) + random.logistic(size=600) > 6).astype(int)
    X.loc[X.index % 20 == 0, ["late", "bad"]] = -9, 1
    X.to_csv("bureau.csv", index=False)

    def run(reasons, cutoff=", approval_rate = 0.7"):
        Path("study.toml").write_text(STUDY.format(reasons=reasons, cutoff=cutoff))
        return cli("fit", "study.toml", "--method", "logistic", "--out", "model")

    return run


def test_a_studys_wording_reaches_the_declined_rows(cli, fit):
    assert fit(WORDING).returncode == 0
    done = cli("predict", "model", "bureau.csv", "--reasons", 2)
    scored = pd.read_csv(io.StringIO(done.stdout), dtype={"reason_1_value": str})
    cutoff = load_model("model").manifest.baseline.threshold
    assert scored["reason_1"].notna().equals(scored["prediction"] >= cutoff)
    assert "'=Late payments: no credit file" in set(scored["reason_1"])
    assert "-9" not in scored.filter(regex=r"^reason_\d(_value)?$").to_csv()
    assert set(scored["reason_1_code"].dropna()) == {"R1"}
    done = cli("predict", "model", "bureau.csv", "--reasons", 1, "--cutoff", 0.99)
    scored = pd.read_csv(io.StringIO(done.stdout))
    assert scored["reason_1"].notna().equals(scored["prediction"] >= 0.99)


def test_where_a_typical_applicant_is_declined_a_declined_one_still_gets_a_reason(fit):
    assert fit("declined_only = true", ", approval_rate = 0.1").returncode == 0
    saved, X = load_model("model"), pd.read_csv("bureau.csv")
    is_declined = saved.predict(X) >= saved.manifest.baseline.threshold
    assert saved.reasons(X, 1)["reason_1"].notna().tolist() == is_declined.tolist()


@pytest.mark.parametrize(
    ("reasons", "message"),
    [
        ("declined_only = true", "`fairness.approval_rate`"),
        ("values = { -8 = 'none' }", "`special_values`"),
        ("groups.R1 = { features = ['late'] }", "wording` is missing"),
        ("least_efect = 1", "least_efect"),
    ],
)
def test_bad_settings_stop_the_fit(fit, reasons, message):
    done = fit(reasons, cutoff="")
    assert done.returncode == 2
    assert message in done.stderr


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*branch")
@pytest.mark.parametrize("method", ["lightgbm", "xgboost"])
def test_one_pass_over_the_trees_gives_what_scoring_again_does(book, draw, method):
    saved, rows = load_model(book(method)), draw(6000, 1)
    rows.loc[::50, "branch"] = "new"
    scorer, columns = scorer_of(saved.model, saved.features(rows), saved.manifest.typical)
    assert isinstance(scorer, TreeScorer)
    sets = [*((name,) for name in columns), ("slow", "branch")]
    expected = Scorer.excess(scorer, columns, sets)
    assert expected.any(axis=1).all()
    assert np.allclose(scorer.excess(columns, sets), expected, rtol=0, atol=1e-5)
