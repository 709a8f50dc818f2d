"""Scoring one row of a saved model in microseconds."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from mgnam.export.formula import Category, Input, Number
from mgnam.export.python import to_function
from mgnam.importers.columns import NoPlainForm
from mgnam.importers.forms import Plain
from mgnam.schema.levels import UNSEEN
from mgnam_adapters.contract import Model
from mgnam_bench.model_folder.changes import largest_expected
from mgnam_bench.model_folder.export import exportable, form_of
from mgnam_bench.model_folder.manifest import Manifest

PLAIN_NUMBERS = frozenset({float, int, bool, np.float64, np.int64, np.int32})

Reader = Callable[[Any], float]  # raises a LookupError for a value that is not plain


class QuickScorer:
    """Predicts a row of plain numbers and known levels, without arrays.

    It gives None for any other row, and for any that would earn a warning or a refusal. `predict`
    takes those, so that the rules for reading a value are in one place.
    """

    def __init__(self, manifest: Manifest, model: Model) -> None:
        self._readers: list[tuple[str, Reader]] = []
        with suppress(NoPlainForm):
            form = form_of(model)
            if not (isinstance(form, Plain) and form.float32):  # whose 7th digit would differ
                formula = exportable(manifest, model).formula(form)
                self._function = to_function(formula)
                self._readers = [(x.feature, _reader(manifest, x)) for x in formula.inputs]

    def __call__(self, row: Mapping[str, Any]) -> float | None:
        if not self._readers:
            return None
        try:
            prediction = self._function([read(row[name]) for name, read in self._readers])
        except (LookupError, TypeError):
            return None
        return None if math.isnan(prediction) else float(prediction)


def _reader(manifest: Manifest, node: Input) -> Reader:
    return _level_reader(node) if isinstance(node, Category) else _number_reader(manifest, node)


def _number_reader(manifest: Manifest, node: Number) -> Reader:
    name, most = node.feature, node.largest
    if name in manifest.typical:  # as an offset is not
        most = min(largest_expected(manifest, name), most)
    low, high = manifest.domain.get(name, (-most, most))
    low, high = max(low, -most), min(high, most)
    codes = {*manifest.codes.get(name, ()), *node.missing_codes}

    def read(value: Any) -> float:
        if type(value) in PLAIN_NUMBERS and (
            low <= value <= high or value != value or value in codes
        ):
            return float(value)
        if value is None:
            return math.nan
        raise LookupError

    return read


def _level_reader(node: Category) -> Reader:
    texts = {text: node.value(position) for text, position in node.known.texts.items()}

    def read(value: Any) -> float:
        if type(value) is str and value in texts:
            return texts[value]
        if (position := node.known.position(value)) == UNSEEN:
            raise LookupError
        return node.value(position)

    return read
