"""The columns by which fairness is judged: their groups, and the reference among them."""

from itertools import pairwise

import numpy as np
import pandas as pd

from mgnam.errors import InputError
from mgnam.fairness.intersections import crossed_groups, crossed_references
from mgnam.schema.text import Cell, label
from mgnam_bench.files import cells
from mgnam_bench.files.schema import TableSchema
from mgnam_bench.files.table import Table


def read_groups(
    table: Table, schema: TableSchema, wanted: dict[str, Cell | None]
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Each row's groups as text, with the intersections, and each column's reference."""
    labels, references = {}, {}
    for column in schema.groups:
        values = column.read(table.cells[column.name], table.decimal)
        labels[column.name] = values.astype("str").array
        references[column.name] = reference_group(values, wanted[column.name], column.bands or [])
    for names in schema.intersections:
        if len(references.keys() & names) < len(names):
            raise InputError(
                f"`fairness.intersections` crosses {names}. Name each column once, and list it in "
                "`fairness.groups` or `fairness.bands` too."
            )
    groups = crossed_groups(pd.DataFrame(labels), schema.intersections)
    references = crossed_references(references, schema.intersections)
    for name, reference in references.items():
        if not (groups[name] == reference).any():
            raise InputError(
                f"No row is in {reference!r}, the reference of the intersection {name!r}. "
                "Choose other references in `fairness.groups`."
            )
    return groups, references


def band_names(cuts: list[float], values: pd.Series) -> list[str]:
    """For 25 and 62: "under 25", "25-61" and "62 or over". Fractions give "25 to under 62"."""
    whole = all(cut.is_integer() for cut in cuts) and (values.dropna() % 1 == 0).all()

    def between(low: float, high: float) -> str:
        if whole and low >= 0:
            return label(low) + (f"-{label(high - 1)}" if high - low > 1 else "")
        return f"{label(low)} to under {label(high)}"

    inner = (between(low, high) for low, high in pairwise(cuts))
    return [f"under {label(cuts[0])}", *inner, f"{label(cuts[-1])} or over"]


def reference_group(groups: pd.Series, wanted: Cell | None, cuts: list[float]) -> str:
    """The group that is named, or the band that holds a number, or else the largest."""
    if wanted is None:
        wanted = groups.value_counts().index[0]
    elif cuts and pd.notna(number := pd.to_numeric(str(wanted), errors="coerce")):
        wanted = groups.cat.categories[np.digitize(number, cuts)]
    return cells.find_level(groups.cat.remove_unused_categories(), wanted, "The reference group")
