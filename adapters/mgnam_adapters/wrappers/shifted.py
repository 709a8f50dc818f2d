"""A fitted model with a constant added to its score."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from mgnam.importers.columns import NoPlainForm
from mgnam.importers.forms import Plain
from mgnam_adapters.wrappers.derived import DerivedModel


@dataclass(frozen=True)
class Shift:
    """It derives no column."""

    by: float
    origins: dict[str, list[str]] = field(default_factory=dict)

    def apply(self, X: pd.DataFrame) -> pd.DataFrame:
        return X

    def to_dict(self) -> dict[str, Any]:
        return {"by": self.by}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        return cls(stored["by"])


class Shifted(DerivedModel[Shift]):
    plan_type, plan_file = Shift, "score-shift.json"

    def score(self, X: pd.DataFrame) -> np.ndarray:
        return self.inner.score(X) + self.plan.by

    @property
    def certificate(self) -> dict[str, Any] | None:
        return self.inner.certificate

    def plain(self) -> Plain:
        if (plain := self.inner.plain()).exponential:
            raise NoPlainForm(
                "Its trees multiply, and its shift is added. Use a loss with a log link."
            )
        return plain.scaled(1, self.plan.by)
