import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from mgnam.fairness.groups import Comparison
from mgnam.fairness.steering import steering_offset
from mgnam.fairness.tradeoff import Tradeoff


def applicants(rows, seed=0):
    random = np.random.default_rng(seed)
    is_own = random.random(rows) < 0.4
    X = pd.DataFrame({"debt": random.normal(size=rows), "proxy": random.normal(is_own * 1.5)})
    risk = (2 * X["debt"] + 0.5 * X["proxy"]).to_numpy()
    return X, 1.0 * (risk + random.logistic(size=rows) > 0), risk, is_own


def test_only_rows_near_the_cutoff_are_pushed_and_by_their_features_alone():
    X, y, risk, is_own = applicants(1000)
    twice = pd.concat([X, X], ignore_index=True), np.tile(y, 2)
    pull = np.append(is_own, X["proxy"] > 0.75) - 0.4
    offset, of_twins = steering_offset(*twice, pull, flagged_share=0.3).reshape(2, -1)
    np.testing.assert_array_equal(offset, of_twins)
    distance = np.abs(risk - np.quantile(risk, 0.7)) / risk.std()
    assert np.abs(offset[distance > 1.5]).mean() < np.abs(offset[distance < 0.3]).mean() / 10
    assert np.corrcoef(offset[distance < 0.3], X["proxy"][distance < 0.3])[0, 1] > 0.6
    assert offset.mean() == pytest.approx(0, abs=1e-12)


@pytest.mark.slow
def test_steering_takes_many_levels_empty_columns_weights_and_an_offset():
    X, y, risk, is_own = applicants(600)
    X = X.assign(offset=pd.Categorical(np.arange(600) % 300), empty=np.nan)
    weights = np.arange(600) % 3
    offset = steering_offset(X, y, is_own - 0.4, 0.3, weights, risk)
    assert offset.std() > 0.05
    assert np.average(offset, weights=weights) == pytest.approx(0, abs=1e-12)


def test_standard_errors_match_the_spread_between_samples():
    def measured(seed):
        _, y, risk, is_own = applicants(500, seed)
        groups = {"own": Comparison(is_own, ~is_own)}
        found = Tradeoff.measure(y, risk, risk < 1, np.ones(500), groups)
        return found, y, risk

    found, y, risk = measured(0)
    assert found.auc.value == pytest.approx(roc_auc_score(y, risk))
    airs = [measured(seed)[0].lowest_air.value for seed in range(100)]
    assert found.lowest_air.standard_error == pytest.approx(np.std(airs), rel=0.2)
