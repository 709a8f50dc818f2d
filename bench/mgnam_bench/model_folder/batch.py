"""Later rows with their scores, and with whichever outcomes, groups and times the file has."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, get_args

import numpy as np
import pandas as pd

from mgnam.errors import InputError
from mgnam.verify.certificate import OutsideDomainWarning
from mgnam_adapters.shared.scores import finite_scores
from mgnam_bench.datasets.target import read_offset
from mgnam_bench.files import cells, dates
from mgnam_bench.files.reading import read_chunks
from mgnam_bench.files.schema import ColumnSchema, TableSchema
from mgnam_bench.files.table import Table
from mgnam_bench.model_folder.cautions import Cautions
from mgnam_bench.model_folder.columns import optional, read_amounts, with_format
from mgnam_bench.model_folder.manifest import Manifest
from mgnam_bench.model_folder.measures import Outcomes
from mgnam_bench.model_folder.running import plain_complaints
from mgnam_bench.model_folder.saved import SavedModel
from mgnam_bench.report.text import counted
from mgnam_bench.study.sections import Section
from mgnam_bench.study.spec import DateOrder, FileFormat

Period = Literal["day", "week", "month", "quarter", "year"]
MOST_PERIODS = 400
_SPELLINGS = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m", "year": "%Y"}


class Timing(Section):
    """How to cut rows into periods. The study's own column and order of dates are the defaults."""

    time: str | None = None
    period: Period = "month"
    date_order: DateOrder | None = None


@dataclass(frozen=True)
class Batch:
    X: pd.DataFrame
    scores: np.ndarray
    weights: np.ndarray
    y: np.ndarray  # for a unit of exposure; NaN where it is not known
    exposure: np.ndarray
    groups: pd.DataFrame
    periods: pd.Series | None = None  # ordered categories
    other_currencies: dict[str, str] = field(default_factory=dict)

    @property
    def outcomes(self) -> Outcomes | None:
        if not (known := ~np.isnan(self.y)).any():
            return None
        return Outcomes(self.y[known], self.scores[known], (self.weights * self.exposure)[known])

    def by_period(self) -> Iterator[tuple[str, "Batch"]]:
        if self.periods is not None and self.periods.nunique() > 1:
            for name, rows in self.periods.groupby(self.periods).indices.items():
                arrays = self.scores[rows], self.weights[rows], self.y[rows], self.exposure[rows]
                yield name, Batch(self.X.take(rows), *arrays, self.groups.take(rows))


def read_batch(
    saved: SavedModel, file: Path, file_format: FileFormat, timing: Timing
) -> tuple[Batch, list[str]]:
    """With notes on what is doubtful or absent."""
    manifest, schema = saved.manifest, with_format(saved.manifest.table, file_format)
    time = schema.time if timing.time is None else ColumnSchema(name=timing.time)
    roles = (schema.target, schema.weight, schema.exposure, time, *schema.groups)
    cautions, features, scores, others = Cautions(manifest), [], [], []
    with plain_complaints(manifest.use):
        warnings.simplefilter("ignore", OutsideDomainWarning)
        for chunk in read_chunks(file, schema):
            table = Table(chunk.cells, file.name)
            if timing.time is not None:
                table.find(timing.time, "--time")
            cautions.add(chunk.X, table)
            features.append(chunk.X)
            offset = read_offset(table, schema.offset, manifest.objective)
            scores.append(finite_scores(saved.model, chunk.X.reset_index(drop=True), offset))
            found = (optional(table, role) for role in roles)
            others.append(pd.DataFrame({c.name: c for c in found if c is not None}, chunk.X.index))
    table, notes = Table(pd.concat(others), file.name), cautions.messages
    weights, exposure = (_amounts(table, role, notes) for role in (schema.weight, schema.exposure))
    y = _targets(table, manifest, notes)
    if schema.exposure and optional(table, schema.exposure) is None:
        y = np.full(len(y), np.nan)
    groups = {role.name: _group(table, role, manifest, notes) for role in schema.groups}
    batch = Batch(
        X=pd.concat(features, ignore_index=True),
        scores=np.concatenate(scores),
        weights=weights,
        y=y / np.where(exposure > 0, exposure, np.nan),
        exposure=exposure,
        groups=pd.DataFrame(
            {name: labels.array for name, labels in groups.items() if labels is not None},
            range(len(y)),
        ),
        periods=_periods(optional(table, time), timing, schema, notes),
        other_currencies=cautions.changes,
    )
    return batch, notes


