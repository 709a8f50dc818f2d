"""Code of a user's in a model's way of scoring. Sampled rows could miss what it changes."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from mgnam.importers.columns import NoPlainForm

KNOWN = {
    *("mgnam", "mgnam_adapters", "mgnam_bench"),
    *("xgboost", "lightgbm", "catboost", "interpret", "sklearn"),
    *("tensorflow", "tf_keras", "tensorflow_lattice"),
}
SCORING = re.compile(
    r"_?(raw_|inplace_)?predict(_proba|_log_proba|_score|_one)?|_?decision_function|score"
    r"|_linear_predictor|eval_terms|transform|link|call|__call__|__getattribute__"
)
HELPER = re.compile(r"_(?!_|.*(fit|repr|tags|param))\w+")  # private, and perhaps used in scoring


def libraries_of(model: Any) -> set[str]:
    """Those that its class comes from, found without importing any."""
    return {_package(kind.__module__) for kind in type(model).__mro__}


def require_as_shipped(model: Any, reads_plain: bool = True) -> None:
    """Raise `NoPlainForm` if it, or a model that it holds, scores by code that no library wrote.

    A class that states its own form may score as it likes, since that form is checked against it.
    """
    stating_form = {"inner_model", "plain"} if reads_plain else {"inner_model"}
    if method := next(_overrides(model, stating_form), None):
        raise NoPlainForm(
            f"A {type(model).__name__} cannot be read: its `{method}` is code of its own, "
            "which may change the score in any way."
        )
    if _package(type(model).__module__) in KNOWN and not reads_plain:
        return  # `unwrap` comes to its inner model next
    for held in _held(model):
        require_as_shipped(held)


def _overrides(model: Any, stating_form: set[str]) -> Iterator[str]:
    kinds = type(model).__mro__
    shipped = [vars(kind) for kind in kinds if _package(kind.__module__) in KNOWN]
    is_sklearn = "sklearn" in libraries_of(model)  # where `score` is a measure of accuracy

    def may_score(name: str) -> bool:
        if SCORING.fullmatch(name):
            return not (name == "score" and is_sklearn)
        return bool(HELPER.fullmatch(name)) and any(_is_code(own.get(name)) for own in shipped)

    patched = {name: own for name, own in getattr(model, "__dict__", {}).items() if callable(own)}
    added = [vars(kind) for kind in kinds[:-1] if _package(kind.__module__) not in KNOWN]
    layers: list[Mapping[str, Any]] = [patched, *added]
    for layer in layers:
        if stating_form & layer.keys():
            return
        yield from sorted(filter(may_score, layer))
    for layer in shipped:  # a library's class may have been patched too
        yield from (name for name, own in layer.items() if _is_foreign(own) and may_score(name))


def _held(model: Any) -> Iterator[Any]:
    """The models among its attributes, such as a booster, a forest's trees or an inner model."""
    pending = list(getattr(model, "__dict__", {}).values())
    while pending:
        own = pending.pop()
        if isinstance(own, list | tuple):
            pending += own
        elif isinstance(own, np.ndarray):
            pending += list(own.flat) if own.dtype == object else []
        elif isinstance(own, str | int | float):
            continue
        elif not isinstance(own, type) and libraries_of(own) & KNOWN and _can_score(own):
            yield own


def _can_score(model: Any) -> bool:
    return any(hasattr(type(model), name) for name in ("predict", "score", "transform"))


def _is_code(own: Any) -> bool:
    return callable(own) or isinstance(own, property)


def _is_foreign(own: Any) -> bool:
    home = getattr(own, "__globals__", {}).get("__name__")
    # A function of the standard library may be a decorator around a library's own.
    return home is not None and _package(home) not in KNOWN | sys.stdlib_module_names


def _package(module: str) -> str:
    return module.partition(".")[0]
