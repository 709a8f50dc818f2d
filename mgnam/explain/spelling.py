"""An applicant's values as text, in Arrow's arrays: a Python string for each would take longest."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mgnam.explain.reason_rules import MISSING
from mgnam.schema.features import UNSEEN, Feature
from mgnam.schema.text import label

PLAIN_NUMBER = r"^\s*[-+]?\d*\.?\d*([eE][-+]?\d+)?\s*$"
TEXT = pa.large_string()


def spelled(feature: Feature, held: np.ndarray, cells: pd.Series, rows: np.ndarray) -> pa.Array:
    """A level by its name, and a number to 15 digits unless the record writes it with a unit."""
    if feature.levels is not None:
        positions = np.nan_to_num(held, nan=len(feature.levels)).astype(np.intp)
        texts = chosen(pa.array([*feature.levels, MISSING], TEXT), positions)
        if not (is_unseen := held == UNSEEN).any():
            return texts
        unseen = [label(cell) for cell in cells.iloc[rows[is_unseen]]]
        return pc.replace_with_mask(texts, is_unseen, pa.array(unseen, TEXT))
    texts = _number_texts(held)
    if cells.dtype.kind not in "biuf":
        written = pa.chunked_array(cells.iloc[rows].astype("str")).combine_chunks().cast(TEXT)
        texts = pc.if_else(pc.match_substring_regex(written, PLAIN_NUMBER), texts, written)
    is_missing = np.isnan(held)
    return pc.if_else(is_missing, pa.scalar(MISSING, TEXT), texts) if is_missing.any() else texts


def _number_texts(numbers: np.ndarray) -> pa.Array:
    """As the format ".15g" gives them, which SQL can match, but several times faster."""
    sizes = np.abs(numbers)
    is_usual = (sizes >= 1e-4) & (sizes < 9e9)  # elsewhere Arrow writes exponents in its own way
    usual = np.where(is_usual, numbers, 0)
    if (usual == usual.round()).all():
        usual = usual.astype(np.int64)
    elif len(long := np.flatnonzero(usual != usual.round(5))):
        power = 10.0 ** (14 - np.floor(np.log10(sizes[long])))
        usual[long] = np.rint(usual[long].astype(np.longdouble) * power).astype(float) / power
    texts = pa.array(usual).cast(TEXT)
    if (is_other := ~is_usual & (sizes > 0)).any():
        others = pa.array([f"{number:.15g}" for number in numbers[is_other]], TEXT)
        texts = pc.replace_with_mask(texts, is_other, others)
    return texts


def chosen(texts: pa.Array, positions: np.ndarray) -> pa.Array:
    """The text at each position, and none at a negative one."""
    return texts.take(pa.array(positions, mask=positions < 0))
