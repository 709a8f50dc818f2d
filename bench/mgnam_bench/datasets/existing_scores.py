"""Scores that a table already holds, such as a bureau's, for methods to be set against."""

import numpy as np
import pandas as pd

from mgnam.errors import InputError
from mgnam.model.losses import Loss
from mgnam.schema.numbers import to_numbers
from mgnam.schema.text import Cell
from mgnam_bench.files.table import Table

_CERTAIN = 1e-12  # keeps the log-odds of 0 and 1 finite


def read_existing_score(table: Table, name: str, codes: list[Cell], loss: Loss) -> np.ndarray:
    """On the scale of the link if it can be a prediction, and else as it stands, as points do."""
    values: pd.Series = to_numbers(table.cells[name], table.decimal, codes)
    if values.nunique() < 2:
        raise InputError(f"The existing score {name!r} has fewer than two values.")
    if loss.classifies and values.min() >= 0 and values.max() <= 1:
        return loss.score(values.clip(_CERTAIN, 1 - _CERTAIN).to_numpy())
    return (
        loss.score(values.to_numpy())
        if loss.link == "log" and values.min() > 0
        else values.to_numpy()
    )
