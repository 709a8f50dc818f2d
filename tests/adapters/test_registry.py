import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from mgnam import Constraints, InputError
from mgnam_adapters import Library, Training, Unsupported, check_adapter
from mgnam_adapters.registry import BUILT_IN_METHODS, Recipe, method_names

MINE = """
from sklearn.ensemble import ExtraTreesClassifier as Forest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

pipeline = make_pipeline(StandardScaler(), LogisticRegression())
number = 3

class Mine(LogisticRegression):
    pass

class LabelsOnly:
    def fit(self, X, y):
        return self

def made(strength=1.0):
    return LinearSVC(C=strength)
"""
X = pd.DataFrame({"x": np.arange(20.0)})
TRAINING = Training(X, (X["x"] % 7 > 2).to_numpy(float), Constraints())


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "mine.py").write_text(MINE)
    return tmp_path


@pytest.mark.slow
def test_creating_every_built_in_imports_no_model_library():
    script = """
import sys
from mgnam_adapters.registry import BUILT_IN_METHODS, Recipe
for name in BUILT_IN_METHODS:
    Recipe.find(name).create()
heavy = {"torch", "xgboost", "lightgbm", "tensorflow", "interpret", "sklearn"}
heavy |= {"catboost", "ortools"}
print(*heavy.intersection(sys.modules))
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout.strip() == ""


@pytest.mark.parametrize("name", BUILT_IN_METHODS)
def test_every_built_in_refuses_an_unknown_parameter_and_accepts_its_search_space(name):
    with pytest.raises(InputError, match="no_such_thing"):
        Recipe.find(name, {"no_such_thing": 1}).create()
    adapter = Recipe.find(name).create()
    assert adapter.search_space
    for parameter, values in adapter.search_space.items():
        for value in values:
            assert Recipe.find(name, {parameter: value}).create().claims == adapter.claims


@pytest.mark.parametrize(
    ("use", "params", "message"),
    [
        ("xgbost-monotone", {}, "Did you mean 'xgboost-monotone'"),
        ("mine.py", {}, "mine.py:NAME"),
        ("absent.py:Mine", {}, "does not exist"),
        ("mine.py:Mien", {}, "Did you mean 'Mine'"),
        ("mine.py:number", {}, "is not a method"),
        ("mine.py:Mine", {"max_itr": 5}, "Did you mean 'max_iter'"),
        ("mine.py:pipeline", {"logisticregression_C": 5}, "Did you mean 'logisticregression__C'"),
    ],
)
def test_a_wrong_reference_is_explained(folder, use, params, message):
    with pytest.raises(InputError, match=message):
        Recipe.find(use, params, folder).create()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import mine", "line 1, raised ModuleNotFoundError.*not the files beside it"),
        ("x = 1\n1 / 0", "line 2, raised ZeroDivisionError"),
        ("class Model(:", "SyntaxError"),
        ("raise SystemExit(3)", "SystemExit"),
    ],
)
def test_a_file_that_fails_says_where(folder, source, message):
    (folder / "broken.py").write_text(source)
    with pytest.raises(InputError, match=message):
        Recipe.find("broken.py:Model", {}, folder).create()


def test_a_recipe_works_where_its_file_is_absent(folder):
    (folder / "mine.py").write_bytes(b"\xef\xbb\xbf" + MINE.replace("\n", "\r\n").encode())
    sent = pickle.dumps(Recipe.find("mine.py:Mine", {"C": 0.01}, folder))
    (folder / "mine.py").unlink()
    model = pickle.loads(sent).create().fit(TRAINING)
    assert model.estimator.C == 0.01
    np.testing.assert_allclose(model.score(X), model.estimator.decision_function(X))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "params", "declined"),
    [
        ("Mine", {}, {"regression"}),
        ("Forest", {"n_estimators": 10, "min_weight_fraction_leaf": 0.02}, {"regression"}),
        ("pipeline", {"logisticregression__C": 2}, {"regression"}),
        ("made", {"strength": 0.1}, {"regression"}),
        ("KNeighborsClassifier", {}, {"regression", "weights"}),
        ("Ridge", {}, {"classification"}),
    ],
)
def test_a_plain_estimator_keeps_the_contract(folder, name, params, declined):
    assert check_adapter(f"{folder / 'mine.py'}:{name}", **params).keys() == declined


def test_an_estimator_follows_the_seed_unless_it_states_its_own(folder):
    def scores(seed, **params):
        adapter = Recipe.find("mine.py:Forest", {"n_estimators": 3} | params, folder).create()
        return adapter.fit(replace(TRAINING, seed=seed)).score(X + 0.5).tolist()

    assert scores(0) != scores(1)
    assert scores(0, random_state=5) == scores(1, random_state=5)


def test_a_classifier_without_scores_is_skipped(folder):
    with pytest.raises(Unsupported, match="needs `predict_proba` or `decision_function`"):
        Recipe.find("mine.py:LabelsOnly", {}, folder).create().fit(TRAINING)


def test_an_installed_package_adds_a_method_but_replaces_none(tmp_path, monkeypatch):
    (tmp_path / "acme_methods.py").write_text(MINE)
    info = tmp_path / "acme-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: acme\nVersion: 1.0\n")
    points = "acme = acme_methods:Mine\nlogistic = acme_methods:Mine\nlost = acme_methods:Lost"
    (info / "entry_points.txt").write_text(f"[mgnam.methods]\n{points}\n")
    monkeypatch.syspath_prepend(tmp_path)

    assert method_names() == [*BUILT_IN_METHODS, "acme", "lost"]
    assert Recipe.find("acme").source == MINE
    assert type(Recipe.find("acme").create().fit(TRAINING).estimator).__name__ == "Mine"
    assert Recipe.find("logistic").source == ""
    with pytest.raises(InputError, match="failed to load"):
        Recipe.find("lost")


def test_a_build_without_gpu_code_counts_as_the_library(tmp_path, monkeypatch):
    info = tmp_path / "acme_cpu-3.1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: acme-cpu\nVersion: 3.1\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert (Library("acme", "acme").version, Library("acm", "acm").version) == ("3.1", None)


def test_a_created_method_can_be_pickled():
    adapter = pickle.loads(pickle.dumps(Recipe.find("logistic", {"C": 0.5}).create()))
    assert adapter.params["C"] == 0.5
