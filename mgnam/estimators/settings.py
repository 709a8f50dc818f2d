"""The values that an estimator's settings may take. Imports nothing heavy."""

from typing import Any

from mgnam.constraints import Constraints
from mgnam.model.losses import REGRESSION_LOSSES
from mgnam.parameters import Allowed, Rule, number, whole


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple)


def _is_grove(names: Any) -> bool:
    return _is_list(names) and all(isinstance(name, str) for name in names) and len(set(names)) > 1


ESTIMATORS = [
    family + role
    for family in ("MGNAM", "MNAM", "NAM", "FCNN")
    for role in ("Classifier", "Regressor")
]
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
