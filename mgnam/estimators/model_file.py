"""Model files: one JSON document with a format number and a checksum. Loading runs no code."""

from __future__ import annotations

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import TypeAdapter

from mgnam.constraints import Constraints
from mgnam.errors import InputError
from mgnam.files import write_atomically
from mgnam.training.fitting import Fit

if TYPE_CHECKING:
    from mgnam.estimators.base import NetworkEstimator

FORMAT = 1  # files must load in every later release: a new field needs a default


@dataclass(frozen=True)
class _Stored:
    estimator: str
    settings: dict[str, Any]
    declared: dict[str, Any] | None  # the constraints as given
    constraints: dict[str, Any]  # and with their bounds
    classes: list[bool | int | float | str] | None
    classes_dtype: str | None
    named: bool
    fit: Fit


_STORED = TypeAdapter(_Stored)


def write(estimator: NetworkEstimator, path: str | os.PathLike[str]) -> None:
    from mgnam.estimators.networks import BY_NAME

    settings = estimator.get_params()
    declared = settings.pop("constraints")
    if isinstance(settings["random_state"], np.random.RandomState):
        settings["random_state"] = None
    classes = getattr(estimator, "classes_", None)
    stored = _Stored(
        estimator=next(c.__name__ for c in type(estimator).__mro__ if c in BY_NAME.values()),
        settings=_plain(settings),
        declared=declared and declared.to_dict(),
        constraints=estimator.constraints_.to_dict(),
        classes=None if classes is None else _plain(list(classes)),
        classes_dtype=None if classes is None else classes.dtype.str,
        named=hasattr(estimator, "feature_names_in_"),
        fit=Fit(estimator.model_, estimator.n_iter_, estimator.n_rounds_),
    )
    model = _STORED.dump_python(stored, mode="json")
    document = {"format": FORMAT, "sha256": _checksum(model), "model": model}
    try:
        write_atomically(Path(path), json.dumps(document, indent=1) + "\n")
    except OSError as error:
        raise InputError(f"Cannot write the model file {path}: {error.strerror}.") from None


def load(path: str | os.PathLike[str]) -> Any:
    """Read the estimator that `save` wrote. Its certificate is proved again from the weights."""
    from mgnam.estimators.networks import BY_NAME

    content = _read_checked(Path(path))
    try:
        stored = _STORED.validate_python(content)
        declared = None if stored.declared is None else Constraints(**stored.declared)
        estimator = BY_NAME[stored.estimator](declared, **stored.settings)
        classes = None if stored.classes is None else np.array(stored.classes, stored.classes_dtype)
        estimator._adopt(stored.fit, Constraints(**stored.constraints), classes, stored.named)
    except (ValueError, TypeError, LookupError, RuntimeError) as error:
        raise InputError(f"{path} is damaged: it does not describe a model.") from error
    return estimator


def _read_checked(path: Path) -> Any:
    try:
        document = json.loads(path.read_bytes())
        version = int(document["format"])
        intact = version > FORMAT or document["sha256"] == _checksum(document["model"])
    except OSError as error:
        raise InputError(f"Cannot read the model file {path}: {error.strerror}.") from None
    except (ValueError, TypeError, KeyError):
        raise InputError(f"{path} is damaged, or is not a file that `save` wrote.") from None
    if version > FORMAT:
        raise InputError(
            f"{path} has format {version}, from a newer version of mgnam. "
            f"This version reads format {FORMAT}: upgrade mgnam."
        )
    if not intact:
        raise InputError(f"{path} is damaged: its content does not match its checksum.")
    return document["model"]


def _checksum(model: Any) -> str:
    """Of the data and not of the bytes, so that other line ends or indentation do no harm."""
    return hashlib.sha256(json.dumps(model, sort_keys=True).encode()).hexdigest()


def _plain(data: Any) -> Any:
    try:
        return json.loads(json.dumps(data, default=lambda value: value.tolist()))
    except AttributeError:
        raise InputError(f"A model file holds only numbers and text, not {data!r}.") from None
