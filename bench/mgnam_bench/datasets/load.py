"""From a `[datasets.NAME]` table of a study to a dataset."""

import os
import pkgutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from mgnam.errors import InputError, did_you_mean
from mgnam.schema.frames import as_pandas
from mgnam.schema.numbers import as_cells
from mgnam_adapters import usercode
from mgnam_bench.datasets import sources
from mgnam_bench.datasets.dataset import Dataset, DatasetUnavailable
from mgnam_bench.datasets.declarations import BUILT_IN_DATASETS, complete, declaration, declared_in
from mgnam_bench.datasets.prepare import prepare_dataset
from mgnam_bench.files.grid import column_names
from mgnam_bench.files.limits import require_shape
from mgnam_bench.files.reading import read_table
from mgnam_bench.files.table import Table
from mgnam_bench.spinner import working
from mgnam_bench.study.file import Study
from mgnam_bench.study.spec import DatasetSpec, Source


@working("Reading the table")
def load_dataset(
    name: str, spec: DatasetSpec, folder: Path, *, offline: bool = False, scores: Sequence[str] = ()
) -> Dataset:
    """The dataset that `spec` describes. Its paths start from `folder`.

    `scores` are the columns that hold existing scores, where the table has them.
    """
    try:
        settings = complete(name, spec, Path(folder))
        table, test_table, unchecked = _read(name, settings, offline)
        dataset = prepare_dataset(name, table, settings, test_table, scores)
    except DatasetUnavailable:
        raise
    except InputError as error:
        raise InputError(f"Dataset {name!r}: {error}") from None
    dataset = replace(dataset, warnings=(*unchecked, *dataset.warnings))
    changed = sorted(spec.model_fields_set - {"use"})
    if changed and declared_in(name, spec) in BUILT_IN_DATASETS:
        note = f"This study changes the built-in's settings: {', '.join(changed)}."
        return replace(dataset, notes=(*dataset.notes, note))
    return dataset


def load_from(study: Study, name: str, *, offline: bool = False) -> Dataset:
    spec = study.datasets[name]
    return load_dataset(name, spec, study.folder, offline=offline, scores=study.score_columns)


def require_score_columns(study: Study, datasets: Sequence[Dataset]) -> None:
    """A dataset that lacks one skips that method, but some dataset must have it."""
    for column in (method.column for method in study.methods if method.column):
        if not any(column in dataset.existing_scores for dataset in datasets):
            hint = did_you_mean(column, (name for dataset in datasets for name in dataset.X))
            raise InputError(f"A method's `column` is {column!r}, which no dataset has.{hint}")


@working("Fetching the table")
def built_in_tables(name: str, *, offline: bool = False) -> list[pd.DataFrame]:
    """A built-in's rows before any column has a role, then its publisher's test rows if any."""
    if name not in BUILT_IN_DATASETS:
        hint = did_you_mean(name, BUILT_IN_DATASETS) or " `mgnam list` shows them."
        raise InputError(f"{name!r} is not a built-in dataset.{hint}")
    table, test_table, _ = _read(name, declaration(name), offline)
    return [table.cells] if test_table is None else [table.cells, test_table.cells]


def _read(name: str, spec: DatasetSpec, offline: bool) -> tuple[Table, Table | None, list[str]]:
    unchecked: list[str] = []
    test_table = None
    if spec.source is None:
        assert spec.path is not None
        table = read_table(spec.path, spec.file_format)
    else:
        offline = offline or _offline_by_default()
        found = [sources.find(spec.source, file, offline=offline) for file in spec.source.files]
        unchecked = list(_unchecked(spec.source, found))
        training, test = (
            [rows for file, rows in zip(spec.source.files, found, strict=True) if file.test == side]
            for side in (False, True)
        )
        table = _prepared(name, spec.source, training)
        if test:
            test_table = _prepared(f"{name}'s test rows", spec.source, test)
    if spec.test_path is not None:
        test_table = read_table(spec.test_path, spec.file_format)
    return table, test_table, unchecked


def _unchecked(source: Source, found: list[pd.DataFrame]) -> Iterator[str]:
    for file, rows in zip(source.files, found, strict=True):
        if file.fingerprint is None:
            yield (
                f"{file.name} is neither checked nor cached. If its {len(rows):,} rows are the "
                f'right ones, add: fingerprint = "{sources.fingerprint(rows)}"'
            )


def _prepared(name: str, source: Source, parts: list[pd.DataFrame]) -> Table:
    published = [pd.concat(parts, ignore_index=True)] if parts else []
    if isinstance(source.columns, dict):
        published = [rows.rename(columns=source.columns) for rows in published]
    rows = published[0] if source.prepare is None else _call(source.prepare, published)
    return table_of(rows, name)


def table_of(rows: pd.DataFrame, name: str) -> Table:
    """A frame's cells, as if they came from a file."""
    require_shape(name, *rows.shape)
    names = column_names(Path(name), list(map(str, rows.columns)))
    columns = {title: as_cells(rows.iloc[:, at]) for at, title in enumerate(names)}
    return Table(pd.DataFrame(columns).set_axis(pd.RangeIndex(1, len(rows) + 1)), name)


def _call(reference: str, arguments: list[pd.DataFrame]) -> pd.DataFrame:
    if usercode.is_file_reference(reference):
        function = usercode.run_source(reference, usercode.read_source(reference, Path()))
    else:
        try:
            function = pkgutil.resolve_name(reference)
        except (ImportError, AttributeError, ValueError) as error:
            raise InputError(f"`prepare` names {reference!r}, but: {error}.") from None
    with usercode.users_errors(reference):
        rows = as_pandas(function(*arguments))
    if not isinstance(rows, pd.DataFrame):
        raise InputError(f"{reference} must return a pandas DataFrame, not {type(rows).__name__}.")
    return rows


def _offline_by_default() -> bool:
    return os.environ.get("MGNAM_OFFLINE", "").strip().lower() not in ("", "0", "false", "no")
