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
from mgnam.files import replacing
from mgnam.verify.certificate import OutsideDomainWarning
from mgnam_adapters.shared.scores import finite_scores
from mgnam_bench.files.cells import fold
from mgnam_bench.files.reading import Chunk, read_chunks
from mgnam_bench.files.schema import TableSchema
from mgnam_bench.files.table import UNNAMED, Table
from mgnam_bench.files.writing import csv_text, existing_parent
from mgnam_bench.model_folder.cautions import Cautions
from mgnam_bench.model_folder.columns import read_amounts, with_format
from mgnam_bench.model_folder.folder import load_model, require_writable
from mgnam_bench.model_folder.reasons import doubts, reason_columns, require_count
from mgnam_bench.model_folder.running import plain_complaints, warn
from mgnam_bench.model_folder.saved import SavedModel
from mgnam_bench.study.spec import FileFormat

OUR_COLUMNS = re.compile(r"prediction(_total)?|reason_\d+(_effect|_feature|_value)?")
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
    require_count(reasons, "--reasons")
    if out is not None:
        _refuse_to_overwrite_input(out, file, folder)
    # What a method prints must not end up among the predictions.
    with _all_or_nothing(out) as stream, redirect_stdout(sys.stderr):
        saved = load_model(folder, trust=trust)
        schema = with_format(saved.manifest.table, file_format or FileFormat())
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
            table = Table(chunk.cells, "the table")
            cautions.add(chunk.X, table)
            shown = shown or _shown_names(chunk.cells)
            scored = _scored(saved, chunk.X.reset_index(drop=True), table, reasons)
            cells = chunk.cells[list(shown)].rename(columns=shown).reset_index(drop=True)
            stream.write(csv_text(cells.join(scored), header=not rows))
            rows += len(scored)
    for message in cautions.messages + (doubts(saved.manifest) if reasons else []):
        warn(message)
    return rows


def _scored(saved: SavedModel, X: pd.DataFrame, table: Table, reasons: int) -> pd.DataFrame:
    scored = pd.DataFrame({"prediction": saved.link(finite_scores(saved.model, X))})
    if (exposure := read_amounts(table, saved.manifest.table.exposure)) is not None:
        scored["prediction_total"] = scored["prediction"] * exposure
    if not reasons:
        return scored
    return scored.join(reason_columns(saved.manifest, saved.model, X, table, reasons))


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


def _refuse_to_overwrite_input(out: Path, file: Path, folder: Path) -> None:
    require_writable(out, folder)
    if out.exists() and file.exists() and out.samefile(file):
        raise InputError(f"{out} is the table to score. Name another file with --out.")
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
    # A device or a pipe is written to; a file is replaced.
    is_file = out is not None and (out.is_file() or not out.exists())
    beside = existing_parent(out) if out is not None and is_file else None
    with tempfile.TemporaryDirectory(dir=beside, prefix=".mgnam-") as aside:
        partial = Path(aside) / "predictions.csv"
        with partial.open("w", encoding="utf-8", newline="") as stream:
            yield stream
        if out is not None and is_file:
            with replacing(out) as whole:  # only now, so that a failure leaves no new folder
                partial.replace(whole)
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
