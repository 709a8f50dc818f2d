"""Model files: one JSON document with a format number and a checksum. Reading runs no code."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping, Set
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from mgnam.compat.models import upgraded_file
from mgnam.errors import InputError
from mgnam.files import write_atomically
from mgnam.model.fitted import Fit

FORMAT = 3  # files must load in every later release: a new field needs a default


@dataclass(frozen=True)
class Stored:
    estimator: str
    settings: dict[str, Any]
    declared: dict[str, Any] | None  # the constraints as given
    constraints: dict[str, Any]  # and with their bounds
    classes: list[bool | int | float | str] | None
    classes_dtype: str | None
    labels: list[str] | None  # of the training table's columns, as text
    named: bool  # whether they were text, and so are the features' names
    fit: Fit
    positive: int = 1  # the position in `classes` of the label that the model scores


def write(stored: Stored, path: Path) -> None:
    model = _adapter(Stored).dump_python(stored, mode="json")
    document = {"format": FORMAT, "sha256": _checksum(model), "model": model}
    try:
        write_atomically(path, json.dumps(document, indent=1) + "\n")
    except OSError as error:
        raise InputError(f"Cannot write the model file {path}: {error.strerror}.") from None


def read(path: Path) -> Stored:
    try:
        document = json.loads(path.read_bytes())
        version = int(document["format"])
        intact = version > FORMAT or document["sha256"] == _checksum(document["model"])
    except OSError as error:
        raise InputError(f"Cannot read the model file {path}: {error.strerror}.") from None
    except (ValueError, TypeError, KeyError, RecursionError, OverflowError):
        raise InputError(f"{path} is damaged, or is not a file that `save` wrote.") from None
    if version > FORMAT:
        raise InputError(
            f"{path} has format {version}, from a newer version of mgnam. "
            f"This version reads up to format {FORMAT}: upgrade mgnam."
        )
    if not intact:
        raise InputError(f"{path} is damaged: its content does not match its checksum.")
    return _adapter(Stored).validate_python(upgraded_file(document["model"], version))


def fit_from(entry: dict[str, Any]) -> Fit:
    return _adapter(Fit).validate_python(entry)


def plain(data: Any) -> Any:
    """`data` as JSON would give it back."""
    try:
        return json.loads(json.dumps(data, default=_listed))
    except TypeError:
        raise InputError(f"A model file holds only numbers and text, not {data!r}.") from None


def _listed(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Set | range):
        return sorted(value)
    if hasattr(value, "tolist"):  # from NumPy or pandas
        return value.tolist()
    raise TypeError(value)


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _checksum(model: Any) -> str:
    """Of the data and not of the bytes, so that other line ends or indentation do no harm."""
    return hashlib.sha256(json.dumps(model, sort_keys=True).encode()).hexdigest()
