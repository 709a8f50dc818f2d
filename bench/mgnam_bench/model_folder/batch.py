"""Later rows with their scores, and with whichever outcomes, groups and times they have."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from mgnam.errors import InputError
from mgnam.fairness.intersections import crossed_groups
from mgnam.monitor.checks import Check
from mgnam.monitor.rows import ScoredRows
from mgnam.phrases import counted
from mgnam.schema.columns import ColumnSchema
from mgnam.schema.numbers import NOT_AVAILABLE
from mgnam.schema.text import example, label
from mgnam.verify.certificate import OutsideDomainWarning
from mgnam_bench.files import dates
from mgnam_bench.files.reading import read_chunks
from mgnam_bench.files.schema import TableSchema
from mgnam_bench.files.table import Table, refuse_rows
from mgnam_bench.model_folder import columns
from mgnam_bench.model_folder.cautions import Cautions
from mgnam_bench.model_folder.manifest import Manifest
from mgnam_bench.model_folder.running import plain_complaints
from mgnam_bench.spinner import working
from mgnam_bench.study.sections import Section
from mgnam_bench.study.spec import DateOrder, FileFormat

if TYPE_CHECKING:
    from mgnam_bench.model_folder.saved import SavedModel

Period = Literal["day", "week", "month", "quarter", "year", "all"]
MOST_PERIODS = 400
_FILL_IN = "Fill it in, or use 0 for a row that does not count."
_SPELLINGS = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m", "year": "%Y"}


class Timing(Section):
    """How to cut rows into periods. The study's own column and order of dates are the defaults."""

    time: str | None = None
    period: Period = "month"
    date_order: DateOrder | None = None


@dataclass(frozen=True)
class Batch:
    rows: ScoredRows
    table: Table  # the cells of the columns that are no features
    cautions: Cautions
    notes: list[str]
    why_no_outcomes: str
    periods: pd.Series | None = None  # ordered categories
    problems: Sequence[Check] = ()  # that reading has shown


def read_batch(
    saved: SavedModel,
    source: Any,
    file_format: FileFormat | None,
    timing: Timing,
    also: Sequence[ColumnSchema] = (),
) -> Batch:
    """`source` is a file or a frame. The columns in `also` are kept too, where it has them."""
    manifest, schema = saved.manifest, columns.with_format(saved.manifest.table, file_format)
    if timing.time is not None:
        schema = schema.model_copy(update={"time": ColumnSchema(name=timing.time)})
    roles, time = [*schema.roles, *also], schema.time
    is_file = isinstance(source, str | Path)
    cautions = Cautions(manifest, from_file=is_file)
    chunks = (
        read_chunks(Path(source), schema)
        if is_file
        else [columns.read_frame(source, schema, roles)]
    )
    features, scores, others = [], [], []
    with plain_complaints(manifest.use), working("Scoring"):
        warnings.simplefilter("ignore", OutsideDomainWarning)
        for chunk in chunks:
            if chunk.X.empty:
                raise InputError("The table has no rows.")
            if timing.time is not None:
                chunk.table.find(timing.time, "--time")
            cautions.add(chunk)
            features.append(chunk.X)
            scores.append(columns.chunk_scores(manifest, saved.model, chunk))
            found = (chunk.table.optional(role.name) for role in roles)
            others.append(pd.DataFrame({c.name: c for c in found if c is not None}, chunk.X.index))
    table = Table(pd.concat(others), chunk.table.source)
    notes = [*cautions.messages, *(f"{n!r} {change}." for n, change in cautions.changes.items())]
    y, exposure, why_no_outcomes = _outcomes(table, manifest, notes)
    rows = ScoredRows(
        X=pd.concat(features, ignore_index=True),
        scores=np.concatenate(scores),
        weights=_weights(table, schema.weight, notes),
        y=y,
        exposure=exposure,
        groups=read_groups(table, schema),
    )
    changed = (name for name in cautions.changes if name not in saved.accepted)
    changes = [Check("changed", f"the meaning of {name}", breach=True) for name in changed]
    batch = Batch(rows, table, cautions, notes, why_no_outcomes, problems=changes)
    if time is None or timing.period == "all":
        return batch
    return _with_periods(batch, time, timing.period, timing.date_order or schema.date_order)


def read_groups(table: Table, schema: TableSchema) -> pd.DataFrame:
    """Those of the study's groups, and of their crossings, that the table has."""
    found = ((role, table.optional(role.name)) for role in schema.groups)
    groups = {r.name: r.read(cells).astype("str").array for r, cells in found if cells is not None}
    return crossed_groups(pd.DataFrame(groups, range(len(table.cells))), schema.intersections)


