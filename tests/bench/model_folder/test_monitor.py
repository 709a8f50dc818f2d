import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score, roc_auc_score

from mgnam.model.losses import loss_named
from mgnam_bench import load_model
from mgnam_bench.model_folder import measures

pytestmark = pytest.mark.usefixtures("scratch")

VERSION_1 = Path(__file__).parents[2] / "fixtures" / "models-v1"


@pytest.fixture
def monitor(cli, book):
    """Returns the breaches as (period, check, subject), every check, and stderr."""

    def run(rows, *options, method="logistic-pairwise"):
        rows.to_csv("new.csv", index=False)
        done = cli("monitor", book(method), "new.csv", "--out=checks.csv", *options)
        assert done.returncode in (0, 1), done.stderr
        checks = pd.read_csv("checks.csv").fillna({"subject": ""})
        breaches = checks[checks["breach"]][["period", "check", "subject"]]
        assert done.returncode == bool(len(breaches)) == ("Breach" in done.stdout)
        return set(breaches.itertuples(index=False, name=None)), checks, done.stderr

    return run


@pytest.mark.parametrize("rows", [15, 100, 3000])
def test_a_fresh_sample_passes(monitor, draw, rows):
    assert monitor(draw(rows, 1), "--time=opened")[0] == set()


@pytest.mark.slow
def test_periods_of_a_few_rows_raise_no_alarm(monitor, draw):
    assert monitor(draw(120, 1).eval("day = id // 3"), "--time=day")[0] == set()


def test_the_figures_are_those_of_the_file(monitor, draw, book):
    rows = draw(1000, 2)
    checks = monitor(rows)[1].set_index(["check", "subject"])["value"]
    predictions = load_model(book("logistic-pairwise")).predict(rows)
    assert checks["AUC", ""] == pytest.approx(roc_auc_score(rows["bad"], predictions))
    approved = pd.Series(predictions < 0.4).groupby(np.digitize(rows["age"], [25, 62])).mean()
    assert checks["AIR", "age = under 25"] == pytest.approx(approved[0] / approved[1])


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("income", lambda x: x * 12),
        ("rate %", lambda x: x / 100),
        ("rate %", lambda x: x + 4),
        ("slow", lambda x: x.mask(x.index % 3 == 0)),
        ("branch", lambda x: x.replace("012", "moon")),
    ],
)
def test_a_changed_feature_is_the_one_flagged(monitor, draw, name, change):
    rows = draw(1000, 3)
    breaches = monitor(rows.assign(**{name: change(rows[name])}))[0]
    assert {subject for _, check, subject in breaches if check == "feature PSI"} == {name}


@pytest.mark.slow
def test_a_fall_in_auc_is_found_in_its_period(monitor, draw):
    rows = draw(3000, 4)
    march = rows["opened"].dt.month == 3
    rows.loc[march, "bad"] = np.random.default_rng(0).permutation(rows["bad"][march])
    assert monitor(rows, "--time=OPENED")[0] == {("all", "AUC", ""), ("2024-03", "AUC", "")}
    assert monitor(rows, "--max-fall=0.3")[0] == set()
    breaches, _, said = monitor(rows.drop(columns="bad"))
    assert breaches == set()
    assert "accuracy is not checked" in said


def test_a_disparity_that_grows_is_flagged(monitor, draw):
    rows = draw(3000, 5)
    rows.loc[rows.query("0.4 <= late < 98").index[:300], "age"] = 20
    assert monitor(rows)[0] == {("all", "AIR", "age = under 25")}


@pytest.mark.slow
def test_rows_outside_the_proved_domain_are_counted_and_codes_are_not(monitor, draw):
    rows = draw(1000, 6).replace({"income": {-1: 30}}).query("15 < income < 60")[:500].copy()
    rows.iloc[:50, rows.columns.get_loc("late")] = 0.9
    breaches, checks, _ = monitor(rows, method="mgnam")
    assert ("all", "outside the domain", "") in breaches
    assert checks.set_index("check")["value"]["outside the domain"] == 0.1


@pytest.mark.slow
def test_a_model_that_overfits_is_compared_with_its_held_out_accuracy(cli, draw):
    draw(600, 0).drop(columns=["id", "opened"]).to_csv("t.csv", index=False)
    draw(2000, 1).to_csv("new.csv", index=False)
    Path("s.toml").write_text(
        "[[methods]]\nname = 'deep'\nuse = 'lightgbm'\nparams = { n_estimators = 60, "
        "early_stopping_rounds = 0, learning_rate = 0.1, min_child_samples = 2 }\n"
        "[datasets.t]\npath = 't.csv'\ntarget = 'bad'"
    )
    cli("fit", "s.toml", "--method=deep", "--out=m")
    baseline = load_model("m").manifest.baseline
    assert baseline.training.value > baseline.held_out.value + 0.1
    assert cli("monitor", "m", "new.csv").returncode == 0


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"bad": "maybe"}, [], "must be '0' or '1'"),
        ({"opened": "01/02/2024"}, ["--time=opened"], "use --date-order"),
        ({}, ["--time=opend"], "Did you mean 'opened'"),
        ({}, ["--period=decade"], "--period"),
        ({}, ["--out=new.csv"], "other than an earlier output"),
    ],
)
def test_bad_input_is_refused(refusal, book, draw, change, options, message):
    draw(20, 0).assign(**change).to_csv("new.csv", index=False)
    assert message in refusal("monitor", book("logistic-pairwise"), "new.csv", *options)


def test_an_older_model_says_what_to_do(refusal, cli):
    assert "mgnam fit STUDY --method mgnam" in refusal("monitor", VERSION_1 / "mgnam", "any.csv")
    assert cli("document", VERSION_1 / "mgnam", "--out=a.html").returncode == 0
    assert "fit it again" in Path("a.html").read_text("utf-8")


def test_the_index_and_the_standard_error_have_their_known_values():
    index, chance = measures.stability(np.array([5e5, 5e5, 0]), np.array([25e4, 75e4, 0]))
    assert (index, chance) == (pytest.approx(0.25 * np.log(3), rel=1e-4), 0)
    random, found = np.random.default_rng(0), []
    for _ in range(200):
        scores = random.normal(size=300)
        rows = measures.Outcomes(scores + random.normal(size=300), scores, np.ones(300))
        found.append(measures.accuracy(loss_named("squared"), rows))
    assert found[-1].value == pytest.approx(r2_score(rows.y, scores))
    assert np.mean([f.error for f in found]) == pytest.approx(
        np.std([f.value for f in found]), 0.15
    )


@pytest.mark.slow
def test_the_document_plots_every_term_offline_and_keeps_text_as_text(cli, book):
    assert cli("document", book("mgnam"), "--out=a.html").returncode == 0
    page = Path("a.html").read_text("utf-8")
    assert set(re.findall('alt="The effect of (.*?)"', page)) == {
        "Payments over 90 days late and slow",
        "&lt;b&gt;Income&lt;/b&gt;",
        "rate %",
        "branch",
    }
    for expected in ("Proof: proved", "Held-out rows", "age: under 25", "special: 98", "numpy"):
        assert expected in page
    assert not re.search(r'<script|<b>Income|(src|href)="(?!data:)', page)
