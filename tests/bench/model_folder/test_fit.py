import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mgnam_adapters.registry import Recipe
from mgnam_bench.model_folder.folder import load_model

VERSION_1 = Path(__file__).parents[2] / "fixtures" / "models-v1"
MINE = """
from pathlib import Path
from sklearn.linear_model import LogisticRegression

Path("ran").touch()

class Mine(LogisticRegression):
    pass

class Broken(LogisticRegression):
    def fit(self, X, y):
        return {}["oops"]
"""


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.slow
def test_the_folder_holds_the_schema_constraints_audit_and_certificate(fitted):
    manifest = json.loads((fitted("mgnam") / "manifest.json").read_text())
    assert (manifest["format"], manifest["rows"], manifest["positive"]) == (1, 400, "Bad")
    assert manifest["table"]["features"][3]["levels"] == ["NA", "south", "west"]
    assert manifest["constraints"]["bounds"]["late_30"] == [0, 3]
    assert all(line["checks"] and not line["violations"] for line in manifest["audit"])
    assert manifest["certificate"]["status"] == "proved"


def test_violations_are_reported_and_do_not_fail_the_fit(cli, study):
    done = cli("fit", study, "--method", "quick-monotone", "--out", "model")
    assert done.returncode == 0
    assert "Strong: A case with late_90" in done.stdout
    assert load_model("model").manifest.params == {"n_estimators": 20}


def test_the_studys_tuning_is_applied_and_recorded(cli, write_study, tmp_path):
    study = write_study(tmp_path, top="tuning = { trials = 3 }")
    done = cli("fit", study, "--method", "logistic", "--out", tmp_path / "model")
    manifest = load_model(tmp_path / "model").manifest
    assert f"Tuning chose C = {manifest.tuned['C']}, fence = " in done.stdout
    assert manifest.params == manifest.tuned


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*training never saw")
@pytest.mark.parametrize("folder", sorted(VERSION_1.glob("*/")), ids=lambda folder: folder.name)
def test_version_1_folders_still_score_as_they_did(folder):
    for library in Recipe.find(folder.name).create().libraries:
        if library.version is None:
            pytest.skip(f"needs {library.install_command}")
    rows = pd.read_csv(VERSION_1 / "rows.csv", keep_default_na=False, na_values=[""])
    np.testing.assert_allclose(load_model(folder).predict(rows), rows[folder.name], atol=1e-6)


def test_a_model_replaces_an_earlier_one_and_nothing_else(cli, refusal, study, tmp_path):
    for method in ("logistic-pairwise", "logistic"):
        assert cli("fit", study, "--method", method, "--out", "model").returncode == 0
    assert {file.name for file in contents(tmp_path / "model")} == {"manifest.json", "linear.json"}

    (tmp_path / "model" / "notes.txt").write_text("mine")
    before = contents(tmp_path)
    for out, message in (("model", "'notes.txt'"), (".", "not part of"), ("loans.csv", "a file")):
        assert message in refusal("fit", study, "--method", "logistic", "--out", out)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--method", "quik-pairwise"], "Did you mean 'quick-pairwise'"),
        (["--method", "logistic", "--dataset", "loan"], "Did you mean 'loans'"),
        (["--method", "mine.py:Broken"], "mine.py, line 12, raised KeyError"),
    ],
)
def test_a_failed_fit_leaves_the_earlier_model(refusal, study, fitted, arguments, message):
    Path("mine.py").write_text(MINE)
    before = contents(shutil.copytree(fitted("logistic"), Path("model")))
    assert message in refusal("fit", study, *arguments, "--out", "model")
    assert contents(Path("model")) == before


def test_a_study_of_several_datasets_needs_one_named(refusal, tmp_path):
    assert "--dataset" in refusal("fit", "paper", "--method", "logistic", "--out", tmp_path / "m")


def test_a_users_method_needs_trust_unless_fitted_here_and_unchanged(
    cli, refusal, study, tmp_path, monkeypatch
):
    Path("mine.py").write_text(MINE)
    cli("fit", study, "--method", "mine.py:Mine", "--out", "model")
    Path("mine.py").unlink()
    assert cli("predict", "model", "loans.csv").returncode == 0
    for number, file in enumerate(("manifest.json", "method.py", "fitted/added")):
        with (shutil.copytree("model", Path(f"copy{number}")) / file).open("a") as stream:
            stream.write("\n")
        assert "--trust" in refusal("predict", f"copy{number}", "loans.csv")
    monkeypatch.setattr("pooch.os_cache", lambda _: tmp_path / "another user's cache")
    assert "--trust" in refusal("predict", "model", "loans.csv")
    Path("ran").unlink(missing_ok=True)

    # Changed source would run afresh, and a changed digest would let it.
    manifest = json.loads(Path("model/manifest.json").read_text())
    del manifest["files"]["method.py"]
    shutil.copytree("model", "changed")
    Path("changed/manifest.json").write_text(json.dumps(manifest))
    Path("changed/method.py").write_text(f"{MINE}\nprint({tmp_path.name!r})")
    assert "--trust" in refusal("predict", "changed", "loans.csv")
    assert "--trust" in refusal("audit", "changed", study)
    assert not Path("ran").exists()
    assert len(cli("predict", "changed", "loans.csv", "--trust").stdout.splitlines()) == 401
    assert Path("ran").exists()


def test_a_built_in_methods_folder_runs_no_code_that_is_put_in_it(cli, study, fitted):
    shutil.copytree(fitted("logistic"), "model")
    Path("model/method.py").write_text(f"{MINE}\n# planted")
    assert cli("predict", "model", "loans.csv", "--trust").returncode == 0
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("fitted/inner/lightgbm.txt", lambda text: text[:2000], "missing or damaged"),
        ("manifest.json", lambda text: text[:200], "is damaged"),
        ("manifest.json", lambda text: text.replace('"format": 1', '"format": 2'), "Upgrade"),
    ],
)
def test_a_damaged_or_newer_folder_is_refused(refusal, study, fitted, file, change, message):
    path = shutil.copytree(fitted("quick-pairwise"), Path("model")) / file
    path.write_text(change(path.read_text()))
    assert message in refusal("predict", "model", "loans.csv")