def _amounts(table: Table, role: ColumnSchema | None, notes: list[str]) -> np.ndarray:
    amounts = read_amounts(table, role)
    if role is None or amounts is None:
        if role is not None:
            notes.append(f"{table.source} has no column {role.name!r}, which training used.")
        return np.ones(len(table.cells))
    if unknown := np.isnan(amounts).sum():
        notes.append(f"{role.name!r} is missing in {counted(unknown, 'row')}, and counts as 0.")
    return np.nan_to_num(amounts)


def _targets(table: Table, manifest: Manifest, notes: list[str]) -> np.ndarray:
    role = manifest.table.target
    if role is None or (column := optional(table, role)) is None:
        notes.append(
            f"{table.source} has no column {manifest.target!r}, so accuracy is not checked."
        )
        return np.full(len(table.cells), np.nan)
    if role.levels is None:
        y = role.read(column, ".").to_numpy()
        valid = np.isnan(y) | manifest.objective.accepts(y)
        wanted = manifest.objective.targets
    else:
        absent = [*role.missing_values, *cells.NOT_AVAILABLE]
        codes = cells.to_labels(column, ".", absent, role.levels).cat.codes.to_numpy()
        y, valid, wanted = (
            np.where(codes < 0, np.nan, codes),
            codes < 2,
            " or ".join(map(repr, role.levels)),
        )
    if not valid.all():
        raise InputError(
            f"The target {role.name!r} must be {wanted}, but has {cells.example(column[~valid])}. "
            "Leave an outcome that is not known yet empty."
        )
    if len(known := y[~np.isnan(y)]) < len(y):
        notes.append(f"{role.name!r} is known in {len(known):,} of {counted(len(y), 'row')}.")
    if len(known) and not np.ptp(known):
        notes.append(f"{role.name!r} has only one value, so accuracy is not checked.")
    return y


def _group(
    table: Table, role: ColumnSchema, manifest: Manifest, notes: list[str]
) -> pd.Series | None:
    reference, column = manifest.require_baseline().references[role.name], optional(table, role)
    labels = None if column is None else role.read(column, ".").astype("str")
    if labels is not None and (labels == reference).any():
        return labels
    lack = "column" if labels is None else f"row of the reference group {reference!r} in"
    notes.append(f"{table.source} has no {lack} {role.name!r}, so its fairness is not checked.")
    return None


def _periods(
    column: pd.Series | None, timing: Timing, schema: TableSchema, notes: list[str]
) -> pd.Series | None:
    """Dates fall into calendar periods. Each number, such as a year or 202403, is its own."""
    if column is None:
        return None
    times = _times(column, timing.date_order or schema.date_order).reset_index(drop=True)
    if undated := times.isna().sum():
        notes.append(
            f"{column.name!r} is missing in {counted(undated, 'row')}, which have no period."
        )
    if times.dtype.kind != "M":
        periods = times.astype("category").cat.rename_categories(cells.label)
    elif timing.period == "quarter":
        periods = times.dt.tz_localize(None).dt.to_period("Q").astype("str").astype("category")
    else:
        periods = times.dt.strftime(_SPELLINGS[timing.period]).astype("category")
    if (count := periods.nunique()) > MOST_PERIODS:
        notes.append(
            f"{column.name!r} makes {count:,} periods, and at most {MOST_PERIODS} are checked. "
            "Give dates and a longer --period, or a column that names the period."
        )
        return None
    return periods


def _times(column: pd.Series, order: DateOrder | None) -> pd.Series:
    """To put rows in order, 01/02 and 01/03 may be days or months. For periods it matters."""
    readings = []
    for candidate in () if order else get_args(DateOrder):
        with suppress(InputError):
            readings.append(dates.times(column, ".", candidate))
    if any(not reading.equals(readings[0]) for reading in readings):
        raise InputError(
            f"Column {column.name!r} has {cells.example(column.dropna())}, and nothing shows which "
            'number is the day. Set `date_order` to "dmy", "mdy" or "ymd".'
        )
    return readings[0] if readings else dates.times(column, ".", order)
