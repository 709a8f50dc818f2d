"""From a `[datasets.NAME]` table of a study to a dataset."""

import os
from dataclasses import replace
from pathlib import Path

from mgnam.errors import InputError, did_you_mean
from mgnam_bench.datasets.builtin import BUILT_IN_DATASETS, BuiltIn
from mgnam_bench.tables.dataset import Dataset, DatasetUnavailable
from mgnam_bench.tables.prepare import prepare_dataset
from mgnam_bench.tables.reading import read_table
from mgnam_bench.tables.spec import DatasetSpec
from mgnam_bench.tables.table import Table


def load_dataset(name: str, spec: DatasetSpec, folder: Path, *, offline: bool = False) -> Dataset:
    """The table at `spec.path`, relative to `folder`; without one, the built-in of that name."""
    if spec.path is None and name not in BUILT_IN_DATASETS:
        raise InputError(
            f"Dataset {name!r} has no `path`, and is not a built-in "
            f"({', '.join(BUILT_IN_DATASETS)}).{did_you_mean(name, BUILT_IN_DATASETS)}"
        )
    try:
        return _load(name, spec, Path(folder), offline or _offline_by_environment())
    except DatasetUnavailable:
        raise
    except InputError as error:
        raise InputError(f"Dataset {name!r}: {error}") from None


def _load(name: str, spec: DatasetSpec, folder: Path, offline: bool) -> Dataset:
    notes: tuple[str, ...] = ()
    if spec.path is None:
        built_in = BUILT_IN_DATASETS[name]
        notes = built_in.notes
        if changed := sorted(spec.model_fields_set):
            notes += (f"This study changes the built-in's settings: {', '.join(changed)}.",)
        table, spec = Table(built_in.table(offline), name), _with_defaults(spec, built_in)
    else:
        table = read_table(folder / spec.path.expanduser(), spec.file_format)
    test_table = None
    if spec.test_path is not None:
        test_table = read_table(folder / spec.test_path.expanduser(), spec.file_format)
    return replace(prepare_dataset(name, table, spec, test_table), notes=notes)


def _with_defaults(spec: DatasetSpec, built_in: BuiltIn) -> DatasetSpec:
    stated = spec.model_dump(exclude_unset=True)
    nested = {
        key: built_in.settings.get(key, {}) | stated.get(key, {})
        for key in ("constraints", "fairness")
    }
    return DatasetSpec.model_validate(built_in.settings | stated | nested)


def _offline_by_environment() -> bool:
    return os.environ.get("MGNAM_OFFLINE", "").strip().lower() not in ("", "0", "false", "no")
