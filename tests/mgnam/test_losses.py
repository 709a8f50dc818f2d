import pickle

import numpy as np
import pytest
from sklearn import metrics

from mgnam import InputError
from mgnam.model.losses import LOSSES, loss_named

POWERS = {"squared": 0, "poisson": 1, "tweedie": 1.5, "gamma": 2}


def sample(name):
    random = np.random.default_rng(0)
    y = random.gamma(2, size=50) * (name == "gamma" or random.random(50) < 0.6)
    return (y > 1) * 1.0 if name == "log" else y, random.normal(size=50), random.random(50)


@pytest.mark.parametrize("name", LOSSES)
def test_derivatives_are_those_of_the_value(name):
    loss, (y, score, _), step = loss_named(name), sample(name), 1e-5
    for function, derivative in [(loss.value, loss.gradient), (loss.gradient, loss.curvature)]:
        slope = (function(y, score + step) - function(y, score - step)) / (2 * step)
        assert derivative(y, score) == pytest.approx(slope, abs=1e-7)
    assert loss.information(score) == pytest.approx(loss.curvature(loss.mean(score), score))
    assert loss.score(loss.mean(score)) == pytest.approx(score)
    assert pickle.loads(pickle.dumps(loss)) is loss


@pytest.mark.parametrize("name", LOSSES)
def test_deviance_agrees_with_scikit_learn(name):
    loss, (y, score, weights) = loss_named(name), sample(name)
    arguments = {"sample_weight": weights}
    if name == "log":
        deviance = 2 * metrics.log_loss(y, loss.mean(score), **arguments)
        explained = metrics.d2_log_loss_score(y, loss.mean(score), **arguments)
    else:
        deviance = metrics.mean_tweedie_deviance(
            y, loss.mean(score), power=POWERS[name], **arguments
        )
        explained = metrics.d2_tweedie_score(y, loss.mean(score), power=POWERS[name], **arguments)
    assert loss.deviance(y, score, weights) == pytest.approx(deviance)
    assert loss.explained(y, score, weights) == pytest.approx(explained)
    best = np.full(50, loss.best_constant(y, weights))
    assert weights @ loss.gradient(y, best) == pytest.approx(0, abs=1e-10)


@pytest.mark.parametrize(
    ("name", "y", "message"),
    [
        ("poisson", [1, -2], "zero or more for the poisson loss, but holds -2"),
        ("tweedie", [0, 0], "zero in every row"),
        ("gamma", [1, 0], "above zero"),
        ("poison", [1], "Did you mean 'poisson'"),
    ],
)
def test_invalid_targets_are_refused(name, y, message):
    with pytest.raises(InputError, match=message):
        loss_named(name).check(np.array(y, dtype=float))
