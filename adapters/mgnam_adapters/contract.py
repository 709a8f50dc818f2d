"""The contract between the harness and a method."""

from __future__ import annotations

import importlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from mgnam.constraints import Constraints
from mgnam.errors import InputError
from mgnam_adapters.claims import Claims, Transparency

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

Task = Literal["classification", "regression"]


class Unsupported(InputError):
    """Raised by a method that cannot handle this data. The harness records a skip."""


@dataclass(frozen=True)
class Library:
    """A package that a method needs, and the extra of this project that installs it."""

    distribution: str
    module: str
    extra: str | None = None

    @property
    def version(self) -> str | None:
        """The installed version, or None. Imports nothing."""
        try:
            return metadata.version(self.distribution)
        except metadata.PackageNotFoundError:
            return None

    @property
    def install_command(self) -> str:
        return (
            f'pip install ".[{self.extra}]"' if self.extra else f"pip install {self.distribution}"
        )


@dataclass(frozen=True)
class Training:
    """All that a method may see.

    `X` holds raw features: numbers as float64 and categories as pandas ``category``, either with
    missing values. A classifier's `y` is 0 or 1. `constraints` has bounds for each of its features.
    """

    X: pd.DataFrame
    y: np.ndarray
    constraints: Constraints
    task: Task = "classification"
    weights: np.ndarray | None = None
    seed: int = 0
    threads: int = 1


class Model(ABC):
    """A fitted method. It takes raw features, so all preprocessing lives inside it."""

    @abstractmethod
    def score(self, X: pd.DataFrame) -> np.ndarray:
        """One float64 per row, before the link: log-odds, or a regression's prediction."""

    def save(self, folder: Path) -> None:
        """Write what `Adapter.load` needs into an existing, empty folder."""
        raise Unsupported(f"{type(self).__name__} cannot be saved: it defines no `save`.")

    @property
    def parameters(self) -> int | None:
        """The number of weights or leaves, if known."""
        return None

    @property
    def certificate(self) -> dict[str, Any] | None:
        """A proof's outcome as JSON data, with at least "status" and "domain"."""
        return None

    def contributions(self, X: pd.DataFrame) -> pd.DataFrame | None:
        """The model's own split of each score, up to a constant; None if it has none.

        Columns are named for the user's features. Features that act as one term share a column,
        named by joining theirs with " + ".
        """
        return None

    def internals(self, X: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """Readable parts of the model for the report, over the range of the rows `X`."""
        return {}


class Adapter(ABC):
    """A method with its parameters.

    Creating one must be cheap: the harness does so to plan a study and to list methods. So import
    heavy libraries inside `fit` and `load`, and name them in `libraries`.
    """

    libraries: tuple[Library, ...] = ()
    claims: Claims = Claims()
    transparency: Transparency = "opaque"
    defaults: ClassVar[Mapping[str, Any]] = {}
    search_space: ClassVar[Mapping[str, Sequence[Any]]] = {}

    def __init__(self, **params: Any) -> None:
        self.params = {**self.defaults, **params}

    def warm_up(self) -> None:
        """Pay one-off costs, so that they are not timed as part of a fit."""
        for library in self.libraries:
            importlib.import_module(library.module)

    @abstractmethod
    def fit(self, training: Training) -> Model:
        """Fit on the training rows, or raise `Unsupported` with the reason."""

    def load(self, folder: Path) -> Model:
        """Read what `Model.save` wrote."""
        raise Unsupported(f"{type(self).__name__} cannot load a model: it defines no `load`.")
