"""Keeping a slip in --out from replacing a user's table or study."""

from contextlib import closing, suppress
from pathlib import Path

from mgnam.errors import InputError
from mgnam_bench.files.reading import read_chunks
from mgnam_bench.files.schema import TableSchema

INPUTS = (".csv", ".tsv", ".xlsx", ".xlsm", ".parquet", ".pq", ".gz", ".zip", ".toml", ".py")
DATABASES = (".db", ".sqlite", ".sqlite3", ".duckdb")


def require_other_than_data(out: Path, own_column: str | None = None) -> None:
    """A table with `own_column` is an earlier output of the same command, and may be replaced."""
    if not out.is_file() or not out.stat().st_size or out.suffix.lower() not in INPUTS + DATABASES:
        return
    if own_column is not None:
        schema = TableSchema(file_format={"sheet": "Scorecard"})
        with suppress(InputError), closing(read_chunks(out, schema)) as chunks:
            if own_column in next(chunks).cells:
                return
    raise InputError(
        f"{out} holds something other than an earlier output. Name another with --out."
    )
