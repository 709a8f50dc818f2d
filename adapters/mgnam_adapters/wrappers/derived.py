"""A model that was fitted on columns derived from the user's features."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar

import numpy as np
import pandas as pd

from mgnam.explain.terms import Terms
from mgnam_adapters.contract import Model, TermModel
from mgnam_adapters.shared.files import read_json, write_json
from mgnam_adapters.terms import in_origins

INNER_FOLDER = "inner"


class Plan(Protocol):
    """How the columns are derived."""

    def apply(self, X: pd.DataFrame) -> pd.DataFrame: ...

    @property
    def origins(self) -> Mapping[str, Sequence[str]]:
        """The features behind each derived column."""

    def to_dict(self) -> dict[str, Any]: ...


PlanType = TypeVar("PlanType", bound=Plan)


@dataclass(frozen=True)
class DerivedModel(TermModel, Generic[PlanType]):
    plan: PlanType
    inner: Model
    plan_type: ClassVar[Any]  # whose `from_dict` reads `plan_file`
    plan_file: ClassVar[str]

    @classmethod
    def load(cls, folder: Path, load_inner: Callable[[Path], Model]) -> Self:
        plan = cls.plan_type.from_dict(read_json(folder / cls.plan_file))
        return cls(plan, load_inner(folder / INNER_FOLDER))

    def score(self, X: pd.DataFrame) -> np.ndarray:
        return self.inner.score(self.plan.apply(X))

    def save(self, folder: Path) -> None:
        write_json(folder / self.plan_file, self.plan.to_dict())
        (folder / INNER_FOLDER).mkdir()
        self.inner.save(folder / INNER_FOLDER)

    @property
    def parameters(self) -> int | None:
        return self.inner.parameters

    def terms(self, X: pd.DataFrame) -> Terms | None:
        terms = self.inner.terms(self.plan.apply(X))
        return None if terms is None else in_origins(terms.items(), self.plan.origins)

    def internals(self, X: pd.DataFrame) -> dict[str, pd.DataFrame]:
        return self.inner.internals(self.plan.apply(X))
