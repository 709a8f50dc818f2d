"""Methods by name: the built-ins, those of installed packages, and a user's `file.py:Class`."""

from __future__ import annotations

import importlib
import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from importlib import metadata
from pathlib import Path
from typing import Any

from mgnam.errors import InputError, did_you_mean
from mgnam_adapters.contract import Adapter
from mgnam_adapters.usercode import is_file_reference, read_source, run_source
from mgnam_adapters.wrappers.blended import BUDGET, Blended
from mgnam_adapters.wrappers.on_sums import pairwise
from mgnam_adapters.wrappers.prepared import Prepared

ENTRY_POINT_GROUP = "mgnam.methods"

# Each is "module:Class" under `methods`.
BUILT_IN_METHODS = {
    "logistic": "linear:Linear",
    "logistic-pairwise": "linear:SignedLinear",
    "fcnn": "networks:FCNN",
    "xnn": "xnn.adapter:XNN",
    "nam": "networks:NAM",
    "mnam": "networks:MNAM",
    "mgnam": "networks:MGNAM",
    "mgnam-constructed": "networks:ConstructedMGNAM",
    "mgnam-adaptive": "networks:AdaptiveMGNAM",
    "xgboost": "boosters.xgboost:XGBoost",
    "xgboost-monotone": "boosters.xgboost:MonotoneXGBoost",
    "xgboost-pairwise": "boosters.xgboost:MonotoneXGBoost",
    "lightgbm": "boosters.lightgbm:LightGBM",
    "lightgbm-monotone": "boosters.lightgbm:MonotoneLightGBM",
    "lightgbm-pairwise": "boosters.lightgbm:MonotoneLightGBM",
    "catboost": "boosters.catboost:CatBoost",
    "catboost-monotone": "boosters.catboost:MonotoneCatBoost",
    "catboost-pairwise": "boosters.catboost:MonotoneCatBoost",
    "scorecard": "scorecard.adapter:Scorecard",
    "ebm-monotone": "ebm.adapter:MonotoneEBM",
    "ebm-pairwise": "ebm.adapter:MonotoneEBM",
    "lmn": "lmn.adapter:LMN",
    "lmn-pairwise": "lmn.adapter:LMN",
    "smm": "smm.adapter:SMM",
    "smm-pairwise": "smm.adapter:SMM",
    "lattice-calibrated": "lattice.adapter:CalibratedLattice",
    "lattice-dominance": "lattice.adapter:DominanceLattice",
    "lattice-pairwise": "lattice.adapter:MonotoneLattice",
    "lattice-ensemble": "lattice.adapter:LatticeEnsemble",
}
# These are their monotone adapters, wrapped to fit on dominance sums.
ON_SUMS = (*(name for name in BUILT_IN_METHODS if name.endswith("-pairwise")), "lattice-ensemble")
MONOTONE_TWINS = {
    name: twin
    for name in ON_SUMS
    for twin, adapter in BUILT_IN_METHODS.items()
    if twin not in ON_SUMS and adapter == BUILT_IN_METHODS[name]
}


def method_names() -> list[str]:
    """The built-in methods, then those that installed packages add."""
    return [*BUILT_IN_METHODS, *sorted(_entry_points())]


@dataclass(frozen=True)
class Recipe:
    """All that is needed to create a method, as plain data that can travel to another machine.

    Parameters
    ----------
    use
        A method's name, or ``"file.py:Class"``.
    params
        Values that replace its defaults. `blended_candidates` asks for a blend of so many.
    source
        Its code, unless it is built in. `Recipe.find` reads that.
    """

    use: str
    params: dict[str, Any] = field(default_factory=dict)
    source: str = field(default="", repr=False)

    @classmethod
    def find(
        cls, use: str, params: Mapping[str, Any] | None = None, folder: Path = Path()
    ) -> Recipe:
        """Look up a method's name, or read a `file.py:Class`.

        Parameters
        ----------
        use, params
            As for `Recipe`.
        folder
            Where a relative file name starts.
        """
        if use in BUILT_IN_METHODS:
            source = ""
        elif is_file_reference(use):
            source = read_source(use, folder)
        else:
            module, _ = _load_entry_point(use)
            source = inspect.getsource(module)
        return cls(use, dict(params or {}), source)

    def create(self) -> Adapter:
        """The method with its parameters. This runs a user's file, but imports no model library."""
        if BUDGET not in self.params:
            return Prepared(self._own_adapter(), self.use)
        stated = {name: value for name, value in self.params.items() if name != BUDGET}
        blended = Blended(replace(self, params=stated).create_with, stated, self.params[BUDGET])
        return Prepared(blended, self.use)

    def create_with(self, values: Mapping[str, Any]) -> Adapter:
        """As `create`, with these `values` beside its own parameters."""
        return replace(self, params={**self.params, **values}).create()

    def _own_adapter(self) -> Adapter:
        if self.use in BUILT_IN_METHODS:
            return _built_in(self.use)(**self.params)
        if is_file_reference(self.use):
            return self._adapt(run_source(self.use, self.source))
        _, found = _load_entry_point(self.use)
        return self._adapt(found)

    def _adapt(self, found: Any) -> Adapter:
        if not (inspect.isclass(found) and issubclass(found, Adapter)):
            from mgnam_adapters.methods.estimator import EstimatorAdapter

            return EstimatorAdapter(found, self.use, self.params)
        try:
            return found(**self.params)
        except (TypeError, ValueError) as error:
            raise InputError(f"{self.use} cannot be created: {error}") from None


def _built_in(name: str) -> type[Adapter]:
    module, attribute = BUILT_IN_METHODS[name].split(":")
    adapter = getattr(importlib.import_module(f"mgnam_adapters.methods.{module}"), attribute)
    return pairwise(adapter) if name in ON_SUMS else adapter


def _entry_points() -> dict[str, metadata.EntryPoint]:
    points = metadata.entry_points(group=ENTRY_POINT_GROUP)
    return {point.name: point for point in points if point.name not in BUILT_IN_METHODS}


def _load_entry_point(name: str) -> tuple[Any, Any]:
    """The entry point's module, and the object that it names."""
    point = _entry_points().get(name)
    if point is None:
        hint = did_you_mean(name, method_names()) or (
            " `mgnam list` shows the methods; name one of your own as file.py:Class."
        )
        raise InputError(f"Unknown method {name!r}.{hint}")
    try:
        return importlib.import_module(point.module), point.load()
    except Exception as error:
        raise InputError(
            f"The method {name!r} ({point.value}) failed to load: {type(error).__name__}: {error}"
        ) from None
