import numpy as np
import pandas as pd
import pytest

from mgnam import Constraints
from mgnam_adapters import Adapter, Model, Training
from mgnam_adapters.readability import instability
from mgnam_bench.report.figures.transparency import unbeaten

STUDY = """
methods = ["logistic", { name = "trees", use = "lightgbm", params = { n_estimators = 40 } }]
repeats = 2
[datasets.gate]
path = "gate.csv"
target = "y"
task = "regression"
"""


@pytest.mark.slow
@pytest.mark.usefixtures("in_process")
def test_a_study_measures_transparency_on_its_first_repeat(cli, tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (400, 2)), columns=["a", "b"])
    X.assign(y=X.a**2 + X.a * X.b).to_csv(tmp_path / "gate.csv", index=False)
    (tmp_path / "study.toml").write_text(STUDY)
    assert cli("run", tmp_path / "study.toml", "--out", tmp_path / "r", "--jobs", 1).returncode == 0
    scores = pd.read_csv(tmp_path / "r" / "scores.csv")
    scores = scores[scores["metric"].isin(["turns", "interaction_share", "instability"])]
    assert scores["repeat"].tolist() == [0] * 6
    value = scores.set_index(["method", "metric"])["value"]
    assert value["logistic", "turns"] == value["logistic", "interaction_share"] == 0
    assert value["trees", "turns"] >= 1
    assert value["trees", "interaction_share"] > 0.1
    assert (tmp_path / "r" / "figures" / "gate-transparency.svg").exists()


def test_the_refit_has_another_seed_and_95_percent_of_the_rows():
    class Follows(Model):
        def __init__(self, name):
            self.name = name

        def score(self, X):
            return X[self.name].to_numpy()

    class Fickle(Adapter):
        def fit(self, training):
            assert (len(training.X), training.X["a"].nunique(), training.seed) == (190, 190, 4)
            return Follows("b")

    X = pd.DataFrame({"a": np.arange(200.0), "b": np.arange(200.0)})
    training = Training(X, np.zeros(200), Constraints(), seed=3)
    assert instability(Fickle(), Follows("a"), training, X, None) == 1


def test_the_marked_methods_are_those_that_nothing_beats_on_both():
    accuracy = np.array([0.9, 0.8, 0.8, 0.8, 0.7, 0.95])
    turns = np.array([9, 2, 2, 3, 2, np.nan])
    assert unbeaten(accuracy, turns).tolist() == [True, True, True, False, False, False]
