"""Whether later rows are still like the training rows, and the model still right and fair."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import hypot, nan, sqrt
from pathlib import Path
from statistics import NormalDist
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from mgnam.csv_text import csv_text
from mgnam.errors import InputError
from mgnam.files import write_atomically
from mgnam_bench.model_folder import measures
from mgnam_bench.model_folder.batch import Batch, Timing, read_batch
from mgnam_bench.model_folder.folder import load_model, require_writable
from mgnam_bench.model_folder.manifest import Manifest, Spread
from mgnam_bench.model_folder.outputs import require_other_than_data
from mgnam_bench.model_folder.running import warn
from mgnam_bench.report.text import aligned, counted, listed, number, printable
from mgnam_bench.study.sections import Section
from mgnam_bench.study.spec import FileFormat

WHOLE = "all"
# A schedule runs many checks, so each may fail by chance only this often, over all periods.
CHANCE = 0.001
LEAST_AIR_FALL = 0.05
LEAST_OUTSIDE = 5  # rows, below which the test is too rough
LEAST_ROWS = 30  # to judge accuracy


class Limits(Section):
    max_psi: Annotated[float, Field(ge=0)] = 0.2
    max_fall: Annotated[float, Field(ge=0)] = 0.02
    max_outside: Annotated[float, Field(ge=0, le=1)] = 0.05
    min_air: Annotated[float, Field(ge=0, le=1)] = 0.8


@dataclass(frozen=True)
class Check:
    """One figure. It is a `breach` if it is past its limit, and by more than chance."""

    check: str
    subject: str
    value: float
    at_fit: float = nan
    limit: float = nan
    breach: bool = False


def monitor_file(
    folder: Path,
    file: Path,
    limits: Limits,
    timing: Timing,
    out: Path | None = None,
    *,
    trust: bool = False,
    file_format: FileFormat | None = None,
) -> pd.DataFrame:
    """The checks of the whole file and then of each period, which also go to `out` as CSV."""
    if out is not None:
        require_writable(out, folder)
        if out.suffix.lower() != ".csv":
            raise InputError("The checks are written as CSV. End --out in .csv.")
        require_other_than_data(out, own_column="breach")
    saved = load_model(folder, trust=trust)
    manifest = saved.manifest
    baseline = manifest.require_baseline()
    batch, notes = read_batch(saved, file, file_format or FileFormat(), timing)
    units = [Check("meaning", name, nan, breach=True) for name in batch.other_currencies]
    periods = list(batch.by_period())
    parts = [(WHOLE, batch, CHANCE), *((*part, CHANCE / len(periods)) for part in periods)]
    lines = [
        {"period": name, "rows": len(rows.scores), **vars(check)}
        for name, rows, chance in parts
        for check in (*units * (rows is batch), *_checks(manifest, rows, limits, chance))
    ]
    if batch.outcomes and baseline.held_out is None:
        notes.append(
            "No rows could be held out at fit, so accuracy is compared with that on the training "
            "rows, which flatters the model."
        )
    for note in notes:
        warn(note)
    checks = pd.DataFrame(lines)
    if out is not None:
        write_atomically(out, csv_text(checks))
    return checks


def _checks(manifest: Manifest, rows: Batch, limits: Limits, chance: float) -> Iterator[Check]:
    baseline, z = manifest.require_baseline(), -NormalDist().inv_cdf(chance)
    yield _stability("score PSI", "", baseline.score, pd.Series(rows.scores), limits, chance)
    for name, before in baseline.features.items():
        yield _stability("feature PSI", name, before, rows.X[name], limits, chance)
    if manifest.domain:
        yield _outside(manifest, rows, limits, z)
    yield from _accuracy(manifest, rows, limits, z)
    yield from _fairness(manifest, rows, limits)


def _stability(
    check: str, name: str, before: Spread, now: pd.Series, limits: Limits, chance: float
) -> Check:
    counts = np.bincount(before.bands.cells(now), minlength=len(before.counts))
    index, p_value = measures.stability(np.array(before.counts), counts)
    breach = index > limits.max_psi and p_value < chance
    return Check(check, name, index, limit=limits.max_psi, breach=breach)


def _outside(manifest: Manifest, rows: Batch, limits: Limits, z: float) -> Check:
    """A small training table has narrow bounds, which some of any new sample would pass."""
    share, before = manifest.share_outside(rows.X), manifest.require_baseline().outside
    sizes = np.array([len(rows.X), manifest.rows])
    pooled = np.average([share, before], weights=sizes)
    clear = share - before > z * sqrt(pooled * (1 - pooled) * (1 / sizes).sum())
    breach = bool(share > limits.max_outside and clear and share * len(rows.X) >= LEAST_OUTSIDE)
    return Check("outside the domain", "", share, before, limits.max_outside, breach)


def _accuracy(manifest: Manifest, rows: Batch, limits: Limits, z: float) -> Iterator[Check]:
    baseline, loss = manifest.require_baseline(), manifest.objective
    now = rows.outcomes and measures.accuracy(loss, rows.outcomes)
    if now and (before := baseline.held_out or baseline.training):
        fall = before.value - now.value
        # A handful of rows can show no spread at all, so theirs is at least what training implies.
        error = max(now.error, before.error * sqrt(before.rows / now.rows))
        clear = now.rows >= LEAST_ROWS and fall > z * hypot(before.error, error)
        breach = fall > limits.max_fall and clear
        limit = before.value - limits.max_fall
        yield Check(measures.metric_name(loss), "", now.value, before.value, limit, breach)
        yield Check("mean prediction", "", now.predicted, before.predicted)
        yield Check("mean outcome", "", now.observed, before.observed)


def _fairness(manifest: Manifest, rows: Batch, limits: Limits) -> Iterator[Check]:
    """A disparity that the model had at fit was a matter for choosing it. Here it must grow."""
    baseline = manifest.require_baseline()
    earlier = {(found.column, found.group): found for found in baseline.disparities}
    for now in measures.fairness(
        manifest.objective.mean(rows.scores),
        rows.groups,
        baseline.references,
        rows.weights,
        baseline.threshold,
        manifest.favorable,
    ):
        subject, before = f"{now.column} = {now.group}", earlier.get((now.column, now.group))
        if baseline.threshold is None:
            yield Check("SMD", subject, now.smd, before.smd if before else nan)
            continue
        air, low = (before.air, before.air_low) if before else (nan, nan)
        limit = float(np.fmin(limits.min_air, air - LEAST_AIR_FALL))
        clear = now.air_high < (limits.min_air if np.isnan(low) else low)
        breach = now.verdict != "too few to judge" and now.air < limit and clear
        yield Check("AIR", subject, now.air, air, limit, breach)


def monitor_lines(checks: pd.DataFrame) -> Iterator[str]:
    """The whole file's checks, a line for each period, and the verdict."""
    is_whole = checks["period"] == WHOLE
    lines = [
        (_named(c), number(c.value), number(c.at_fit), number(c.limit), "BREACH" * c.breach)
        for c in checks[is_whole].itertuples()
    ]
    yield from aligned([("check", "value", "at fit", "limit", ""), *lines], text_columns=1)
    if not is_whole.all():
        yield ""
        yield from aligned(list(_period_rows(checks[~is_whole])), text_columns=1)
    yield ""
    breaches, rows = checks[checks["breach"]], counted(checks["rows"].iloc[0], "row")
    if breaches.empty:
        yield f"No limit is passed by more than chance, in {rows}."
    for _, found in breaches.groupby(["check", "subject"], sort=False):
        where = ("the whole file" if period == WHOLE else period for period in found["period"])
        yield f"Breach: {_named(next(found.itertuples()))}, in {listed(where)}."


def _named(line: Any) -> str:
    return printable(f"{line.check}: {line.subject}" if line.subject else line.check)


def _period_rows(checks: pd.DataFrame) -> Iterator[tuple[str, ...]]:
    """Of several features or groups, the worst."""
    checks = checks[checks["limit"].notna()]
    kinds = checks["check"].unique()
    yield "period", "rows", *(f"worst {k}" if k in ("feature PSI", "AIR") else k for k in kinds), ""
    for period, own in checks.groupby("period", sort=False):
        values = {kind: own["value"][own["check"] == kind] for kind in kinds}
        worst = (number(v.min() if kind == "AIR" else v.max()) for kind, v in values.items())
        yield period, f"{own['rows'].iloc[0]:,}", *worst, "BREACH" * bool(own["breach"].any())
