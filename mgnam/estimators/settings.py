"""The values that an estimator's settings may take. Imports nothing heavy."""

from collections.abc import Callable, Mapping
from typing import Any

from mgnam.constraints import Constraints
from mgnam.model.losses import REGRESSION_LOSSES
from mgnam.model.restrictions import SHAPES
from mgnam.parameters import Allowed, Rule, number, whole


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple)


def _is_grove(names: Any) -> bool:
    return _is_list(names) and all(isinstance(name, str) for name in names) and len(set(names)) > 1


def _is_by_feature(value: Any, accepts: Callable[[Any], bool]) -> bool:
    if not isinstance(value, Mapping):
        return value is None
    return all(isinstance(name, str) and accepts(entry) for name, entry in value.items())


def _is_cap(ends: Any) -> bool:
    is_pair = _is_list(ends) and len(ends) == 2 and all(map(number().accepts, ends))
    return is_pair and ends[0] < 0 < ends[1]


ESTIMATORS = [
    family + role
    for family in ("MGNAM", "MNAM", "NAM", "FCNN")
    for role in ("Classifier", "Regressor")
]
ONLY_FOR = {  # by structure
    "paper": ("enforcement", "interactions", "width", "depth", "ridge", "max_rounds"),
    "adaptive": ("max_order", "max_interactions", "shapes", "caps", "forbid"),
}
SETTINGS: dict[str, Allowed] = {
    "constraints": Rule("a Constraints", lambda value: isinstance(value, Constraints | None)),
    "enforcement": ("penalty", "construction"),
    "groves": Rule(
        "a list of groves, each of two or more feature names, such as [['age', 'income']]",
        lambda value: value is None or (_is_list(value) and all(map(_is_grove, value))),
    ),
    "interactions": Rule(
        "'auto' or None (to join features yourself, list them in `groves`)",
        lambda value: value in ("auto", None),
    ),
    "structure": ("paper", "adaptive"),
    "max_order": whole(1, 5),
    "max_interactions": whole(0),
    "shapes": Rule(
        f"a shape for each feature's name, such as {{'age': 'valley'}}: one of {', '.join(SHAPES)}",
        lambda value: _is_by_feature(value, lambda shape: shape in SHAPES),
    ),
    "caps": Rule(
        "a number below 0 and one above for each feature's name, such as {'age': (-0.5, 0.5)}, "
        "since a feature adds 0 on average",
        lambda value: _is_by_feature(value, _is_cap),
    ),
    "forbid": Rule(
        "a list of feature names and of pairs of them, such as [('age', 'income'), 'bill']",
        lambda value: (
            value is None
            or (_is_list(value) and all(isinstance(e, str) or _is_grove(e) for e in value))
        ),
    ),
    "loss": REGRESSION_LOSSES,
    "tweedie_power": number(1, 2),
    "positive": object,  # checked against the target
    "special_values": object,  # checked against the table
    "width": whole(1, 4096),
    "depth": whole(1, 16),
    "ridge": number(0),
    "max_iter": whole(1),
    "max_rounds": whole(0, 100),
    "threads": whole(1, 1024),
    "random_state": object,  # scikit-learn checks it
}


def rules_for(*names: str) -> dict[str, Allowed]:
    return {name: SETTINGS[name] for name in names}
