"""Scoring a table of any length, a chunk at a time."""

import io
import re
import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import IO

import pandas as pd

from mgnam.csv_text import csv_bytes
from mgnam.errors import InputError
from mgnam.explain.reason_rules import ReasonRules, require_count
from mgnam.files import Output
from mgnam.model.grades import grade
from mgnam.schema.text import fold
from mgnam.verify.certificate import OutsideDomainWarning
from mgnam_bench.files.reading import Chunk, read_chunks
from mgnam_bench.files.table import UNNAMED
from mgnam_bench.model_folder.cautions import Cautions
from mgnam_bench.model_folder.columns import chunk_scores, read_amounts, with_format
from mgnam_bench.model_folder.folder import load_model, model_files
from mgnam_bench.model_folder.reasons import reason_columns
from mgnam_bench.model_folder.running import plain_complaints, warn
from mgnam_bench.model_folder.saved import SavedModel
from mgnam_bench.spinner import working
from mgnam_bench.study.spec import FileFormat

OUR_COLUMNS = re.compile(r"prediction(_total)?|grade|reason_\d+(_effect|_feature|_value|_code)?")
OTHER_FORMATS = (".xlsx", ".xls", ".parquet", ".pq", ".tsv", ".json", ".toml", ".py", ".gz", ".zip")


def predict_file(
    folder: Path,
    file: Path,
    out: Path | None = None,
    *,
    reasons: int = 0,
    favorable: int | None = None,
    cutoff: float | None = None,
    force: bool = False,
    trust: bool = False,
    accept_changes: Sequence[str] = (),
    file_format: FileFormat | None = None,
) -> int:
    """Write the file's rows with their predictions as CSV, and return how many there were.

    Nothing reaches `out`, or standard output, unless every row could be scored.
    What `file_format` sets replaces the settings with which the training table was read.
    """
    require_count(reasons, "--reasons")
    if cutoff is not None and not reasons:
        raise InputError("--cutoff says which rows get reasons. Add --reasons N.")
    if out is not None and out.suffix.lower() in OTHER_FORMATS:
        raise InputError(f"Predictions are written as CSV, not {out.suffix}. End --out in .csv.")
    inputs = [file, *model_files(folder)]
    output = out and Output(out, _holds_predictions, inputs=inputs, force=force)
    # What a method prints must not end up among the predictions.
    with output.stream() if output else _printed_whole() as stream, redirect_stdout(sys.stderr):
        saved = load_model(folder, trust=trust).accept_changes(*accept_changes)
        schema = with_format(saved.manifest.table, file_format)
        rules = saved.manifest.reason_rules(favorable, cutoff) if reasons else None
        return _write_scored(saved, read_chunks(file, schema), rules, reasons, stream)


def _write_scored(
    saved: SavedModel,
    chunks: Iterator[Chunk],
    rules: ReasonRules | None,
    reasons: int,
    stream: IO[bytes],
) -> int:
    cautions, rows = Cautions(saved.manifest), 0
    shown: dict[str, str] = {}
    with plain_complaints(saved.manifest.use), working("Scoring") as step:
        # Cautions count these rows, where the model would warn anew for each chunk.
        warnings.simplefilter("ignore", OutsideDomainWarning)
        for chunk in chunks:
            cautions.add(chunk)
            shown = shown or _shown_names(chunk.table.cells, has_grades=bool(saved.manifest.grades))
            scored = _predictions(saved, chunk)
            if rules is not None:
                scored = scored.join(
                    reason_columns(saved.manifest, saved.model, chunk, rules, reasons)
                )
            cells = chunk.table.cells[list(shown)].rename(columns=shown).reset_index(drop=True)
            stream.write(csv_bytes(cells.join(scored), header=not rows))
            rows += len(scored)
            step(f"Scoring, {rows:,} rows so far")
    cautions.refuse_changes(saved.accepted)
    for message in cautions.messages:
        warn(message)
    return rows


def _predictions(saved: SavedModel, chunk: Chunk) -> pd.DataFrame:
    predictions = saved.link(chunk_scores(saved.manifest, saved.model, chunk))
    columns = {"prediction": predictions}
    if (exposure := read_amounts(chunk.table, saved.manifest.table.exposure)) is not None:
        columns["prediction_total"] = predictions * exposure.to_numpy()
    if cuts := saved.manifest.grades:
        columns["grade"] = grade(predictions, cuts)
    return pd.DataFrame(columns)


def _shown_names(cells: pd.DataFrame, *, has_grades: bool) -> dict[str, str]:
    """The file's columns, less nameless empty ones, and renamed where they look like ours."""
    shown = {}
    for name in (n for n in cells if not n.startswith(UNNAMED) or cells[n].notna().any()):
        shown[name] = name
        if fold(name) == "grade" and not has_grades:
            continue
        while OUR_COLUMNS.fullmatch(fold(shown[name])) or (
            shown[name] != name and shown[name] in cells
        ):
            shown[name] = f"input_{shown[name]}"
    return shown


def _holds_predictions(file: Path) -> bool:
    """It ends in our columns, with predictions to the last digit, as a person's table does not."""
    try:
        head = pd.read_csv(file, nrows=100, dtype="str", compression=None)
    except ValueError:
        return False
    if "prediction" not in head:
        return False
    added = head.loc[:, "prediction":]
    is_unrounded = added["prediction"].str.fullmatch(r"-?[\d.]{10,}(e[-+]?\d+)?").any()
    return all(map(OUR_COLUMNS.fullmatch, added)) and bool(is_unrounded)


@contextmanager
def _printed_whole() -> Iterator[IO[bytes]]:
    """A stream that reaches standard output only if the block succeeds."""
    with tempfile.TemporaryFile() as collected:
        yield collected
        collected.seek(0)
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", newline="")  # whatever the locale
        with io.TextIOWrapper(collected, encoding="utf-8", newline="") as text:
            shutil.copyfileobj(text, sys.stdout)