def _weights(table: Table, role: ColumnSchema | None, notes: list[str]) -> np.ndarray:
    weights = columns.read_amounts(table, role)
    if role is None or weights is None:
        if role is not None:
            notes.append(f"{table.source} has no weight {role.name!r}, so each row counts once.")
        return np.ones(len(table.cells))
    refuse_rows(weights.isna(), f"The weight {role.name!r} is missing", _FILL_IN)
    if not weights.any():
        raise InputError(f"The weight {role.name!r} is 0 in every row.")
    return weights.to_numpy()


def _outcomes(
    table: Table, manifest: Manifest, notes: list[str]
) -> tuple[np.ndarray, np.ndarray, str]:
    """Each row's outcome for a unit of exposure, its exposure, and why there may be no outcome."""
    schema, count = manifest.table, len(table.cells)
    unknown, ones = np.full(count, np.nan), np.ones(count)
    if schema.target is None or (cells := table.optional(schema.target.name)) is None:
        return unknown, ones, f"{table.source} has no column {manifest.target!r}"
    y, why = _targets(cells, schema.target, manifest), f"{manifest.target!r} is not known yet"
    if 0 < (known := np.count_nonzero(~np.isnan(y))) < count:
        notes.append(f"{manifest.target!r} is known in {known:,} of {counted(count, 'row')}.")
    if schema.exposure is None:
        return y, ones, why
    if (exposure := columns.read_amounts(table, schema.exposure)) is None:
        return unknown, ones, f"{table.source} has no column {schema.exposure.name!r}"
    is_lacking = exposure.isna() & ~np.isnan(y)
    refuse_rows(is_lacking, f"The exposure {schema.exposure.name!r} is missing", _FILL_IN)
    return y / np.where(exposure > 0, exposure, np.nan), np.nan_to_num(exposure), why


def _targets(cells: pd.Series, role: ColumnSchema, manifest: Manifest) -> np.ndarray:
    if role.levels is None:
        y = role.read(cells).to_numpy()
        valid, wanted = np.isnan(y) | manifest.objective.accepts(y), manifest.objective.targets
    else:
        absent = [*role.missing_values, *NOT_AVAILABLE]
        codes = role.model_copy(update={"missing_values": absent}).read(cells).cat.codes.to_numpy()
        y = np.where(codes < 0, np.nan, codes)
        valid, wanted = codes < 2, " or ".join(map(repr, role.levels))
    if not valid.all():
        raise InputError(
            f"The target {role.name!r} must be {wanted}, but has {example(cells[~valid])}. "
            "Leave an outcome that is not known yet empty."
        )
    return y


def _with_periods(
    batch: Batch, role: ColumnSchema, period: Period, order: DateOrder | None
) -> Batch:
    def without(reason: str, *, is_unusable: bool) -> Batch:
        check = Check("periods", role.name, breach=is_unusable, not_checked=reason)
        return replace(batch, problems=[*batch.problems, check])

    if (cells := batch.table.optional(role.name)) is None:
        return without(f"{batch.table.source} has no such column", is_unusable=False)
    if cells.isna().all():
        return without("the column is empty", is_unusable=True)
    periods = _periods(dates.times(cells, ".", order).reset_index(drop=True), period)
    if (count := periods.nunique()) > MOST_PERIODS:
        reason = (
            f"it makes {count:,} periods, and at most {MOST_PERIODS} are checked. Give dates and a "
            "longer --period, a column that names the period, or --period all"
        )
        return without(reason, is_unusable=True)
    if undated := periods.isna().sum():
        batch = without(f"it is missing in {counted(undated, 'row')}", is_unusable=False)
    return replace(batch, periods=periods)


def _periods(times: pd.Series, period: Period) -> pd.Series:
    """Dates fall into calendar periods. Each other number, such as a year, is its own."""
    if times.dtype.kind != "M":
        known = times.dropna()
        are_months = (known.between(190001, 219912) & (known % 100).between(1, 12)).all()
        if not are_months or period not in ("quarter", "year"):
            return times.astype("category").cat.rename_categories(label)
        times = pd.to_datetime(times.astype("Int64").astype("str"), format="%Y%m")
    if period == "quarter":
        return times.dt.to_period("Q").astype("str").astype("category")
    return times.dt.strftime(_SPELLINGS[period]).astype("category")
