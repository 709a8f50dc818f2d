"""Checking the parameters of an estimator or a method before anything is fitted."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from mgnam.errors import InputError, did_you_mean

_TYPE_WORDS = {bool: "true or false", str: "text", list: "a list"}


@dataclass(frozen=True)
class Rule:
    """What a value must be: in words that follow "must be", and as a test."""

    wanted: str
    accepts: Callable[[Any], bool]


# A rule, a type, or a tuple of the values allowed. `object` allows anything.
Allowed = Rule | type | tuple[Any, ...]


def whole(least: float = -math.inf, most: float = math.inf) -> Rule:
    """A whole number between these two, inclusive."""
    return _between(Integral, "a whole number", least, most)


def number(least: float = -math.inf, most: float = math.inf) -> Rule:
    """A finite number between these two, inclusive."""
    return _between(Real, "a number", least, most)


def positive(most: float = math.inf) -> Rule:
    """A finite number above zero."""
    within = number(0, most).accepts
    limit = f" and at most {most}" if most < math.inf else ""
    return Rule(f"a number above 0{limit}", lambda value: within(value) and value > 0)


def either(*options: Allowed) -> Rule:
    """Any of these, as in ``either(whole(1), (None,))``."""
    rules = [_rule(option) for option in options]
    wanted = " or ".join(rule.wanted for rule in rules)
    return Rule(wanted, lambda value: any(rule.accepts(value) for rule in rules))


def check_params(owner: str, params: Mapping[str, Any], known: Mapping[str, Allowed]) -> None:
    """Refuse an unknown name, with a suggestion, or a value that is not allowed."""
    for name, value in params.items():
        if name not in known:
            hint = did_you_mean(name, known) or f" It takes {', '.join(known) or 'none'}."
            raise InputError(f"{owner} has no parameter {name!r}.{hint}")
        if not (rule := _rule(known[name])).accepts(value):
            raise InputError(f"{owner}'s `{name}` must be {rule.wanted}, not {value!r}.")


def _rule(allowed: Allowed) -> Rule:
    if isinstance(allowed, Rule):
        return allowed
    if isinstance(allowed, tuple):
        wanted = f"{'one of ' * (len(allowed) > 1)}{', '.join(map(repr, allowed))}"
        return Rule(wanted, lambda value: not getattr(value, "ndim", 0) and value in allowed)
    if allowed in (int, float):
        return whole() if allowed is int else number()
    types = (list, tuple) if allowed is list else allowed
    return Rule(_TYPE_WORDS.get(allowed, allowed.__name__), lambda value: isinstance(value, types))


def _between(kind: type, noun: str, least: float, most: float) -> Rule:
    def accepts(value: Any) -> bool:
        is_number = isinstance(value, kind) and not isinstance(value, bool)
        return is_number and abs(value) < math.inf and least <= value <= most

    if most < math.inf:
        span = f" from {least} to {most}" if least > -math.inf else f" of at most {most}"
    else:
        span = f" of at least {least}" if least > -math.inf else ""
    return Rule(noun + span, accepts)
