"""What a model remembers of one training column, to read new cells in the same way.

This is stored as JSON, so a new field needs a default.
"""

from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from mgnam.errors import InputError
from mgnam.schema import numbers
from mgnam.schema.features import Feature
from mgnam.schema.levels import MISSING, UNSEEN, Levels
from mgnam.schema.text import Cell, Mark, example, fold, quoted


class ColumnSchema(BaseModel):
    name: str
    levels: list[str] | None = None  # None for numbers
    ordered: list[str] = []  # levels, least first, that are read as the numbers 0, 1, 2, ...
    spellings: dict[str, str | None] = {}  # the training table's other texts, each with its level
    missing_values: list[Cell] = []
    special_values: list[float] = []
    bands: list[float] = []  # numbers are cut here into the `levels`; a cut starts its band
    unit: str | None = None  # of numbers: "%", a currency's sign, or "". None where not recorded
    label: str | None = None  # the study's wording for people

    @classmethod
    def of(cls, feature: Feature) -> Self:
        """The column behind a feature of an estimator."""
        return cls(
            name=feature.name,
            levels=None if feature.levels is None else list(feature.levels),
            spellings=dict(feature.spellings),
            special_values=list(feature.special),
            unit="" if feature.levels is None else None,
        )

    @property
    def known(self) -> Levels:
        """What finds the level of a category's cell. Keep it, to read many."""
        return Levels(self.name, self.levels or self.ordered, self.missing_values, self.spellings)

    @property
    def missing_numbers(self) -> list[float]:
        """The numbers that mean missing in a column of numbers."""
        return numbers.missing_numbers(self.missing_values)

    @property
    def missing_words(self) -> list[str]:
        """The words that do so, folded."""
        stated = (fold(code) for code in self.missing_values if isinstance(code, str))
        return list(dict.fromkeys(["", *numbers.NOT_AVAILABLE, *stated]))

    def read(self, column: pd.Series, decimal: Mark = ".") -> pd.Series:
        """Cells as numbers, or as categories with any new levels after the known ones.

        A frame's column goes through `as_cells` first.
        """
        if self.levels is not None and not self.bands:
            return self.known.read(column, decimal)
        if self.ordered:
            return self._ranks(column, decimal)
        values = numbers.to_numbers(column, decimal, self.missing_values, self.special_values)
        if not self.bands:
            return values
        unknown = values.isna() | values.isin(self.special_values)
        codes = np.where(unknown, -1, np.digitize(values, self.bands))
        banded = pd.Categorical.from_codes(codes, pd.Index(self.levels, dtype="str"))
        return pd.Series(banded, index=column.index, name=column.name)

    def written(self, ranks: pd.Series) -> pd.Series:
        """The `ordered` levels that `read` gave these ranks for."""
        codes, names = ranks.fillna(-1).to_numpy(int), pd.Index(self.ordered, dtype="str")
        levels = pd.Categorical.from_codes(codes, names, ordered=True)
        return pd.Series(levels, index=ranks.index, name=ranks.name)

    def _ranks(self, column: pd.Series, decimal: Mark) -> pd.Series:
        positions = self.known.positions(column, decimal)
        if (unseen := positions == UNSEEN).any():
            raise InputError(
                f"Column {self.name!r} has {example(column[unseen])}, which its `ordered` levels "
                f"lack: {quoted(self.ordered, 20)}. Correct it, or give it a place in the study's "
                "`ordered` or `missing_values`."
            )
        ranks = np.where(positions == MISSING, np.nan, positions)
        return pd.Series(ranks, index=column.index, name=column.name)
