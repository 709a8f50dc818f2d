"""Special values: numbers such as -9 for "no record", which are codes and not amounts.

A code lies outside its feature's domain and range. It keeps a risk of its own, and constraints
compare ordinary values only.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np

from mgnam.errors import InputError, did_you_mean

if TYPE_CHECKING:
    import pandas as pd

SpecialValues = Sequence[float] | Mapping[str, Sequence[float]] | None  # as a user states them
Codes = dict[str, tuple[float, ...]]  # sorted, and only for the features that have some


def codes_by_feature(special_values: SpecialValues, X: pd.DataFrame) -> Codes:
    """Check `special_values` against `X`. A list applies to every column of numbers.

    A code is kept although no row of `X` holds it, since a later row may.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"late": [0, 98], "region": ["east", "west"]})
    >>> codes_by_feature([98, 96], X)
    {'late': (96.0, 98.0)}
    """
    if special_values is None:
        return {}
    numeric = dict.fromkeys(name for name, dtype in X.dtypes.items() if dtype.kind in "iuf")
    if not isinstance(special_values, Mapping):
        codes = _checked(special_values)
        return dict.fromkeys(numeric, codes) if codes else {}
    stated = {name: _checked(codes) for name, codes in special_values.items()}
    for name, codes in stated.items():
        if name not in X.columns:
            hint = did_you_mean(str(name), X.columns)
            raise InputError(f"`special_values` names {name!r}, which is not a feature.{hint}")
        if codes and name not in numeric:
            raise InputError(
                f"`special_values` names {name!r}, which does not hold numbers. "
                "Each level of a category has a risk of its own already."
            )
    return {name: codes for name, codes in stated.items() if codes}


def is_special(values: np.ndarray, codes: Sequence[float]) -> np.ndarray:
    """Where `values` hold a code, which a float32 array can only hold rounded."""
    stored = values.dtype if values.dtype.kind == "f" else np.float64
    return np.isin(values, np.array(codes, dtype=stored))


def without_codes(X: pd.DataFrame, codes: Mapping[str, Sequence[float]]) -> pd.DataFrame:
    """`X` with its codes as missing values, which leaves what ranges and quantiles come from."""
    ordinary = X.copy(deep=False)
    for name, own in codes.items():
        if (found := is_special(X[name].to_numpy(), own)).any():
            ordinary[name] = X[name].mask(found)
    return ordinary


def _checked(codes: Iterable[float]) -> tuple[float, ...]:
    listed = list(codes) if isinstance(codes, Iterable) and not isinstance(codes, str) else None
    if listed is None or not all(map(_is_number, listed)):
        raise InputError(
            "`special_values` takes a list of finite numbers, such as [-9, -8], or such a list for "
            f"each feature, such as {{'late_90': [96, 98]}}. Found {codes!r}."
        )
    return tuple(sorted(set(map(float, listed))))


def _is_number(code: object) -> bool:
    return isinstance(code, Real) and not isinstance(code, bool) and math.isfinite(code)
