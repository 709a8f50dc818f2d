"""An offset: a known part of each row's score, which no model holds and its user supplies."""

from typing import Any

import numpy as np

from mgnam.errors import InputError
from mgnam.model.losses import Loss


def offsets(given: Any, loss: Loss, rows: int) -> np.ndarray:
    """A checked number for each row, from as many or from one for all."""
    try:
        values = np.asarray(given, dtype=np.float64)
    except (TypeError, ValueError):
        values = np.array(np.nan)
    if not np.isfinite(values).all():
        raise InputError("The offset needs a finite number for each row. Use 0 for none.")
    if values.shape not in ((), (rows,)):
        raise InputError(f"The offset has shape {values.shape}, but X has {rows} rows.")
    values = np.broadcast_to(values, rows).copy()
    loss.check_offset(values)
    return values
