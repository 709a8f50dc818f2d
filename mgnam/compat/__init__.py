"""All that keeps what earlier releases stored readable.

This module lets pickles find their classes under the old module names. `models` upgrades what they
and old model files hold. Nothing is imported until a pickle asks for it.
"""

import sys
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_ESTIMATORS = [
    family + role
    for family in ("MGNAM", "MNAM", "NAM", "FCNN")
    for role in ("Classifier", "Regressor")
]
# By old module: where its classes are now, and their names.
_MOVED = {
    "estimators": ("mgnam", _ESTIMATORS),
    "model": ("mgnam.compat.models", ["FittedModel"]),
    "terms": ("mgnam.compat.models", ["Term"]),
    "nn.groves": ("mgnam.compat.models", ["Groves"]),
    "nn.network": ("mgnam.compat.models", ["Network"]),
    "inputs": ("mgnam.model.inputs", ["Curve", "Level", "Line", "Missing"]),
    "schema": ("mgnam.schema.features", ["Feature"]),
    "model.schema": ("mgnam.schema.features", ["Feature"]),
    "verify.proof.certificate": ("mgnam.verify.certificate", ["Certificate", "Finding"]),
    "verify.blackbox.audit": ("mgnam", ["AuditResult"]),
    "diagnostics.diminishing": ("mgnam", ["DiminishingEffects"]),
    "verify.audit": ("mgnam", ["AuditResult"]),
    "diminishing": ("mgnam", ["DiminishingEffects"]),
}
_NOW_FOLDERS = ("estimators", "model", "schema", "verify.audit")


def register_old_modules() -> None:
    for old, (home, names) in _MOVED.items():
        name = f"mgnam.{old}"
        if old in _NOW_FOLDERS:
            module = import_module(name)
        else:
            module = sys.modules.setdefault(name, ModuleType(name))
            module.__spec__ = ModuleSpec(name, None)
        vars(module)["__getattr__"] = partial(_find, name, home, names)


def _find(module: str, home: str, names: list[str], name: str) -> Any:
    if name not in names:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    return getattr(import_module(home), name)
