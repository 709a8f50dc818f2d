"""Monitoring a saved model on a file or a frame, and wording what was found."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import pandas as pd
from pydantic import Field

from mgnam.csv_text import csv_text
from mgnam.errors import InputError
from mgnam.fairness.decisions import Favorable, require_favorable, settle_favorable
from mgnam.files import Output, starts_with
from mgnam.monitor.checks import WHOLE, Check, Limits, Monitor
from mgnam.phrases import counted, listed
from mgnam_bench.model_folder.batch import Timing, read_batch
from mgnam_bench.model_folder.manifest import Manifest
from mgnam_bench.model_folder.running import warn
from mgnam_bench.report.layout import Table
from mgnam_bench.report.text import number
from mgnam_bench.spinner import working
from mgnam_bench.study.spec import FileFormat

if TYPE_CHECKING:
    from mgnam_bench.model_folder.saved import SavedModel

_HOLDS_CHECKS = starts_with(rb"period,rows,check,subject,value,at_fit,limit,breach[,\n]")


class MonitorSettings(Timing, Limits):
    favorable: Favorable | None = None
    threshold: Annotated[float, Field(gt=0, lt=1)] | None = None


def monitor(
    saved: SavedModel,
    later: Any,
    settings: MonitorSettings,
    out: str | Path | None = None,
    *,
    force: bool = False,
    file_format: FileFormat | None = None,
) -> pd.DataFrame:
    """The checks of all `later` rows and then of each period, which also go to `out` as CSV."""
    manifest, baseline = saved.manifest, saved.manifest.require_baseline()
    output = None
    if out is not None:
        if Path(out).suffix.lower() != ".csv":
            raise InputError("The checks are written as CSV. End --out in .csv.")
        inputs = [*saved.files, *([later] if isinstance(later, str | Path) else [])]
        output = Output(out, _HOLDS_CHECKS, inputs=inputs, force=force)
    favorable, cutoff, open_questions = _decision(manifest, settings)
    batch = read_batch(saved, later, file_format, settings)
    is_as_fitted = cutoff == baseline.threshold
    watch = Monitor(
        manifest.objective,
        baseline,
        settings,
        levels={f.name: f.levels for f in manifest.table.features if f.levels is not None},
        domain=manifest.domain,
        codes=manifest.codes,
        grades=manifest.grades,
        cutoff=cutoff,
        favorable=favorable,
        at_fit=manifest.disparities(favorable) if is_as_fitted else (),
        why_no_outcomes=batch.why_no_outcomes,
    )
    with working("Checking"):
        checks = watch.run(batch.rows, batch.periods, [*batch.problems, *open_questions])
    for note in batch.notes:
        warn(note)
    if batch.rows.is_known.any() and baseline.held_out is None:
        warn("No rows could be held out at fit, so accuracy must match that on the training rows.")
    if output is not None:
        output.write(csv_text(checks))
    return checks


def _decision(
    manifest: Manifest, settings: MonitorSettings
) -> tuple[Favorable | None, float | None, list[Check]]:
    """The direction and the cutoff, and what is left unchecked for want of a stated one."""
    baseline = manifest.require_baseline()
    favorable = settle_favorable(manifest.stated_favorable, settings.favorable)
    if settings.threshold is not None and baseline.threshold is None:
        raise InputError("--threshold is for a classifier. This model predicts a number.")
    cutoff = settings.threshold or baseline.threshold
    is_stated = settings.threshold is not None or baseline.has_stated_cutoff
    if "min_air" in settings.model_fields_set and baseline.references and cutoff is not None:
        require_favorable(favorable, None, "--min-air needs")
        if not is_stated:
            raise InputError(
                "--min-air needs the cutoff at which you decide, and the study stated none. Give "
                "--threshold, or set `fairness.threshold` or `fairness.approval_rate` and refit."
            )
    if is_stated or not baseline.references or cutoff is None or favorable is None:
        return favorable, cutoff, []
    reason = f"none is stated, so it was measured at {cutoff:.4g}. Give --threshold"
    return favorable, cutoff, [Check("AIR at a stated cutoff", not_checked=reason)]


def monitor_lines(checks: pd.DataFrame) -> Iterator[str]:
    """The whole file's checks, a line for each period, and the verdict."""
    is_whole = checks["period"] == WHOLE
    whole, periods = checks[is_whole], checks[~is_whole]
    header = ["check", "value", "at fit", "limit", ""]
    yield from Table.of("", header, "l", _whole_rows(whole)).plain_lines()
    for line in whole[whole["cutoff"].notna()].head(1).itertuples():
        yield f"AIR is at the cutoff {line.cutoff:.4g}, which approves {line.approval_rate:.1%}."
    if len(grades := whole[whole["check"] == "grade"]):
        lines = [
            (g.subject, f"{g.expected:.4g}", f"{g.value:.4g}", number(g.p_value), _mark(g))
            for g in grades.itertuples()
        ]
        header = ["grade", "expected", "actual", "p-value", ""]
        yield from ("", *Table.of("", header, "l", lines).plain_lines())
    if len(periods):
        headings, *rows = _period_rows(periods)
        yield from ("", *Table.of("", headings, "l", rows).plain_lines())
    yield ""
    yield from _verdict(checks)


def _whole_rows(checks: pd.DataFrame) -> Iterator[tuple[str, ...]]:
    for line in checks[checks["value"].notna() & (checks["check"] != "grade")].itertuples():
        if line.value or line.check != "unseen levels":
            yield _named(line), *map(number, (line.value, line.at_fit, line.limit)), _mark(line)


def _verdict(checks: pd.DataFrame) -> Iterator[str]:
    def where(found: pd.DataFrame) -> str:
        return listed("the whole file" if name == WHOLE else name for name in found["period"])

    skipped = checks[(checks["not_checked"] != "") & ~checks["breach"]]
    for _, found in skipped.groupby(["check", "subject"], sort=False):
        first = next(found.itertuples())
        place = "" if first.period == WHOLE else f" in {counted(len(found), 'period')}"
        yield f"Not checked{place}: {_named(first)}, as {first.not_checked}."
    breaches = checks[checks["breach"]]
    if breaches.empty:
        rows = counted(checks["rows"].iloc[0], "row")
        limit = "limit" if skipped.empty else "other limit"
        yield f"No {limit} is passed by more than chance, in {rows}."
    for _, found in breaches.groupby(["check", "subject"], sort=False):
        first = next(found.itertuples())
        why = f" It cannot be checked: {first.not_checked}." if first.not_checked else ""
        yield f"Breach: {_named(first)}, in {where(found)}.{why}"


def _named(line: Any) -> str:
    return f"{line.check}: {line.subject}" if line.subject else line.check


def _mark(line: Any) -> str:
    return "BREACH" if line.breach else ""


def _period_rows(checks: pd.DataFrame) -> Iterator[tuple[str, ...]]:
    """Of several features or groups, the worst."""
    limited = checks[checks["limit"].notna()]
    kinds = limited["check"].unique()
    header = [f"worst {kind}" if kind in ("feature PSI", "AIR") else kind for kind in kinds]
    approves = checks["approval_rate"].notna().any()
    yield "period", "rows", *header, *(["approved"] if approves else []), ""
    for period, own in checks.groupby("period", sort=False):
        values = {kind: own["value"][own["check"] == kind] for kind in kinds}
        worst = [number(v.min() if kind == "AIR" else v.max()) for kind, v in values.items()]
        worst += [number(own["approval_rate"].max())] if approves else []
        yield period, f"{own['rows'].iloc[0]:,}", *worst, "BREACH" if own["breach"].any() else ""
