"""Calling the library, with the study's loss and with validation rows that follow its split."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor
from joblib import parallel_config

from mgnam.folds import Splitter
from mgnam_adapters.contract import Training
from mgnam_adapters.shared.encoding import Encoder
from mgnam_adapters.shared.folds import splitter_of, warn_of_no_folds
from mgnam_adapters.shared.targets import row_weights

OBJECTIVES = {
    "log": "log_loss",
    "squared": "rmse",
    "poisson": "poisson_deviance",
    "gamma": "gamma_deviance",
    "tweedie": "tweedie_deviance:variance_power={power}",
}
VALIDATION_SHARE = 0.15  # the library's own
ROUNDS_WITHOUT_STOPPING = 100


def fit_library_model(training: Training, params: Mapping[str, Any]) -> tuple[Any, Encoder]:
    training = training.take(np.flatnonzero(row_weights(training)))  # it refuses a weight of 0
    splitter = splitter_of(training)
    needs_our_bags = splitter.is_blocked or splitter.copies is not None
    bags = _bags(splitter, params["outer_bags"], training.seed) if needs_our_bags else None
    if needs_our_bags and bags is None:
        warn_of_no_folds(training)
        unstopped = {"validation_size": 0, "early_stopping_rounds": 0, "outer_bags": 1}
        params = {"max_rounds": ROUNDS_WITHOUT_STOPPING, **params, **unstopped}
    X, signs = training.X, training.constraints.signs
    encoder, classifies = Encoder.fit(X), training.objective.classifies
    ebm = (ExplainableBoostingClassifier if classifies else ExplainableBoostingRegressor)(
        feature_types=["nominal" if name in encoder.levels else "continuous" for name in X],
        monotone_constraints=[signs.get(name, 0) for name in X],
        objective=OBJECTIVES[training.loss].format(power=training.tweedie_power),
        n_jobs=training.threads,
        random_state=training.seed,
        **params,
    )
    # Threads, because processes of the library's own would outlive a killed worker.
    with parallel_config(backend="threading"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Missing values detected")  # about its own plots
        ebm.fit(encoder.codes(X), training.y, sample_weight=training.relative_weights, bags=bags)
    return ebm, encoder


def _bags(splitter: Splitter, count: int, first_seed: int) -> np.ndarray | None:
    """A column per bag: 1 for a row to fit on, -1 for one to validate on. None if no fold exists.

    Bags hold out different groups. In time they are cut at different points, or all would be one.
    """
    spread = np.linspace(0, 2, count + 2)[1:-1] if splitter.times is not None else np.ones(count)
    shares = enumerate(VALIDATION_SHARE * spread, start=first_seed)
    folds = [fold for seed, share in shares if (fold := splitter.validation(share, seed))]
    if not folds:
        return None
    bags = np.zeros((len(splitter.y), count), np.int8)
    for bag in range(count):
        fitted, validated = folds[bag % len(folds)]
        bags[fitted, bag], bags[validated, bag] = 1, -1
    return bags
