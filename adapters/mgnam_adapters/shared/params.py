"""Checking a method's parameters before anything is fitted."""

import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

from mgnam.errors import InputError, did_you_mean

# A type, or a tuple of the values allowed. `object` allows anything.
Allowed = type | tuple[Any, ...]

_TYPE_WORDS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    list: "a list",
}


def check_params(method: str, params: Mapping[str, Any], known: Mapping[str, Allowed]) -> None:
    """Refuse an unknown name, with a suggestion, or a value of the wrong kind."""
    for name, value in params.items():
        if name not in known:
            listed = f" It takes {', '.join(known) or 'none'}."
            raise InputError(
                f"{method} has no parameter {name!r}.{did_you_mean(name, known) or listed}"
            )
        if not _fits(value, allowed := known[name]):
            wanted = (
                f"one of {', '.join(map(repr, allowed))}"
                if isinstance(allowed, tuple)
                else _TYPE_WORDS.get(allowed, allowed.__name__)
            )
            raise InputError(f"{method}'s `{name}` must be {wanted}, not {value!r}.")


def _fits(value: Any, allowed: Allowed) -> bool:
    if isinstance(allowed, tuple):
        return value in allowed
    if allowed not in (int, float):
        return isinstance(value, (list, tuple) if allowed is list else allowed)
    is_number = isinstance(value, Integral if allowed is int else Real)
    return is_number and not isinstance(value, bool) and math.isfinite(value)
