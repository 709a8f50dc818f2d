"""Tables and columns from pandas, Polars or Arrow, taken in one way.

Those libraries are imported only when a table of theirs is met.
"""

from __future__ import annotations

import sys
from typing import Any

from mgnam.errors import InputError


def as_pandas(data: Any) -> Any:
    """A Polars or Arrow table or column as a pandas one. Anything else is returned as it is."""
    library = type(data).__module__.partition(".")[0]
    if library not in ("polars", "pyarrow"):
        return data
    if hasattr(data, "collect"):  # a lazy frame
        data = data.collect()
    return data.to_pandas()


def is_pandas(data: Any) -> bool:
    """Whether this is a DataFrame or a Series, without the cost of importing pandas to ask."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, pandas.DataFrame | pandas.Series)


def is_missing(value: Any) -> bool:
    """Whether one value is None, NaN or pandas' NA."""
    if value is None or isinstance(value, str):
        return value is None
    return value is getattr(sys.modules.get("pandas"), "NA", None) or bool(value != value)


def aligned(**inputs: Any) -> list[Any]:
    """The inputs, in order and through `as_pandas`, once they are known to describe the same rows.

    Rows are paired by position. That is refused where pandas indexes say otherwise: where two
    share labels, but in different places. An index 0, 1, 2, ... beside one with other labels, as
    after `reset_index`, says nothing. The keywords name the inputs in the message.
    """
    indexes = [(name, data.index) for name, data in inputs.items() if is_pandas(data)]
    for at, (name, index) in enumerate(indexes):
        for earlier, other in indexes[:at]:
            if _disagree(index, other):
                raise InputError(
                    f"The indexes of {earlier} and {name} put their rows in different orders. To "
                    f"pair rows by label, pass {name}.loc[{earlier}.index]; to pair them by "
                    f"position, pass {name}.to_numpy()."
                )
    return [as_pandas(data) for data in inputs.values()]


def _disagree(first: Any, second: Any) -> bool:
    if len(first) != len(second) or first.nlevels != second.nlevels or first.equals(second):
        return False  # a caller reports unequal lengths in its own words
    shared = first.isin(second)
    if _is_renumbered(first) or _is_renumbered(second):
        return bool(shared.all() and second.isin(first).all())
    return bool(shared.any()) and not first[shared].equals(second[shared])


def _is_renumbered(index: Any) -> bool:
    return index.equals(sys.modules["pandas"].RangeIndex(len(index)))
