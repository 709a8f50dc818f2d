"""Pickles that the first release wrote, with the scores that it gave."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import mgnam
from mgnam.estimators.settings import ESTIMATORS

FOLDER = Path(__file__).parents[1] / "fixtures" / "pickles-v1"
SCORED = pd.read_csv(FOLDER / "scores.csv")
ROWS = SCORED.drop(columns=ESTIMATORS)


def unpickled(name):
    return pickle.loads((FOLDER / f"{name}.pickle").read_bytes())


@pytest.mark.parametrize("name", ESTIMATORS)
def test_an_estimator_keeps_its_scores_and_can_be_saved_again(name, tmp_path):
    model = unpickled(name)
    model.save(tmp_path / "model")
    for copy in (model, pickle.loads(pickle.dumps(model)), mgnam.load(tmp_path / "model")):
        assert type(copy) is getattr(mgnam, name)
        scores = getattr(copy, "decision_function", copy.predict)(ROWS[ROWS.columns[::-1]])
        assert scores == pytest.approx(SCORED[name].to_numpy(), abs=1e-12)
        assert np.allclose(copy.contributions(ROWS).sum(axis=1) + copy.intercept_, scores)
        is_proved = name.startswith(("MGNAM", "FCNN"))
        assert copy.certificate_.status == ("proved" if is_proved else "refuted")


def test_an_unfitted_estimator_takes_the_defaults_of_newer_settings():
    model = clone(unpickled("unfitted"))
    assert model.get_params() == mgnam.MGNAMRegressor(model.constraints, width=3).get_params()
    assert model.fit(ROWS, range(len(ROWS))).certificate_.status == "proved"


def test_dominance_sums_keep_their_columns():
    sums, expected = unpickled("DominanceSums"), pd.read_csv(FOLDER / "sums.csv")
    assert np.array_equal(sums.transform(ROWS.drop(columns="region")), expected, equal_nan=True)
    assert list(sums.get_feature_names_out()) == list(expected)
