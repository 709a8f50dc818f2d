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
