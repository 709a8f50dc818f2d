"""A saved model as a formula, which reads raw columns as `predict` does."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from mgnam.export.formula import Category, Formula, Input, Number
from mgnam.export.lowering import to_formula
from mgnam.export.python import to_function
from mgnam.importers.columns import NoPlainForm
from mgnam.importers.forms import Plain
from mgnam.model.fitted import FittedModel
from mgnam_adapters.contract import Model
from mgnam_adapters.methods.networks import NetworkModel
from mgnam_bench.files.cells import NOT_AVAILABLE, label
from mgnam_bench.files.limits import MAX_VALUE
from mgnam_bench.files.schema import ColumnSchema
from mgnam_bench.model_folder.cautions import largest_expected
from mgnam_bench.model_folder.manifest import Manifest

PLAIN_NUMBERS = frozenset({float, int, bool, np.float64, np.int64, np.int32})


def form_of(model: Model) -> FittedModel | Plain:
    return model.estimator.model_ if isinstance(model, NetworkModel) else model.plain()


def formula_of(manifest: Manifest, form: FittedModel | Plain) -> Formula:
    features = manifest.table.features
    codes = {f.name: missing_numbers(f) for f in features if f.levels is None}
    return to_formula(form, list(map(_input, features)), manifest.objective.link, codes)


def missing_numbers(feature: ColumnSchema) -> list[float]:
    codes = pd.Series([label(code) for code in feature.missing_values], dtype="str")
    return [
        code for code in pd.to_numeric(codes, errors="coerce").astype(float) if math.isfinite(code)
    ]


class QuickScorer:
    """Predicts a row of plain numbers and known levels, without arrays.

    It gives None for any other row, and for any that would earn a warning. `predict` takes those,
    so that the rules for reading a value are in one place.
    """

    def __init__(self, manifest: Manifest, model: Model) -> None:
        self._function: Callable[[Sequence[float]], float] | None = None
        with suppress(NoPlainForm):
            form = form_of(model)
            if not getattr(form, "float32", False):  # or the 7th digit would differ from `predict`
                self._function = to_function(formula_of(manifest, form))
        self._readers = [(f.name, _reader(manifest, f)) for f in manifest.table.features]

    def __call__(self, row: Mapping[str, Any]) -> float | None:
        if self._function is None:
            return None
        try:
            values = [read(row[name]) for name, read in self._readers]
        except (LookupError, TypeError):
            return None
        return float(self._function(values))


def _input(feature: ColumnSchema) -> Input:
    absent = tuple(label(code) for code in feature.missing_values)
    if feature.levels is not None:
        return Category(feature.name, tuple(feature.levels), absent)
    words = (code for code in feature.missing_values if isinstance(code, str))
    return Number(feature.name, (*NOT_AVAILABLE, *words))


def _reader(manifest: Manifest, feature: ColumnSchema) -> Callable[[Any], float]:
    """It raises a LookupError for a value that is not plain."""
    if isinstance(node := _input(feature), Category):
        return _level_reader(node)
    most = min(largest_expected(manifest, feature.name), MAX_VALUE)
    low, high = manifest.domain.get(feature.name, (-most, most))
    low, high = max(low, -most), min(high, most)
    codes = {*feature.special_values, *missing_numbers(feature)}

    def read(value: Any) -> float:
        if type(value) in PLAIN_NUMBERS and (
            low <= value <= high or value != value or value in codes
        ):
            return float(value)
        if value is None:
            return math.nan
        raise LookupError

    return read


def _level_reader(node: Category) -> Callable[[Any], float]:
    positions = {level: at for at, level in enumerate(node.levels)}

    def read(value: Any) -> float:
        if value is None or (type(value) is float and value != value):
            return node.missing
        return positions[str(value) if type(value) is int else value]

    return read
