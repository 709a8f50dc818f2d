import base64
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from mgnam_bench import load_model

pytestmark = pytest.mark.usefixtures("scratch")

VERSION_1 = Path(__file__).parents[2] / "fixtures" / "models-v1"


@pytest.fixture
def monitor(cli, book):
    """Returns the breaches as (period, check, subject), every check, and what was printed."""

    def run(rows, *options, method="logistic-pairwise"):
        rows.to_csv("new.csv", index=False)
        done = cli("monitor", book(method), "new.csv", "--out=checks.csv", *options)
        assert done.returncode in (0, 1), done.stderr
        checks = pd.read_csv("checks.csv").fillna({"subject": ""})
        breaches = checks[checks["breach"]][["period", "check", "subject"]]
        assert done.returncode == bool(len(breaches)) == ("Breach" in done.stdout)
        return set(breaches.itertuples(index=False, name=None)), checks, done.stdout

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


@pytest.mark.parametrize(
    ("change", "said", "fails"),
    [
        (lambda t: t.drop(columns="bad"), "Not checked: calibration, as new.csv has no", False),
        (lambda t: t.assign(bad=None), "Not checked: AUC, as 'bad' is not known yet", False),
        (lambda t: t.drop(columns="age"), "Not checked: AIR: age, as there is no column", False),
        (lambda t: t.assign(bad=1), "Breach: calibration", True),
        (lambda t: t.assign(age=None), "It cannot be checked: no row has the reference", True),
        (lambda t: t.assign(opened=None), "It cannot be checked: the column is empty", True),
        (lambda t: t.assign(opened=t["id"]), "It cannot be checked: it makes 500 periods", True),
    ],
)
def test_the_verdict_names_what_was_not_checked(monitor, draw, change, said, fails):
    breaches, _, printed = monitor(change(draw(500, 7).assign(opened=2024)), "--time=opened")
    assert said in printed
    assert bool(breaches) == fails


@pytest.mark.parametrize(
    "spell",
    [
        lambda days: days.dt.strftime("%Y%m%d"),
        lambda days: (days - pd.Timestamp("1899-12-30")).dt.days,
        lambda days: days.dt.tz_localize("Asia/Tokyo"),
    ],
)
def test_a_frame_gives_the_checks_of_its_file_however_dates_are_stored(monitor, book, draw, spell):
    rows = draw(300, 8)
    written = monitor(rows, "--time=opened")[1]
    saved = load_model(book("logistic-pairwise"))
    found = saved.monitor(rows.assign(opened=spell(rows["opened"])), time="opened")
    assert list(found) == list(written)
    pd.testing.assert_frame_equal(found.iloc[:, :8], written.iloc[:, :8])


def test_air_waits_for_a_direction_and_stands_beside_its_cutoff(cli, refusal, draw):
    draw(900, 0).drop(columns=["id", "opened"]).to_csv("t.csv", index=False)
    Path("s.toml").write_text(
        "[datasets.t]\npath = 't.csv'\ntarget = 'bad'\ndrop = ['age']\n"
        "fairness = { groups = { age = '25 or over' }, bands = { age = [25] } }"
    )
    assert "AIR waits" in cli("fit", "s.toml", "--method=logistic", "--out=m").stdout
    saved = load_model("m")
    assert "give --favorable" in cli("monitor", "m", "t.csv").stdout
    assert "--favorable" in refusal("monitor", "m", "t.csv", "--min-air=0.9")
    assert "--threshold" in refusal("monitor", "m", "t.csv", "--min-air=0.9", "--favorable=0")
    rows = pd.read_csv("t.csv")
    flagged = saved.predict(rows) >= saved.manifest.baseline.threshold
    for favorable, approved in enumerate([~flagged, flagged]):
        air = saved.monitor(rows, favorable=favorable).set_index("check").loc["AIR"]
        young = rows["age"] < 25
        assert air["value"] == pytest.approx(approved[young].mean() / approved[~young].mean())
        assert air["at_fit"] == pytest.approx(air["value"])
        assert air["approval_rate"] == pytest.approx(approved.mean())
    saved.document("waits.html")
    saved.document("told.html", favorable=1)
    waits, told = (Path(f"{name}.html").read_text("utf-8") for name in ("waits", "told"))
    assert "AIR, with" not in waits
    assert "Approval rate" not in waits
    assert f"approval rate of {flagged.mean():.1%}" in told


def test_the_document_has_the_fits_doubts_and_no_customer(cli, draw):
    rows = draw(300, 0).drop(columns=["id", "opened"])
    names = [f"O'Hara {number}" for number in range(300)]
    rows.assign(name=names, lost=rows["bad"] * 7).to_csv("t.csv", index=False)
    Path("s.toml").write_text(
        "[datasets.t]\npath = 't.csv'\ntarget = 'bad'\nfeatures = ['name', 'lost', 'income']"
    )
    assert cli("fit", "s.toml", "--method=logistic", "--out=m").returncode == 0
    load_model("m").document("a.html")
    page = Path("a.html").read_text("utf-8")
    plots = b"".join(map(base64.b64decode, re.findall('base64,(.*?)"', page))).decode()
    assert "gives away" in page
    assert "Hara" not in page + plots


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
        ({}, ["--out=new.csv"], "would replace the input"),
        ({}, ["--favorable=1"], "contradicts"),
    ],
)
def test_bad_input_is_refused(refusal, book, draw, change, options, message):
    draw(20, 0).assign(**change).to_csv("new.csv", index=False)
    assert message in refusal("monitor", book("logistic-pairwise"), "new.csv", *options)


def test_an_older_model_says_what_to_do(refusal, cli):
    assert "mgnam fit STUDY --method mgnam" in refusal("monitor", VERSION_1 / "mgnam", "any.csv")
    assert cli("document", VERSION_1 / "mgnam", "--out=a.html").returncode == 0
    assert "fit it again" in Path("a.html").read_text("utf-8")


@pytest.mark.slow
def test_the_document_plots_every_term_offline_and_keeps_text_as_text(cli, book):
    assert cli("document", book("mgnam"), "--out=a.html").returncode == 0
    page = Path("a.html").read_text("utf-8")
    assert set(re.findall('alt="The effect of (.*?)"', page)) == {
        "Payments over 90 days late and slow",
        "&lt;b&gt;Income&lt;/b&gt;",
        "Payments over 90 days late",
        "slow",
        "rate %",
        "branch",
    }
    for expected in ("Proof: proved", "Held-out rows", "age: under 25", "special: 98", "numpy"):
        assert expected in page
    assert not re.search(r'<script|<b>Income|(src|href)="(?!data:)', page)
