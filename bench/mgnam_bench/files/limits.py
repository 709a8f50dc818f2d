"""The largest input that is accepted. docs/reading-tables.md states the same figures."""

from mgnam.errors import InputError

MAX_ROWS = 5_000_000
MAX_COLUMNS = 2_100  # the longest chain of features, and room for the other roles
MAX_CELLS = 200_000_000
MAX_BYTES = 4_000_000_000  # once decompressed
MAX_WORKBOOK_BYTES = 1_000_000_000
MAX_LINE = 1_000_000  # characters
MAX_LEVELS = 1_000  # of a category, or of a fairness group column


def require_within(limit: int, count: int, subject: object, unit: str, remedy: str) -> None:
    if count > limit:
        raise InputError(f"{subject} has more {unit} than the limit of {limit:,}. {remedy}")


def require_shape(subject: object, rows: int, columns: int) -> None:
    require_within(MAX_COLUMNS, columns, subject, "columns", "Save only those that you need.")
    require_within(MAX_ROWS, rows, subject, "rows", "Use a sample.")
    require_within(MAX_CELLS, rows * columns, subject, "cells", "Use fewer rows or columns.")
