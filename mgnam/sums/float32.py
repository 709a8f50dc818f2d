"""float32 addends as the decimals that they stand for.

A plain cast turns 0.1 into 0.10000000149, and then 0.1 + 0.3 is not 0.2 + 0.2.
"""

import numpy as np
import pandas as pd

from mgnam.schema.numbers import to_float64

FLOAT32_EPSILON = float(np.finfo(np.float32).eps)
SMALL = 1e4  # below it, the next float32 is far less than a cent away


def is_float32(column: pd.Series) -> bool:
    return column.dtype.kind == "f" and column.dtype.itemsize <= 4


def as_decimals(column: pd.Series, keeps_cents: bool) -> np.ndarray:
    """The column as float64. A small value may also carry the error of one float32 addition."""
    values = column.to_numpy(np.float64, na_value=np.nan, copy=True)
    if not is_float32(column):
        return values
    is_large = keeps_cents & (np.abs(values) >= SMALL)
    values[is_large] = to_float64(values[is_large].astype(np.float32))
    slack = FLOAT32_EPSILON * np.abs(values)
    pending, decimals = np.flatnonzero(np.isfinite(values) & ~is_large), 0
    while len(pending):
        rounded = np.round(values[pending], decimals)
        found = np.abs(rounded - values[pending]) <= slack[pending]
        values[pending[found]] = rounded[found]
        pending, decimals = pending[~found], decimals + 1
    return values


def lost_digits(values: np.ndarray) -> np.ndarray:
    """The gap to the next float32, where a decimal's last digit is finer than that. Otherwise 0."""
    spacing = np.spacing(np.abs(values).astype(np.float32)).astype(np.float64)
    in_kept_digits = values / 10 ** np.ceil(np.log10(spacing))
    is_finer = np.abs(in_kept_digits - np.rint(in_kept_digits)) > 1e-3
    return np.where(is_finer, spacing, 0.0)
