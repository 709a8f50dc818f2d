import math

import numpy as np
import pytest
from scipy.special import expit
from sklearn import metrics

from mgnam_bench.analysis.metrics import fit_metrics


@pytest.fixture(params=["equal", "unequal"])
def weights(request):
    return np.ones(500) if request.param == "equal" else np.random.default_rng(1).random(500)


def test_classification_agrees_with_scikit_learn_on_tied_scores(weights):
    rng = np.random.default_rng(0)
    score = rng.normal(size=500).round(1)
    y = 1.0 * (score + rng.logistic(size=500) > 0)
    probability, weighted = expit(score), {"sample_weight": weights}
    accuracy = metrics.accuracy_score(y, probability >= 0.5, **weighted)
    assert fit_metrics("classification", y, score, weights) == pytest.approx(
        {
            "auc": metrics.roc_auc_score(y, score, **weighted),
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
    assert fit_metrics("regression", y, score, weights) == pytest.approx(
        {
            "rmse": metrics.root_mean_squared_error(y, score, **weighted),
            "mae": metrics.mean_absolute_error(y, score, **weighted),
            "r2": metrics.r2_score(y, score, **weighted),
        }
    )


def test_a_confident_mistake_has_a_finite_loss():
    found = fit_metrics("classification", np.array([0.0, 1]), np.array([800.0, 900]), np.ones(2))
    assert (found["log_loss"], found["auc"]) == (400, 1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("task", "metric"), [("classification", "auc"), ("regression", "r2")])
def test_a_constant_target_leaves_the_metric_undefined(task, metric):
    assert math.isnan(fit_metrics(task, np.ones(3), np.arange(3.0), np.ones(3))[metric])
