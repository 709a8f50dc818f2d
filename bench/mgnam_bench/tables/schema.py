"""What a saved model remembers of its training table, to read new rows in the same way.

This is stored as JSON, so a new field needs a default.
"""

from pydantic import BaseModel

from mgnam_bench.tables.spec import Cell, FileFormat


class ColumnSchema(BaseModel):
    name: str
    levels: list[str] | None = None  # None for numbers
    missing_values: list[Cell] = []


class TableSchema(BaseModel):
    file_format: FileFormat = FileFormat()
    features: list[ColumnSchema] = []
