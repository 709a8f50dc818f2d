"""The measures of a fitted method's transparency that a study records."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mgnam.explain import readability
from mgnam_adapters.contract import Adapter, Model, Training

KEPT_SHARE = 0.95  # of the rows, in the refit


def shape_measures(model: Model, training: Training) -> dict[str, float]:
    X, codes = training.X, training.special_values
    return {
        "turns": readability.turns(model.score, X, codes),
        "interaction_share": readability.interaction_share(
            model.score, X, training.constraints, codes
        ),
    }


def instability(
    adapter: Adapter, model: Model, training: Training, X_test: pd.DataFrame, favorable: int | None
) -> float:
    """It costs one more fit. With no direction stated, it is about the highest scores."""
    seed = (training.seed + 1) % 2**32
    order = np.random.default_rng(seed).permutation(len(training.y))
    kept = np.sort(order[: round(KEPT_SHARE * len(order))])
    refitted = adapter.fit(replace(training.take(kept), seed=seed))
    return readability.instability(
        model.score,
        refitted.score,
        X_test,
        favorable or 0,
        training.special_values,
        training.objective.link,
    )
