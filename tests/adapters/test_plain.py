import numpy as np
import pandas as pd
import pytest

from mgnam import Constraints
from mgnam.importers.columns import NoPlainForm
from mgnam_adapters.contract import Training
from mgnam_adapters.registry import Recipe

FEW = {"n_estimators": 12, "early_stopping_rounds": 0}
QUICK_EBM = {"outer_bags": 1, "max_rounds": 5, "interactions": 2, "smoothing_rounds": 0}


def table(rows, seed, levels):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "a": rng.poisson(1, rows).astype(float),
            "b": rng.exponential(2, rows).round(1),
            "z": rng.standard_t(2, rows).round(2),
            "g": pd.Categorical(rng.choice(levels, rows)),
        }
    )
    signal = X.a + X.b / 3 + np.sin(X.z) * (X.g == "Öland") + (X.g == "01")
    X.loc[X.index % 11 == 0, "a"] = 98
    return X.mask(rng.random(X.shape) < 0.1), (signal + rng.logistic(size=rows) > 2).to_numpy(float)


def fitted(method, params):
    for library in Recipe(method, params).create().libraries:
        pytest.importorskip(library.module)
    X, y = table(400, 0, ["01", "1", "Öland", "west", "WEST", "NA"])
    constraints = Constraints(strong=[("a", "b")]).bounded_by(X[X.a != 98])
    training = Training(X, y, constraints, special_values={"a": [96, 98]})
    return Recipe(method, params).create().fit(training)


@pytest.mark.parametrize(
    ("method", "params"),
    [
        ("logistic", {}),
        ("logistic-pairwise", {}),
        ("xgboost", FEW | {"booster": "dart", "rate_drop": 0.3}),
        ("xgboost-pairwise", FEW),
        ("lightgbm", FEW | {"zero_as_missing": True, "min_data_per_group": 5}),
        ("lightgbm-pairwise", FEW | {"min_data_per_group": 5}),
        ("catboost-pairwise", FEW),
        ("catboost-monotone", FEW | {"one_hot_max_size": 2, "max_ctr_complexity": 3}),
        pytest.param("scorecard", {}, marks=pytest.mark.slow),
        pytest.param("ebm-pairwise", QUICK_EBM, marks=pytest.mark.slow),
    ],
)
def test_the_plain_form_scores_new_rows_as_the_model_does(method, params):
    model = fitted(method, params)
    X, _ = table(500, 1, ["unseen", "WEST", "Öland", "01", "1"])
    assert np.ptp(model.score(X)) > 0.3
    np.testing.assert_allclose(model.plain().scores(X), model.score(X), atol=1e-6)


def test_linear_leaves_have_no_plain_form():
    with pytest.raises(NoPlainForm, match="linear leaves"):
        fitted("lightgbm", FEW | {"linear_tree": True}).plain()
