"""What a saved model remembers of its training table, to read new rows in the same way.

This is stored as JSON, so a new field needs a default.
"""

from pydantic import BaseModel

from mgnam.schema.columns import ColumnSchema
from mgnam_bench.study.spec import DateOrder, FileFormat

__all__ = ["ColumnSchema", "TableSchema"]  # pickled models look for both here


class TableSchema(BaseModel):
    file_format: FileFormat = FileFormat()
    features: list[ColumnSchema] = []

    target: ColumnSchema | None = None  # a classifier's levels are those coded 0 and 1, in order
    weight: ColumnSchema | None = None
    exposure: ColumnSchema | None = None
    offset: ColumnSchema | None = None  # added to the model's score
    time: ColumnSchema | None = None  # of `split_by_time`
    date_order: DateOrder | None = None
    groups: list[ColumnSchema] = []
    intersections: list[list[str]] = []  # of the columns of `groups`

    @property
    def roles(self) -> list[ColumnSchema]:
        """The columns beside the features."""
        own = (self.target, self.weight, self.exposure, self.offset, self.time, *self.groups)
        return [column for column in own if column is not None]
