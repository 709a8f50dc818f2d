"""The contract between the harness and a method."""

from __future__ import annotations

import importlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from importlib import metadata
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd

from mgnam.constraints import Constraints
from mgnam.errors import InputError
from mgnam.explain.terms import Terms, term_names
from mgnam.importers.columns import NoPlainForm
from mgnam.importers.forms import Plain
from mgnam.importers.inputs import Outside
from mgnam.importers.wrappers import Wrapper
from mgnam.model.losses import TWEEDIE_POWER, Loss, loss_named
from mgnam_adapters.claims import Claims, Transparency
from mgnam_adapters.terms import term_named

Task = Literal["classification", "regression"]
EVERY_LOSS = ("log", "squared", "poisson", "gamma", "tweedie")
_PER_ROW = ("y", "weights", "groups", "times", "offset", "steering")


class Unsupported(InputError):
    """Raised by a method that cannot handle this data. The harness records a skip."""


@dataclass(frozen=True)
class Library:
    """A package that a method needs, and the extra of this project that installs it.

    Parameters
    ----------
    distribution
        Its name for pip. A build without GPU code, such as ``xgboost-cpu``, counts as the same.
    module
        Its name for ``import``.
    extra
        The extra of this project that installs it, if any.
    """

    distribution: str
    module: str
    extra: str | None = None

    @property
    def version(self) -> str | None:
        """The installed version, or None. Imports nothing."""
        for name in (self.distribution, f"{self.distribution}-cpu"):
            with suppress(metadata.PackageNotFoundError):
                return metadata.version(name)
        return None

    @property
    def install_command(self) -> str:
        """The pip command that installs it."""
        return (
            f'pip install ".[{self.extra}]"' if self.extra else f"pip install {self.distribution}"
        )


@dataclass(frozen=True)
class Training:
    """All that a method may see.

    Parameters
    ----------
    X
        Raw features: numbers as float64 and categories as pandas ``category``, either with missing
        values.
    y
        The target: 0 or 1 for a classifier, and the rate for one unit where rows have exposure.
    constraints
        The dataset's, with bounds for each of their features.
    task
        "classification" or "regression".
    weights
        One per row, in any unit, exposure included. None means equal weights.
    seed
        For every random choice.
    threads
        How many the method may use.
    loss
        A regression's loss: "squared", "poisson", "gamma" or "tweedie". A classifier's is "log".
    special_values
        By feature, the codes that stand for no amount and keep a risk of their own.
    steering, flagged_share
        In a search for fairer models: log-odds, one per row, that push a classifier's fit at the
        cutoff which flags that share. The suite turns them into `offset` or `weights`.
    groups
        A label per row. Validation rows never share one with the rows fitted on.
    times
        A number per row. Validation rows come after the rows fitted on.
    offset
        A known part of each row's score. The model learns what to add to it, and its `score`
        leaves it out. Only a method that `takes_offset` gets one.
    tweedie_power
        Of the "tweedie" loss, between 1 and 2.
    fold
        While a method that `takes_fold` is tuned: the positions of the rows to fit on, and of
        those held out, whose target may serve only to stop early.
    """

    X: pd.DataFrame
    y: np.ndarray
    constraints: Constraints
    task: Task = "classification"
    weights: np.ndarray | None = None
    seed: int = 0
    threads: int = 1
    loss: str = "log"
    special_values: Mapping[str, Sequence[float]] = field(default_factory=dict)
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    offset: np.ndarray | None = None
    tweedie_power: float = TWEEDIE_POWER
    steering: np.ndarray | None = None
    flagged_share: float = 0.5
    fold: tuple[np.ndarray, np.ndarray] | None = None

    def __post_init__(self) -> None:
        if self.task == "classification":
            object.__setattr__(self, "loss", "log")
        elif self.loss == "log":
            object.__setattr__(self, "loss", "squared")

    @property
    def objective(self) -> Loss:
        """The loss itself, with its link, deviance and derivatives."""
        return loss_named(self.loss, self.tweedie_power)

    @property
    def relative_weights(self) -> np.ndarray | None:
        """The weights with mean 1, so that their unit cannot change a penalty's strength."""
        return None if self.weights is None else self.weights / self.weights.mean(dtype=float)

    def take(self, rows: np.ndarray) -> Training:
        """The same problem on some of its `rows`, given by position."""
        per_row = {name: getattr(self, name) for name in _PER_ROW}
        taken = {name: values[rows] for name, values in per_row.items() if values is not None}
        return replace(self, X=self.X.iloc[rows].reset_index(drop=True), fold=None, **taken)


