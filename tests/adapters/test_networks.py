"""What the conformance suite does not cover."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from mgnam import Constraints, InputError
from mgnam_adapters import Training
from mgnam_adapters.methods import networks

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def training():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.integers(0, 5, (300, 3)).astype(float), columns=["a", "b", "c"])
    y = (X["b"] - X["a"] + random.logistic(size=300) > 0).to_numpy(dtype=float)
    return Training(X, y, Constraints(strong=[("a", "b")]).bounded_by(X))


@pytest.mark.parametrize(
    ("adapter", "status", "domain", "shapes"),
    [
        (networks.NAM, "refuted", [0, 4], ["a", "b", "c"]),
        (networks.MGNAM, "proved", [0, 4], ["a + b", "c"]),
        (networks.ConstructedMGNAM, "proved", [None, None], ["a + b", "c"]),
    ],
)
def test_certificates_and_shapes(training, adapter, status, domain, shapes):
    model = adapter().fit(training)
    assert (model.certificate["status"], model.certificate["domain"]["a"]) == (status, domain)
    assert sorted(model.internals(training.X)["shapes"]["term"].unique()) == shapes


def test_the_black_box_offers_no_proof_or_split(training):
    model = networks.FCNN(width=2).fit(training)
    assert (model.certificate, model.contributions(training.X)) == (None, None)
    assert model.parameters == 2 * (3 + 1) + 2 + 1


def test_the_unit_of_the_weights_does_not_matter(training):
    weights = 1.0 + np.arange(300) % 3
    small, large = (
        networks.NAM().fit(replace(training, weights=weights * 2.0**k)) for k in (-9, 9)
    )
    assert np.array_equal(small.score(training.X), large.score(training.X))


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"widht": 3}, "Did you mean 'width'"),
        ({"width": 0}, "from 1"),
        ({"enforcement": "x"}, "no"),
    ],
)
def test_bad_parameters_are_refused_before_fitting(params, message):
    with pytest.raises(InputError, match=message):
        networks.MGNAM(**params)


def test_a_saved_network_is_loaded_scored_and_explained_without_torch(training, tmp_path):
    model = networks.MGNAM(max_iter=3).fit(training)
    model.save(tmp_path)
    script = """
import pathlib, sys, pandas
from mgnam_adapters.registry import Recipe
model = Recipe.find("mgnam").create().load(pathlib.Path(sys.argv[1]))
row = pandas.DataFrame({"a": [1.0], "b": 2.0, "c": 3.0})
print(model.score(row)[0], len(model.terms(row)), model.certificate["status"])
assert not {"torch", "sklearn"} & set(sys.modules)
"""
    said = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True).split()
    expected = model.score(pd.DataFrame({"a": [1.0], "b": 2.0, "c": 3.0}))[0]
    assert said == [str(expected), "2", "proved"]
