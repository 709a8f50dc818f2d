"""Scoring a table of any length, a chunk at a time."""

import io
import re
import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import IO

import pandas as pd

from mgnam.errors import InputError
from mgnam.verify.proof.certificate import OutsideDomainWarning
from mgnam_adapters.shared.scores import finite_scores
from mgnam_bench.deploy.cautions import Cautions
from mgnam_bench.deploy.folder import SavedModel, is_part_of_model, load_model
from mgnam_bench.deploy.reasons import reason_columns
from mgnam_bench.deploy.running import plain_complaints, warn
from mgnam_bench.tables.cells import fold
from mgnam_bench.tables.reading import Chunk, read_chunks
from mgnam_bench.tables.schema import TableSchema
from mgnam_bench.tables.spec import FileFormat
from mgnam_bench.tables.table import UNNAMED
from mgnam_bench.tables.writing import csv_text, existing_parent

MAX_REASONS = 100
OUR_COLUMNS = re.compile(r"prediction|reason_\d+(_effect)?")
OTHER_FORMATS = (".xlsx", ".xls", ".parquet", ".pq", ".tsv", ".json", ".toml", ".py", ".gz", ".zip")


def predict_file(
    folder: Path,
    file: Path,
    out: Path | None = None,
    *,
    reasons: int = 0,
    trust: bool = False,
    file_format: FileFormat | None = None,
) -> int:
    """Write the file's rows with their predictions as CSV, and return how many there were.

    Nothing reaches `out`, or standard output, unless every row could be scored.
    What `file_format` sets replaces the settings with which the training table was read.
    """
    if not 0 <= reasons <= MAX_REASONS:
        raise InputError(f"--reasons must be between 0 and {MAX_REASONS}, not {reasons}.")
    if out is not None:
        _refuse_to_overwrite_input(out, file, folder)
    # What a method prints must not end up among the predictions.
    with _all_or_nothing(out) as stream, redirect_stdout(sys.stderr):
        saved = load_model(folder, trust=trust)
        schema = _with_format(saved.manifest.table, file_format or FileFormat())
        if out is not None and _is_unscored_table(out, saved.manifest.table):
            raise InputError(
                f"{out} holds data, not earlier predictions. Name another file with --out."
            )
        return _write_scored(saved, read_chunks(file, schema), reasons, stream)


def _write_scored(saved: SavedModel, chunks: Iterator[Chunk], reasons: int, stream: IO[str]) -> int:
    cautions, rows = Cautions(saved.manifest), 0
    shown: dict[str, str] = {}
    with plain_complaints(saved.manifest.use):
        # Cautions count these rows, where the model would warn anew for each chunk.
        warnings.simplefilter("ignore", OutsideDomainWarning)
        for chunk in chunks:
            cautions.add(chunk.X)
            shown = shown or _shown_names(chunk.cells)
            scored = _scored(saved, chunk.X.reset_index(drop=True), reasons)
            cells = chunk.cells[list(shown)].rename(columns=shown).reset_index(drop=True)
            stream.write(csv_text(cells.join(scored), header=not rows))
            rows += len(scored)
    for message in cautions.messages:
        warn(message)
    if reasons and saved.manifest.term_means is None:
        warn(
            "This model has no terms of its own, so its reasons are approximate: "
            "each is the effect of replacing a feature by its typical value."
        )
    return rows


def _scored(saved: SavedModel, X: pd.DataFrame, reasons: int) -> pd.DataFrame:
    scored = pd.DataFrame({"prediction": saved.link(finite_scores(saved.model, X))})
    return scored.join(reason_columns(saved, X, reasons)) if reasons else scored


def _shown_names(cells: pd.DataFrame) -> dict[str, str]:
    """The file's columns, less nameless empty ones, and renamed where they look like ours."""
    shown = {}
    for name in (n for n in cells if not n.startswith(UNNAMED) or cells[n].notna().any()):
        shown[name] = name
        while OUR_COLUMNS.fullmatch(fold(shown[name])) or (
            shown[name] != name and shown[name] in cells
        ):
            shown[name] = f"input_{shown[name]}"
    return shown


def _with_format(schema: TableSchema, stated: FileFormat) -> TableSchema:
    file_format = schema.file_format.model_copy(update=stated.model_dump(exclude_unset=True))
    return schema.model_copy(update={"file_format": file_format})


def _refuse_to_overwrite_input(out: Path, file: Path, folder: Path) -> None:
    if out.is_dir():
        raise InputError(f"{out} is a folder. Name a file with --out.")
    if out.exists() and file.exists() and out.samefile(file):
        raise InputError(f"{out} is the table to score. Name another file with --out.")
    if is_part_of_model(out, folder):
        raise InputError(f"{out} is part of the model. Name another file with --out.")
    if out.suffix.lower() in OTHER_FORMATS:
        raise InputError(f"Predictions are written as CSV, not {out.suffix}. End --out in .csv.")


def _is_unscored_table(file: Path, schema: TableSchema) -> bool:
    """Such as the training table, whose place is not stored."""
    with suppress(InputError), closing(read_chunks(file, schema)) as chunks:
        return not OUR_COLUMNS.fullmatch(next(chunks).cells.columns[-1])
    return False


@contextmanager
def _all_or_nothing(out: Path | None) -> Iterator[IO[str]]:
    """A stream to a temporary file, which is handed on only if the block succeeds."""
    # A device or a pipe is written to; a file is replaced, from beside it.
    replaced = out.resolve() if out is not None and (out.is_file() or not out.exists()) else None
    beside = replaced and existing_parent(replaced)
    with tempfile.TemporaryDirectory(dir=beside, prefix=".mgnam-") as aside:
        partial = Path(aside) / "predictions.csv"
        with partial.open("w", encoding="utf-8", newline="") as stream:
            yield stream
        if replaced:
            replaced.parent.mkdir(parents=True, exist_ok=True)
            partial.replace(replaced)
        else:
            _copy(partial, out)


def _copy(file: Path, device: Path | None) -> None:
    with file.open(encoding="utf-8", newline="") as text:
        if device is None:
            if isinstance(sys.stdout, io.TextIOWrapper):
                sys.stdout.reconfigure(encoding="utf-8", newline="")  # whatever the locale
            shutil.copyfileobj(text, sys.stdout)
        else:
            with device.open("w", encoding="utf-8", newline="") as stream:
                shutil.copyfileobj(text, stream)