class Model(Wrapper, ABC):
    """A fitted method. It takes raw features, so all preprocessing lives inside it."""

    @abstractmethod
    def score(self, X: pd.DataFrame) -> np.ndarray:
        """A float64 per row of `X`, before the link: log-odds, a prediction, or a mean's log."""

    def save(self, folder: Path) -> None:
        """Write what `Adapter.load` needs into an existing, empty `folder`."""
        raise Unsupported(f"{type(self).__name__} cannot be saved: it defines no `save`.")

    @property
    def parameters(self) -> int | None:
        """The number of weights or leaves, if known."""
        return None

    @property
    def certificate(self) -> dict[str, Any] | None:
        """A proof's outcome as JSON data, with at least "status" and "domain"."""
        return None

    def inner_model(self) -> Any:
        """What a proof reads: by default `plain`, checked against `score`."""
        return Outside(self.score, self.plain)

    def plain(self) -> Plain:
        """The model as plain trees, tables or weights, with all of its preprocessing.

        Proofs and exports work on this form, after checking it against `score`. A model that has
        none raises `NoPlainForm` with the reason.
        """
        raise NoPlainForm("The model is not made of trees, tables or weights that can be read.")

    def contributions(self, X: pd.DataFrame) -> pd.DataFrame | None:
        """The model's own split of each score of `X`, up to a constant; None if it has none.

        Columns are named for the user's features. Features that act as one term share a column,
        named by joining theirs with " + ".
        """
        return None

    def terms(self, X: pd.DataFrame) -> Terms | None:
        """The `contributions` of `X`, by the tuple of each term's features."""
        if (parts := self.contributions(X)) is None:
            return None
        return {term_named(name, X.columns): part.to_numpy(float) for name, part in parts.items()}

    def internals(self, X: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """Readable parts of the model for the report, over the range of the rows `X`."""
        return {}


class TermModel(Model):
    """A model that knows its terms by their features, and names them only to show them."""

    @abstractmethod
    def terms(self, X: pd.DataFrame) -> Terms | None: ...

    def contributions(self, X: pd.DataFrame) -> pd.DataFrame | None:
        if (terms := self.terms(X)) is None:
            return None
        names = term_names(list(terms))
        return pd.DataFrame(dict(zip(names, terms.values(), strict=True)), X.index)


class Adapter(ABC):
    """A method with its parameters.

    Creating one must be cheap: the harness does so to plan a study and to list methods. So import
    heavy libraries inside `fit` and `load`, and name them in `libraries`.

    Parameters
    ----------
    **params
        Values that replace those of `defaults`. The result is kept in `params`.

    Attributes
    ----------
    libraries : tuple of Library
        The packages that it needs.
    claims : Claims
        How it enforces each kind of monotonicity.
    transparency : str
        "linear", "additive", "structured" or "opaque".
    losses : tuple of str
        The values of `Training.loss` that it fits. It is skipped on any other.
    takes_special_values : bool
        Whether `fit` reads `Training.special_values`. If not, each code reaches it as a missing
        value, with an unconstrained column of 0 and 1 that marks it.
    takes_offset : bool
        Whether `fit` reads `Training.offset`. If not, it is skipped where there is one.
    takes_fold : bool
        Whether `fit` reads `Training.fold`. If not, tuning gives it only the rows to fit on.
    defaults, search_space : dict
        By parameter: its default, and the values that tuning may try.
    """

    libraries: tuple[Library, ...] = ()
    claims: Claims = Claims()
    transparency: Transparency = "opaque"
    losses: tuple[str, ...] = ("log", "squared")
    takes_special_values: bool = False
    takes_offset: bool = False
    takes_fold: bool = False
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
        """Fit on the `training` rows, or raise `Unsupported` with the reason."""

    def merge(
        self, models: Sequence[Model], weights: Sequence[float], training: Training
    ) -> Model | None:
        """One model of its own kind that is the mean of `models` with these `weights`, if any.

        They were fitted on folds of `training`. A blend that is not merged keeps its members.
        """
        return None

    def load(self, folder: Path) -> Model:
        """Read what `Model.save` wrote in `folder`."""
        raise Unsupported(f"{type(self).__name__} cannot load a model: it defines no `load`.")


def missing_library(adapter: Adapter) -> Library | None:
    return next((library for library in adapter.libraries if library.version is None), None)
