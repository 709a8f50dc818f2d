import numpy as np
import pandas as pd
import pytest

STUDY = """
methods = [
  {{ name = "quick-pairwise", use = "lightgbm-pairwise", params = {{ n_estimators = 20 }} }},
  {{ name = "quick-monotone", use = "xgboost-monotone", params = {{ n_estimators = 20 }} }},
]
{top}
[datasets.loans]
path = "loans.csv"
drop = ["id"]
missing_values = {{ late_30 = [98] }}
{dataset}
[datasets.loans.constraints]
decreasing = ["income"]
strong = [["late_90", "late_30"]]
"""


@pytest.fixture(scope="session")
def loans():
    """Rows in which late_30 counts for more than late_90, against the study's constraint."""
    random, rows = np.random.default_rng(0), 400
    table = pd.DataFrame(
        {
            "id": [f"{number:05}" for number in range(rows)],
            "late_90": random.integers(0, 3, rows),
            "late_30": random.integers(0, 4, rows),
            "income": random.uniform(1, 9, rows).round(1),
            "home region": random.choice(["NA", "south", "west"], rows),
        }
    )
    risk = table["late_30"] - table["income"] / 2 + 2 * (table["home region"] == "west")
    table["status"] = np.where(risk + random.logistic(size=rows) > 0, "Bad", "Good")
    table.loc[5::40, "late_30"] = 98
    return table


@pytest.fixture(scope="session")
def write_study(loans):
    def write(folder, top="", dataset='target = "status"\npositive = "Bad"'):
        loans.to_csv(folder / "loans.csv", index=False)
        (folder / "study.toml").write_text(STUDY.format(top=top, dataset=dataset))
        return folder / "study.toml"

    return write


@pytest.fixture
def study(write_study, tmp_path, tmp_path_factory, monkeypatch):
    cache = tmp_path_factory.mktemp("cache")
    monkeypatch.setattr("pooch.os_cache", lambda _: cache)
    monkeypatch.chdir(tmp_path)
    return write_study(tmp_path)


@pytest.fixture(scope="session")
def fitted(cli, write_study, tmp_path_factory):
    """The folder of a method fitted on the loans, made once. Copy it before changing it."""
    home = tmp_path_factory.mktemp("fitted")
    study = write_study(home)

    def folder(method):
        if not (home / method).exists():
            done = cli("fit", study, "--method", method, "--out", home / method)
            assert done.returncode == 0, done.stderr
        return home / method

    return folder


@pytest.fixture(scope="session")
def refusal(cli):
    """Runs a command that must exit 2, and returns its one message."""

    def run(*arguments):
        done = cli(*arguments)
        assert (done.returncode, done.stdout) == (2, "")
        (message,) = [line for line in done.stderr.splitlines() if not line.startswith("Warning")]
        return message

    return run


BOOK = """
audit = { budget = 200, contexts = 4 }
[[methods]]
name = "lightgbm"
use = "lightgbm-pairwise"
params = { n_estimators = 25, early_stopping_rounds = 0 }
[[methods]]
name = "xgboost"
use = "xgboost-pairwise"
params = { n_estimators = 25, early_stopping_rounds = 0 }
[datasets.book]
path = "book.csv"
target = "bad"
drop = ["id", "opened", "age"]
categorical = ["branch"]
missing_values = { income = [-1], branch = ["?"] }
special_values = { late = [98], "rate %" = [-9] }
labels = { late = "Payments over 90 days late", income = "<b>Income</b>" }
constraints = { increasing = ["rate %"], decreasing = ["income"], strong = [["late", "slow"]] }
[datasets.book.fairness]
favorable = 0
threshold = 0.4
groups = { age = "25-61" }
bands = { age = [25, 62] }
"""


@pytest.fixture(scope="session")
def draw():
    """Samples of one population, with codes, gaps, awkward levels and a pair in tenths."""

    def sample(rows, seed):
        random = np.random.default_rng(seed)
        table = pd.DataFrame(
            {
                "id": np.arange(rows),
                "opened": pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(rows) % 91, "D"),
                "age": random.integers(18, 80, rows),
                "late": random.poisson(2, rows).clip(max=6) / 10,
                "slow": random.poisson(3, rows).clip(max=8) / 10,
                "income": random.lognormal(3.5, 0.5, rows).round(),
                "rate %": random.uniform(5, 25, rows).round(1),
                "branch": random.choice(["007", "012", "O'Hare", "=A1", "Zürich", "?"], rows),
            }
        )
        risk = 6 * table["late"] + 2 * table["slow"] - table["income"] / 20 + table["rate %"] / 8
        risk += (table["branch"] == "007") + 8 * table["late"] * (table["rate %"] > 18) - 3.5
        odd = random.integers(25, size=rows)
        for at, (name, code) in enumerate([("late", 98), ("rate %", -9), ("income", -1)]):
            table.loc[odd == at, name] = code
        table.loc[odd == 3, "slow"] = np.nan
        return table.assign(bad=(risk + 2 * (odd < 3) + random.logistic(size=rows) > 0).astype(int))

    return sample


@pytest.fixture(scope="session")
def book(cli, draw, tmp_path_factory):
    """The folder of a method fitted on 1,500 of those rows, made once."""
    home = tmp_path_factory.mktemp("book")
    draw(1500, 0).to_csv(home / "book.csv", index=False)
    (home / "study.toml").write_text(BOOK, encoding="utf-8")

    def folder(method):
        if not (home / method).exists():
            done = cli("fit", home / "study.toml", "--method", method, "--out", home / method)
            assert done.returncode == 0, done.stderr
        return home / method

    return folder


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
