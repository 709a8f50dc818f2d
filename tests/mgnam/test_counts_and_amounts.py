import numpy as np
import pandas as pd
import pytest

from mgnam import Constraints, InputError, MGNAMRegressor, audit, load

RISING = Constraints(strong=[("claims", "fines")], decreasing=["age"])


@pytest.fixture(scope="module")
def policies():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.integers(0, 4, (4000, 2)), columns=["claims", "fines"])
    X["age"] = random.uniform(18, 80, len(X))
    rate = np.exp(0.5 * X["claims"] + 0.2 * X["fines"] - X["age"] / 40).to_numpy()
    years = random.uniform(0.05, 2, len(X))
    counts = random.poisson(rate * years)
    targets = {
        "poisson": counts,
        "gamma": random.gamma(3 * years, rate / 3),
        "tweedie": random.gamma(counts, 1),
    }
    return X, rate, years, targets


@pytest.mark.parametrize("loss", ["poisson", "gamma", "tweedie"])
def test_the_rate_for_one_unit_of_exposure_is_recovered(policies, loss, tmp_path):
    X, rate, years, targets = policies
    model = MGNAMRegressor(RISING, loss=loss, random_state=0).fit(X, targets[loss], exposure=years)
    predicted = model.predict(X)
    assert np.abs(np.log(predicted / rate)).mean() < 0.08  # a constant gives 0.6
    assert np.allclose(np.log(predicted), model.contributions(X).sum(axis=1) + model.intercept_)
    assert audit(model.predict_score, X, RISING, contexts=4).violations == 0
    model.save(tmp_path / "model")
    assert np.array_equal(load(tmp_path / "model").predict(X), predicted)


def test_claims_total_the_observed_ones_in_any_unit(policies):
    X, _, years, targets = policies
    model = MGNAMRegressor(RISING, loss="poisson", enforcement="construction", random_state=0)
    by_year = model.fit(X, targets["poisson"], exposure=years).predict(X)
    assert by_year @ years == pytest.approx(targets["poisson"].sum(), rel=1e-3)
    by_day = model.fit(X, 1e-9 * targets["poisson"], exposure=365 * years).predict(X)
    assert 365e9 * by_day == pytest.approx(by_year, rel=1e-3)


@pytest.mark.parametrize(
    ("loss", "y", "exposure", "message"),
    [
        ("poisson", [1, -1, 0], [1, 2, 1], "zero or more for the poisson loss, but holds -1"),
        ("gamma", [1, 0, 2], None, "above zero"),
        ("poisson", [1, 0, 2], [1, -1, 1], "Exposures must not be negative"),
        ("poisson", [1, 0, 2], [1, 1, 0], "exposure is zero in 1 rows"),
        ("poisson", [1, 0, 2], [1, np.nan, 1], "exposure needs a finite number"),
        ("poisson", [1, 0, 2], [1, 1], "exposure has shape"),
        ("log", [1, 0, 1], None, "`loss` must be one of 'squared'"),
    ],
)
def test_impossible_targets_and_exposures_are_refused(loss, y, exposure, message):
    with pytest.raises(InputError, match=message):
        MGNAMRegressor(loss=loss).fit(np.eye(3), y, exposure=exposure)


def test_a_row_without_exposure_or_claims_is_left_out():
    model = MGNAMRegressor(loss="poisson").fit(np.ones((3, 1)), [1, 0, 5], exposure=[1, 0, 2])
    assert model.predict(np.ones((1, 1))) == pytest.approx(2)
