"""A proof takes sums that are equal on paper to stay equal. Here are those that need not."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache

import numpy as np
import pandas as pd

from mgnam.importers.columns import Column, Sum
from mgnam.sums.arithmetic import add, spread
from mgnam.sums.float32 import SMALL, is_float32

COARSEST_UNIT = 1e-7  # of a sum's spread
NOTE = (
    "The model rounds its dominance sums too coarsely for these rows, so equal sums may score "
    "apart. Fit it again."
)


def inexact_sums(columns: Iterable[Column], X: pd.DataFrame, is_continuous: bool) -> frozenset[int]:
    """The `id` of each such column. Today's rounding refuses the rows that it does not cover."""
    values = cache(lambda part: part.values(X))

    def is_exact(total: Sum) -> bool:
        if total.rounding is None:
            return is_continuous
        if total.rounding.digits:
            return True
        if any(is_float32(X[name]) and X[name].abs().max() >= SMALL for name in total.features):
            return False
        totals = add(total.signs, map(values, total.parts))
        return 10.0**-total.rounding.decimals <= COARSEST_UNIT * spread(totals[~np.isnan(totals)])

    sums = {id(p): p for column in columns for p in column.walk() if isinstance(p, Sum)}
    return frozenset(key for key, own in sums.items() if len(own.parts) > 1 and not is_exact(own))
