import math

import numpy as np
import pytest
from scipy.special import expit
from sklearn import metrics

from mgnam.model.losses import loss_named
from mgnam.model.metrics import metrics_of


def fit_metrics(loss, *rows):
    return metrics_of(loss_named(loss)).measure(*rows)


@pytest.fixture(params=["equal", "unequal"])
def weights(request):
    return np.ones(500) if request.param == "equal" else np.random.default_rng(1).random(500)


def test_classification_agrees_with_scikit_learn_on_tied_scores(weights):
    rng = np.random.default_rng(0)
    score = rng.normal(size=500).round(1)
    y = 1.0 * (score + rng.logistic(size=500) > 0)
    probability, weighted = expit(score), {"sample_weight": weights}
    accuracy = metrics.accuracy_score(y, probability >= 0.5, **weighted)
    false, true, _ = metrics.roc_curve(y, score, **weighted)
    assert fit_metrics("log", y, score, weights) == pytest.approx(
        {
            "auc": metrics.roc_auc_score(y, score, **weighted),
            "gini": 2 * metrics.roc_auc_score(y, score, **weighted) - 1,
            "ks": np.abs(true - false).max(),
            "accuracy": accuracy,
            "error": 1 - accuracy,
            "log_loss": metrics.log_loss(y, probability, **weighted),
            "brier": metrics.brier_score_loss(y, probability, **weighted),
        },
        abs=1e-12,
    )


def test_regression_agrees_with_scikit_learn_far_from_zero(weights):
    rng = np.random.default_rng(0)
    y = 1e9 + rng.normal(size=500)
    score, weighted = y + rng.normal(size=500), {"sample_weight": weights}
    assert fit_metrics("squared", y, score, weights) == pytest.approx(
        {
            "rmse": metrics.root_mean_squared_error(y, score, **weighted),
            "mae": metrics.mean_absolute_error(y, score, **weighted),
            "r2": metrics.r2_score(y, score, **weighted),
        }
    )


def test_a_confident_mistake_has_a_finite_loss():
    found = fit_metrics("log", np.array([0.0, 1]), np.array([800.0, 900]), np.ones(2))
    assert (found["log_loss"], found["auc"]) == (400, 1)


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("loss", "metric"), [("log", "auc"), ("log", "ks"), ("squared", "r2"), ("poisson", "d2")]
)
def test_a_constant_target_leaves_the_metric_undefined(loss, metric):
    assert math.isnan(fit_metrics(loss, np.ones(3), np.arange(3.0), np.ones(3))[metric])


@pytest.mark.parametrize(("loss", "power"), [("poisson", 1), ("tweedie", 1.5), ("gamma", 2)])
def test_log_link_losses_agree_with_scikit_learn_on_a_resample_too(weights, loss, power):
    rng = np.random.default_rng(0)
    score = rng.normal(size=500)
    y, predicted = rng.poisson(np.exp(score)) + 0.1 * (loss == "gamma"), np.exp(score)
    own = metrics_of(loss_named(loss))
    terms = own.row_terms(y, score, weights)
    for drawn in (weights, weights * rng.poisson(1, 500)):
        weighted = {"sample_weight": drawn}
        assert own.from_means(terms @ drawn / drawn.sum()) == pytest.approx(
            {
                "d2": metrics.d2_tweedie_score(y, predicted, power=power, **weighted),
                "deviance": metrics.mean_tweedie_deviance(y, predicted, power=power, **weighted),
                "predicted_over_observed": (predicted @ drawn) / (y @ drawn),
                "rmse": metrics.root_mean_squared_error(y, predicted, **weighted),
                "mae": metrics.mean_absolute_error(y, predicted, **weighted),
            }
        )
