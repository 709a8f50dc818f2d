import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from mgnam import Constraints
from mgnam_adapters import Training
from mgnam_adapters.registry import Recipe
from mgnam_adapters.tuning import tune

SOURCE = """
import numpy as np
from mgnam_adapters import Adapter, Model

FITS = []

class Level(Model):
    def __init__(self, level, seen):
        self.level, self.seen = level, seen

    def score(self, X):
        assert not self.seen & set(X["id"])
        return np.full(len(X), float(self.level))

class Constant(Adapter):
    defaults = {"level": 0, "unused": 0}
    search_space = {"level": range(10), "unused": range(10)}

    def fit(self, training):
        FITS.append(tuple(self.params.values()))
        return Level(self.params["level"], set(training.X["id"]))
"""
ROWS = 50


def constant(**params):
    recipe = Recipe("constant.py:Constant", params, SOURCE)
    fits = sys.modules[type(recipe.create().inner).__module__].FITS
    fits.clear()
    return recipe, fits


def training(y):
    X = pd.DataFrame({"id": np.arange(ROWS, dtype=float)})
    return Training(X, np.broadcast_to(y, ROWS).astype(float), Constraints(), "regression")


@pytest.mark.parametrize("trials", [1, 7])
def test_it_tries_as_many_candidates_as_asked_and_the_defaults_first(trials):
    recipe, fits = constant()
    tune(recipe, training(4), trials)
    assert len(set(fits)) == trials
    assert fits[0] == (0, 0)


def test_the_best_wins_and_stated_parameters_stay_fixed():
    recipe, fits = constant(unused=99)
    assert tune(recipe, training(4), 100) == {"level": 4}
    assert set(fits) == {(level, 99) for level in range(10)}


def test_the_defaults_win_a_tie():
    assert tune(constant(level=3)[0], training(4), 5) == {"unused": 0}


def test_the_loss_is_weighted():
    heavy = np.arange(ROWS) % 2
    weighted = replace(training(8 * heavy), weights=heavy + 1e-6)
    assert tune(constant(unused=0)[0], weighted, 10) == {"level": 8}


def test_nothing_is_fitted_without_trials_or_without_a_choice():
    assert tune(constant()[0], training(4), 0) == {}
    recipe, fits = constant(level=1, unused=1)
    assert tune(recipe, training(4), 5) == {}
    assert fits == []


def test_a_wrapped_method_is_tuned_in_its_own_space():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(80, 8))).add_prefix("x")
    constraints = Constraints(strong=[("x0", "x1")]).bounded_by(X)
    noise = Training(X, random.integers(0, 2, 80).astype(float), constraints)
    assert tune(Recipe.find("logistic-pairwise", {"fence": 0}), noise, 10)["C"] < 0.1
