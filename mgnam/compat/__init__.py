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

# By old module, where its classes are now.
_MOVED = {
    "estimators": ["mgnam"],
    "diminishing": ["mgnam"],
    "diagnostics.diminishing": ["mgnam"],
    "verify.audit": ["mgnam"],
    "verify.blackbox.audit": ["mgnam"],
    "verify.proof.certificate": ["mgnam.verify.certificate"],
    "sums": ["mgnam.sums.plan", "mgnam"],
    "inputs": ["mgnam.model.inputs"],
    "schema": ["mgnam.schema.features"],
    "model.schema": ["mgnam.schema.features"],
    "model": ["mgnam.compat.models"],
    "terms": ["mgnam.compat.models"],
    "nn.groves": ["mgnam.compat.models"],
    "nn.network": ["mgnam.compat.models"],
}
_NOW_FOLDERS = ("estimators", "model", "schema", "sums", "verify.audit")


def register_old_modules() -> None:
    for old, homes in _MOVED.items():
        name = f"mgnam.{old}"
        if old in _NOW_FOLDERS:
            module = import_module(name)
        else:
            module = sys.modules.setdefault(name, ModuleType(name))
            module.__spec__ = ModuleSpec(name, None)
        vars(module)["__getattr__"] = partial(_find_class, name, homes)


def _find_class(module: str, homes: list[str], name: str) -> Any:
    if name[0].isupper():
        for home in map(import_module, homes):
            if hasattr(home, name):
                return getattr(home, name)
    raise AttributeError(f"module {module!r} has no attribute {name!r}")
