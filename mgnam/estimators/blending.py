"""Estimators fitted to parts of one table, and their weighted mean as one estimator."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mgnam.estimators.base import NetworkEstimator
from mgnam.model.fitted import Fit


def fit_part(
    estimator: NetworkEstimator,
    is_fitted: np.ndarray,
    X: pd.DataFrame,
    y: np.ndarray,
    sample_weight: np.ndarray | None = None,
    offset: np.ndarray | None = None,
    **by_row: Any,
) -> NetworkEstimator:
    """Fit to the rows that `is_fitted` marks. All rows give the features' levels and scales."""
    for amounts in (sample_weight, by_row.get("exposure")):
        if amounts is not None:
            is_fitted = is_fitted[amounts > 0]  # the estimator drops the others first
    return estimator._fit_table(X, y, sample_weight, offset, np.flatnonzero(is_fitted), **by_row)


def blended(
    members: Sequence[NetworkEstimator],
    weights: Sequence[float],
    X: pd.DataFrame,
    shares: np.ndarray,
) -> NetworkEstimator:
    """The mean of `members`, which `fit_part` fitted to `X`. It is put to the proof anew."""
    mean, models = copy(members[0]), [member.model_ for member in members]
    if getattr(mean, "structure", None) == "adaptive":
        from mgnam.training.adaptive.blending import blend

        model = blend(models, weights, mean.constraints_, mean._read(X), shares)
    else:
        from mgnam.training.networks import blending

        model = blending.blend(models, weights)
    model = replace(model, tweedie_power=models[0].tweedie_power, has_offset=models[0].has_offset)
    fit = Fit(
        model,
        iterations=sum(member.n_iter_ for member in members),
        converged=all(member.converged_ for member in members),
    )
    mean._adopt(fit, mean.constraints_, None, mean._labels, named=True)
    return mean
