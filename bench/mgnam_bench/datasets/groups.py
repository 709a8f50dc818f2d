"""The columns by which fairness is judged: their groups, and the reference among them."""

from itertools import pairwise

import numpy as np
import pandas as pd

from mgnam_bench.files import cells
from mgnam_bench.study.spec import Cell


def band_names(cuts: list[float], values: pd.Series) -> list[str]:
    """For 25 and 62: "under 25", "25-61" and "62 or over". Fractions give "25 to under 62"."""
    whole = all(cut.is_integer() for cut in cuts) and (values.dropna() % 1 == 0).all()

    def between(low: float, high: float) -> str:
        if whole and low >= 0:
            return cells.label(low) + (f"-{cells.label(high - 1)}" if high - low > 1 else "")
        return f"{cells.label(low)} to under {cells.label(high)}"

    inner = (between(low, high) for low, high in pairwise(cuts))
    return [f"under {cells.label(cuts[0])}", *inner, f"{cells.label(cuts[-1])} or over"]


def reference_group(groups: pd.Series, wanted: Cell | None, cuts: list[float]) -> str:
    """The group that is named, or the band that holds a number, or else the largest."""
    if wanted is None:
        wanted = groups.value_counts().index[0]
    elif cuts and pd.notna(number := pd.to_numeric(str(wanted), errors="coerce")):
        wanted = groups.cat.categories[np.digitize(number, cuts)]
    return cells.find_level(groups.cat.remove_unused_categories(), wanted, "The reference group")
