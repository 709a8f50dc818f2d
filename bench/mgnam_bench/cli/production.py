"""Commands that take a fitted model into production, and watch it there."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from mgnam_bench.cli import models
from mgnam_bench.cli.models import FileArgument, FolderArgument, TrustOption

app = typer.Typer()

LIMIT_PASSED = 1


class Target(StrEnum):
    SQL, ONNX, SCORECARD, RATING = "sql", "onnx", "scorecard", "rating"


def _option(text: str, metavar: str | None = None) -> object:
    return typer.Option(help=text, metavar=metavar)


@app.command()
def export(
    folder: FolderArgument,
    to: Annotated[Target, typer.Option(case_sensitive=False, help="The form to write.")],
    out: Annotated[Path, _option("The file to write. A table is .csv or .xlsx.", "FILE")],
    dialect: Annotated[str | None, _option("For SQL: sqlite, duckdb or postgres.", "NAME")] = None,
    table: Annotated[str | None, _option("For SQL: the table to select from.", "NAME")] = None,
    server: Annotated[
        str | None, _option("For postgres: a server to check the export on.", "URL")
    ] = None,
    reasons: Annotated[int | None, _option("For SQL: each row's main reasons.", "N")] = None,
    cutoff: Annotated[float | None, _option("Reasons only for rows declined at it.", "P")] = None,
    base_score: Annotated[float | None, _option("For a scorecard [default: 600]")] = None,
    base_odds: Annotated[float | None, _option("At the base score, to 1 [default: 50]")] = None,
    pdo: Annotated[float | None, _option("Points to double the odds [default: 20]")] = None,
    favorable: models.FavorableOption = None,
    force: models.ForceOption = False,
    trust: TrustOption = False,
) -> None:
    """Write a model as SQL, ONNX, a scorecard or a rating table, once that has been checked."""
    from mgnam.phrases import printable
    from mgnam_bench.model_folder.folder import load_model
    from mgnam_bench.model_folder.running import working

    saved = load_model(folder, trust=trust)
    sql = {
        "dialect": dialect,
        "table": table,
        "server": server,
        "reasons": reasons,
        "cutoff": cutoff,
    }
    scale = {"base_score": base_score, "base_odds": base_odds, "pdo": pdo}
    with working("Checking the export"):
        found = saved.export(out, to, favorable=favorable, force=force, **sql, **scale)
    print(*map(printable, [*found, f"Wrote {out}."]), sep="\n")


@app.command()
def document(
    folder: FolderArgument,
    out: Annotated[Path, _option("The HTML page to write.", "FILE")],
    favorable: models.FavorableOption = None,
    force: models.ForceOption = False,
    trust: TrustOption = False,
) -> None:
    """Describe a model for its validator, on one page that needs no network."""
    from mgnam_bench.model_folder.folder import load_model
    from mgnam_bench.report.text import printable

    load_model(folder, trust=trust).document(out, favorable=favorable, force=force)
    print(printable(f"Wrote {out}."))


@app.command()
def monitor(
    folder: FolderArgument,
    file: FileArgument,
    time: Annotated[
        str | None, _option("The column of dates [default: the study's split_by_time]", "COLUMN")
    ] = None,
    period: Annotated[
        str | None, _option("day, week, quarter, year or all [default: month]")
    ] = None,
    date_order: Annotated[
        str | None, _option("dmy, mdy or ymd, where dates do not show it.")
    ] = None,
    max_psi: Annotated[
        float | None, _option("For the score and each feature [default: 0.2]")
    ] = None,
    max_fall: Annotated[float | None, _option("In AUC, R2 or D2 [default: 0.02]")] = None,
    max_miscalibration: Annotated[
        float | None, _option("How far outcomes may lie from predictions [default: 0.25]")
    ] = None,
    grade_alarm_rate: Annotated[
        float | None, _option("The chance of a false alarm, over all grades [default: 0.01]")
    ] = None,
    max_unseen: Annotated[
        float | None, _option("The share of rows with a new level [default: 0.05]")
    ] = None,
    max_outside: Annotated[
        float | None, _option("The share of rows outside the proved domain [default: 0.05]")
    ] = None,
    min_air: Annotated[float | None, _option("The adverse impact ratio [default: 0.8]")] = None,
    threshold: Annotated[float | None, _option("The cutoff for AIR [default: the model's]")] = None,
    favorable: models.FavorableOption = None,
    out: Annotated[Path | None, _option("A CSV of every check, in every period.", "FILE")] = None,
    force: models.ForceOption = False,
    trust: TrustOption = False,
    encoding: models.Encoding = None,
    separator: models.Separator = None,
    decimal: models.Decimal = None,
    sheet: models.Sheet = None,
    header_row: models.HeaderRow = None,
) -> None:
    """Compare later rows with the training rows. Exits 1 past a limit."""
    from mgnam_bench.cli.options import naming_options, with_options
    from mgnam_bench.model_folder.folder import load_model
    from mgnam_bench.model_folder.monitor import MonitorSettings, monitor, monitor_lines
    from mgnam_bench.study.spec import FileFormat

    settings = with_options(
        MonitorSettings(),
        time=time,
        period=period,
        date_order=date_order,
        max_psi=max_psi,
        max_fall=max_fall,
        max_miscalibration=max_miscalibration,
        grade_alarm_rate=grade_alarm_rate,
        max_unseen=max_unseen,
        max_outside=max_outside,
        min_air=min_air,
        threshold=threshold,
        favorable=favorable,
    )
    saved = load_model(folder, trust=trust)
    layout = {"separator": separator, "sheet": sheet, "header_row": header_row}
    stated = with_options(FileFormat(), encoding=encoding, decimal=decimal, **layout)
    with naming_options(*FileFormat.model_fields, "date_order"):
        checks = monitor(saved, file, settings, out, force=force, file_format=stated)
    print(*monitor_lines(checks), sep="\n")
    if checks["breach"].any():
        raise typer.Exit(LIMIT_PASSED)


@app.command()
def diff(
    old: Annotated[str, typer.Argument(help="A model folder, or a column with an existing score.")],
    new: Annotated[Path, typer.Argument(help="A model folder.")],
    file: FileArgument,
    threshold: Annotated[float | None, _option("One cutoff for both [default: their own]")] = None,
    approval_rate: Annotated[
        float | None, _option("Give each the cutoff that approves this share of the rows.")
    ] = None,
    old_threshold: Annotated[float | None, _option("The old score's cutoff, in its unit.")] = None,
    favorable: models.FavorableOption = None,
    out: Annotated[Path | None, _option("A page (.html), or the swap sets (.csv).", "FILE")] = None,
    force: models.ForceOption = False,
    trust: TrustOption = False,
    accept_change: Annotated[
        list[str] | None, _option("Score it although its unit or levels have changed.", "COLUMN")
    ] = None,
    encoding: models.Encoding = None,
    separator: models.Separator = None,
    decimal: models.Decimal = None,
    sheet: models.Sheet = None,
    header_row: models.HeaderRow = None,
) -> None:
    """Show what changes between two models: who crosses the cutoff, and which terms moved."""
    from mgnam_bench.cli.options import naming_options, with_options
    from mgnam_bench.model_folder import diff_page
    from mgnam_bench.model_folder.diff import DiffSettings, accepting, diff
    from mgnam_bench.model_folder.folder import load_model, model_files
    from mgnam_bench.study.spec import FileFormat

    cutoffs = {"threshold": threshold, "approval_rate": approval_rate}
    settings = with_options(
        DiffSettings(), old_threshold=old_threshold, favorable=favorable, **cutoffs
    )
    layout = {"separator": separator, "sheet": sheet, "header_row": header_row}
    stated = with_options(FileFormat(), encoding=encoding, decimal=decimal, **layout)
    inputs = [file, *model_files(Path(old)), *model_files(new)]
    output = out and diff_page.diff_output(out, inputs, force=force)
    changes = accept_change or ()
    saved = accepting(load_model(new, trust=trust), changes)
    before = accepting(load_model(old, trust=trust), changes) if Path(old).is_dir() else old
    with naming_options(*FileFormat.model_fields):
        found = diff(before, saved, file, settings, stated)
    print(*diff_page.diff_lines(found, saved.manifest), sep="\n")
    if output:
        diff_page.write_diff(output, found, saved.manifest, f"From {Path(old).name} to {new.name}")
