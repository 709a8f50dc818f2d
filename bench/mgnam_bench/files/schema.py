"""What a saved model remembers of its training table, to read new rows in the same way.

This is stored as JSON, so a new field needs a default.
"""

import numpy as np
import pandas as pd
from pydantic import BaseModel

from mgnam_bench.files import cells
from mgnam_bench.study.spec import Cell, DateOrder, FileFormat, Mark


class ColumnSchema(BaseModel):
    name: str
    levels: list[str] | None = None  # None for numbers
    missing_values: list[Cell] = []
    special_values: list[float] = []
    bands: list[float] = []  # numbers are cut here into the `levels`; a cut starts its band
    unit: str | None = None  # of numbers: "%", a currency's sign, or "". None where not recorded
    label: str | None = None  # the study's wording for people

    def read(self, column: pd.Series, decimal: Mark) -> pd.Series:
        """Cells as numbers, or as categories with any new levels after the known ones."""
        if self.levels is not None and not self.bands:
            return cells.to_labels(column, decimal, self.missing_values, known=self.levels)
        numbers = cells.to_numbers(column, decimal, self.missing_values, self.special_values)
        if not self.bands:
            return numbers
        unknown = numbers.isna() | numbers.isin(self.special_values)
        codes = np.where(unknown, -1, np.digitize(numbers, self.bands))
        banded = pd.Categorical.from_codes(codes, pd.Index(self.levels, dtype="str"))
        return pd.Series(banded, index=column.index, name=column.name)


class TableSchema(BaseModel):
    file_format: FileFormat = FileFormat()
    features: list[ColumnSchema] = []

    target: ColumnSchema | None = None  # a classifier's levels are those coded 0 and 1, in order
    weight: ColumnSchema | None = None
    exposure: ColumnSchema | None = None
    time: ColumnSchema | None = None  # of `split_by_time`
    date_order: DateOrder | None = None
    groups: list[ColumnSchema] = []
