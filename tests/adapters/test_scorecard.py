import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from mgnam import Constraints, audit
from mgnam.model.losses import logistic
from mgnam_adapters import Training

pytestmark = pytest.mark.slow
RANDOM = np.random.default_rng(0)
INCOME = RANDOM.normal(size=3000)
X = pd.DataFrame({"income": INCOME, "debt": INCOME + RANDOM.normal(0, 0.5, 3000)})
# Risk rises with debt taken alone, and falls with it at any one income.
Y = (3 * X["income"] - 1.5 * X["debt"] + RANDOM.logistic(size=3000) > 0).to_numpy(float)


def fit(quick, X, y, constraints=None, task="classification", **fields):
    constraints = (constraints or Constraints()).bounded_by(X)
    return quick("scorecard").fit(Training(X, y, constraints, task, **fields))


def the_librarys_own():
    optbinning = pytest.importorskip("optbinning")
    rising = {name: {"monotonic_trend": "ascending"} for name in X}
    binning = optbinning.BinningProcess(
        list(X), max_n_prebins=8, min_prebin_size=0.01, binning_fit_params=rising
    )
    return optbinning.Scorecard(binning, LogisticRegression()).fit(X, Y)


def test_monotone_bins_alone_guarantee_nothing_and_signed_coefficients_do(quick):
    rising = Constraints(increasing=["income", "debt"])
    assert audit(the_librarys_own().decision_function, X, rising).violations > 0
    assert audit(fit(quick, X, Y, rising).score, X, rising).violations == 0


def test_without_constraints_it_is_the_librarys_scorecard(quick):
    difference = fit(quick, X, Y).score(X) - the_librarys_own().decision_function(X)
    assert np.abs(difference).mean() < 0.05


def test_directions_hold_under_uneven_weights_and_pure_bins(quick):
    falling = Constraints(decreasing=["x"])
    for seed in range(10):
        random = np.random.default_rng(seed)
        rows = pd.DataFrame({"x": random.integers(0, 12, 400)}, dtype=float)
        y = (random.random(400) < 0.5 - rows["x"] / 24).to_numpy(float)
        model = fit(quick, rows, y, falling, weights=random.lognormal(0, 3, 400))
        assert (np.diff(model.score(pd.DataFrame({"x": np.arange(-1.0, 13)}))) <= 0).all()


def test_a_missing_value_has_the_risk_of_its_rows(quick):
    holes = X[["income"]].mask(pd.Series(Y * RANDOM.random(3000) > 0.9, name="income").to_frame())
    assert logistic(fit(quick, holes, Y).score(holes[holes["income"].isna()])).min() > 0.97


def test_values_that_float32_cannot_tell_apart_are_cut(quick):
    stamps = pd.DataFrame({"time": 1.7e15 + np.arange(300)})
    y = (np.arange(300) >= 120).astype(float)
    assert fit(quick, stamps, y, task="regression").score(stamps) == pytest.approx(y, abs=0.02)


def test_hundreds_of_rare_levels_fit_no_noise(quick):
    codes = X.assign(code=pd.Categorical(RANDOM.integers(0, 700, 3000).astype(str)))
    assert fit(quick, codes, Y).contributions(codes)["code"].std() < 0.05


def test_empty_and_constant_features_add_nothing(quick):
    flat = X.assign(empty=np.nan, constant=1.0, unknown=pd.Categorical([None] * 3000))
    assert fit(quick, flat, Y).score(flat) == pytest.approx(fit(quick, X, Y).score(X), abs=1e-4)
