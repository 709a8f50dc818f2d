"""The values that an estimator's settings may take. Imports nothing heavy."""

import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

from mgnam.constraints import Constraints
from mgnam.errors import InputError

# Each number's type, and its least and greatest value.
LIMITS = {
    "width": (Integral, 1, 4096),
    "depth": (Integral, 1, 16),
    "ridge": (Real, 0, math.inf),
    "max_iter": (Integral, 1, math.inf),
    "max_rounds": (Integral, 0, 100),
    "threads": (Integral, 1, 1024),
}


def check_settings(settings: Mapping[str, Any]) -> None:
    for name, value in settings.items():
        if problem := _problem(name, value):
            raise InputError(f"`{name}` must be {problem}, not {value!r}.")


def _problem(name: str, value: Any) -> str | None:
    """What the setting must be, if it is not."""
    if name in LIMITS:
        kind, least, most = LIMITS[name]
        is_number = isinstance(value, kind) and not isinstance(value, bool)
        if not (is_number and math.isfinite(value) and least <= value <= most):
            span = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
            return f"a {'whole ' if kind is Integral else ''}number {span}"
    if name == "constraints" and not isinstance(value, Constraints | None):
        return "a Constraints"
    if name == "enforcement" and value not in ("penalty", "construction"):
        return "'penalty' or 'construction'"
    if name == "interactions" and value not in ("auto", None):
        return "'auto' or None (to join features yourself, list them in `groves`)"
    if name == "groves" and not (_is_list(value or ()) and all(map(_is_grove, value or ()))):
        return "a list of groves, each of two or more feature names, such as [['age', 'income']]"
    return None


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple)


def _is_grove(names: Any) -> bool:
    return _is_list(names) and all(isinstance(name, str) for name in names) and len(set(names)) > 1
