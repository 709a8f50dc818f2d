import numpy as np
import pytest
from scipy.special import expit
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_curve

from mgnam.fairness.groups import GroupedRows
from mgnam_bench import disparities, load_results
from mgnam_bench.statistics.curves import CUTOFFS, curves
from mgnam_bench.statistics.predictions import Predictions


@pytest.fixture(scope="module")
def dataset(result_folder):
    return load_results(result_folder(repeats=1)).lock.datasets["loans"]


def predictions(decimals, weighted):
    rng = np.random.default_rng(0)
    group, score = rng.integers(2, size=1000), rng.normal(size=1000)
    y = 1.0 * (score + rng.logistic(size=1000) > 0)
    weights = rng.random(1000) if weighted else np.ones(1000)
    groups = [(["g=0", "g=1"], GroupedRows(group, 2, 0, weights))]
    return Predictions(y, (score + group).round(decimals), weights, groups), group


def test_roc_is_scikit_learns_with_weights_and_ties(dataset):
    test, _ = predictions(decimals=1, weighted=True)
    x, found = curves(dataset, [test]).roc
    false, true, _ = roc_curve(test.y, test.score, sample_weight=test.weights)
    np.testing.assert_allclose(found, np.interp(x, false, true))


def test_calibration_is_scikit_learns(dataset):
    test, _ = predictions(decimals=12, weighted=False)
    expected = calibration_curve(test.y, expit(test.score), n_bins=10, strategy="quantile")
    np.testing.assert_allclose(curves(dataset, [test]).calibration, expected[::-1])


@pytest.mark.parametrize("favorable", [0, 1])
def test_the_air_curve_passes_through_the_air_at_each_cutoff(dataset, favorable):
    test, group = predictions(decimals=0, weighted=True)  # some rows sit exactly on 0.5
    _, air = curves(dataset.model_copy(update={"favorable": favorable}), [test]).air["g=1"]
    for at in (29, 49, 69):
        arguments = test.y, expit(test.score), group, 0, CUTOFFS[at], favorable
        assert air[at] == pytest.approx(disparities(*arguments, weights=test.weights).air[1])
    assert np.isnan(air[-favorable])  # hardly anyone is favored there
