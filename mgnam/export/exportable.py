"""What an export needs to know of a model, whether that is an estimator or a saved one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from mgnam.constraints import Constraints
from mgnam.explain.reason_rules import ReasonRules
from mgnam.explain.scorer import TypicalRow
from mgnam.export.formula import Formula, Number
from mgnam.export.lowering import input_of, to_formula
from mgnam.importers.forms import Plain
from mgnam.model.fitted import FittedModel
from mgnam.model.losses import GREATEST_OFFSET, Loss
from mgnam.schema.columns import ColumnSchema
from mgnam.schema.special import Codes


@dataclass(frozen=True)
class Exportable:
    name: str  # of its method
    fitted: str  # on what, and when
    predicts: str  # such as "the probability that status is bad"
    outcome: str  # such as "status = bad", or for a regression its target
    form: Callable[[], FittedModel | Plain]  # raises NoPlainForm if it has none
    score: Callable[[pd.DataFrame], np.ndarray]  # of cells as a table has them; without the offset
    loss: Loss
    constraints: Constraints
    columns: Sequence[ColumnSchema]
    largest: float  # a number beyond this is refused
    typical: TypicalRow
    seen: Mapping[str, Sequence[float]]  # for each number, values such as training had
    reason_rules: Callable[[int | None, float | None], ReasonRules]  # of `favorable` and `cutoff`
    favorable: int | None = None
    offset: ColumnSchema | None = None
    grades: Sequence[float] = ()
    files: Sequence[Path] = ()  # where it is stored

    @property
    def codes(self) -> Codes:
        return {c.name: tuple(c.special_values) for c in self.columns if c.special_values}

    def about(self, subject: str = "The model") -> str:
        return f"{subject}: {self.name}, fitted {self.fitted}, for {self.predicts}."

    def formula(self, form: FittedModel | Plain) -> Formula:
        inputs = {column.name: input_of(column, self.largest) for column in self.columns}
        largest = self.largest if self.loss.link == "identity" else GREATEST_OFFSET
        offset = self.offset and inputs.get(self.offset.name, input_of(self.offset, largest))
        assert offset is None or isinstance(offset, Number)
        return to_formula(form, list(inputs.values()), self.loss.link, offset, self.grades)

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        offsets = 0 if self.offset is None else X[self.offset.name].to_numpy()
        return self.loss.mean(self.score(X[[column.name for column in self.columns]]) + offsets)
