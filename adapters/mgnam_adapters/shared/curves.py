"""Where along a feature its curve is drawn."""

import numpy as np
import pandas as pd


def curve_points(column: pd.Series, count: int) -> np.ndarray:
    """Every value if there are few, else quantiles that leave out the extreme hundredths."""
    values = column.dropna().to_numpy(np.float64)
    if len(distinct := np.unique(values)) <= count:
        return distinct
    return np.unique(np.quantile(values, np.linspace(0.01, 0.99, count), method="nearest"))
