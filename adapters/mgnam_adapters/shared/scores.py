"""A model's scores, checked before anything relies on them."""

import numpy as np
import pandas as pd

from mgnam.errors import InputError
from mgnam_adapters.contract import Model


def finite_scores(model: Model, X: pd.DataFrame) -> np.ndarray:
    scores = np.asarray(model.score(X.copy(deep=False)), dtype=float)
    if scores.shape not in ((len(X),), (len(X), 1)):
        raise InputError(f"The model gave scores of shape {scores.shape} for {len(X)} rows.")
    if unusable := np.count_nonzero(~np.isfinite(scores)):
        raise InputError(f"The model gave NaN or infinite scores for {unusable} of {len(X)} rows.")
    return scores.ravel()
