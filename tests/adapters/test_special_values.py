from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from mgnam import Constraints, audit
from mgnam.model.losses import logistic
from mgnam_adapters import Training
from mgnam_adapters.explain import explain
from mgnam_adapters.registry import Recipe

CODES = {"major": (-9, -7, 9999), "minor": (98,)}  # no row holds -7 or 98
PAIR = Constraints(strong=[("major", "minor")])
METHODS = ["logistic-pairwise", "xgboost-pairwise", "lightgbm-pairwise", "catboost-pairwise"]
METHODS += ["lightgbm-monotone", "ebm-pairwise", "lmn-pairwise", "scorecard", "mgnam"]


@pytest.fixture(scope="module")
def training():
    """The codes' risks run against their order as numbers, and a missing value's lies between."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.integers(0, 4, (2400, 2)), columns=["major", "minor"], dtype=float)
    risk = logistic((X["major"] + 0.4 * X["minor"] - 2).to_numpy())
    for first, (code, rate) in enumerate({-9: 0.85, 9999: 0.15, np.nan: 0.5}.items()):
        X.loc[first::6, "major"], risk[first::6] = code, rate
    y = (random.random(len(X)) < risk).astype(float)
    return Training(X, y, PAIR.bounded_by(X), special_values=CODES)


@pytest.mark.parametrize("name", METHODS)
def test_each_code_keeps_its_own_risk_and_the_pair_its_scale(name, training, quick, tmp_path):
    adapter, X = quick(name), training.X
    adapter.fit(training).save(tmp_path)
    model = adapter.load(tmp_path)

    predicted, observed = (
        pd.Series(values).groupby(X["major"], dropna=False).mean()
        for values in (logistic(model.score(X)), training.y)
    )
    np.testing.assert_allclose(predicted, observed, atol=0.07)
    found = audit(model.score, X, PAIR, special_values=CODES, contexts=4).table.set_index("kind")
    kept = [kind for kind in found.index if adapter.claims.guarantee(kind) != "none"]
    assert found.loc[kept, "violations"].sum() == 0 < found.loc[kept, "checks"].min()


@pytest.mark.parametrize("name", ["logistic", "scorecard"])
def test_a_code_never_seen_in_training_is_not_read_as_an_amount(name, training, quick):
    scores = quick(name).fit(training).score(pd.DataFrame({"major": 1.0, "minor": [0, 98, 3.0]}))
    assert scores[0] < scores[1] < scores[2]


def test_explanations_name_the_users_features_and_draw_ordinary_values(training):
    frames = explain(Recipe.find("logistic").create().fit(training), training, training.X)
    assert frames["importance"]["feature"].tolist() == ["major", "minor"]
    assert set(frames["dependence"]["x"]) == {0, 1, 2, 3}


def test_a_feature_may_have_an_indicators_name(training):
    X = training.X.assign(**{"major is -9": np.arange(2400.0) % 5})
    model = Recipe.find("logistic").create().fit(replace(training, X=X))
    assert list(model.terms(X)) == [(name,) for name in X]
