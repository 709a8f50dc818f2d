"""Commands that take a fitted model into production, and watch it there."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mgnam_bench.cli import options
from mgnam_bench.cli.options import naming_options, option, reads_a_table, say, with_options

if TYPE_CHECKING:
    from mgnam_bench.study.spec import FileFormat

app = typer.Typer()


@app.command()
def export(
    context: typer.Context,
    folder: options.FolderArgument,
    to: Annotated[str, option("The form to write.", "sql|onnx|scorecard|rating")],
    out: Annotated[Path, option("The file to write. A table is .csv or .xlsx.", "FILE")],
    dialect: Annotated[str | None, option("For SQL: sqlite, duckdb or postgres.", "NAME")] = None,
    table: Annotated[str | None, option("For SQL: the table to select from.", "NAME")] = None,
    server: Annotated[
        str | None, option("For postgres: a server to check the export on.", "URL")
    ] = None,
    reasons: Annotated[int | None, option("For SQL: each row's main reasons.", "N")] = None,
    cutoff: Annotated[float | None, option("Reasons only for rows declined at it.", "P")] = None,
    base_score: Annotated[float | None, option("For a scorecard [default: 600]")] = None,
    base_odds: Annotated[float | None, option("At the base score, to 1 [default: 50]")] = None,
    pdo: Annotated[float | None, option("Points to double the odds [default: 20]")] = None,
    favorable: options.Favorable = None,
    force: options.Force = False,
    trust: options.Trust = False,
) -> None:
    """Write a model as SQL, ONNX, a scorecard or a rating table, once that has been checked."""
    from mgnam.export.options import Options
    from mgnam_bench.model_folder.folder import load_model
    from mgnam_bench.spinner import working

    saved = load_model(folder, trust=trust)
    stated = {name: context.params[name] for name in Options.model_fields}
    with working("Checking the export"):
        found = saved.export(out, **stated)
    say([*found, f"Wrote {out}."])


@app.command()
def document(
    folder: options.FolderArgument,
    out: Annotated[Path, option("The HTML page to write.", "FILE")],
    favorable: options.Favorable = None,
    force: options.Force = False,
    trust: options.Trust = False,
) -> None:
    """Describe a model for its validator, on one page that needs no network."""
    from mgnam_bench.model_folder.folder import load_model

    load_model(folder, trust=trust).document(out, favorable=favorable, force=force)
    say([f"Wrote {out}."])


@app.command()
@reads_a_table
def monitor(
    context: typer.Context,
    folder: options.FolderArgument,
    file: options.FileArgument,
    time: Annotated[
        str | None, option("The column of dates [default: the study's split_by_time]", "COLUMN")
    ] = None,
    period: Annotated[
        str | None, option("day, week, quarter, year or all [default: month]")
    ] = None,
    date_order: Annotated[
        str | None, option("dmy, mdy or ymd, where dates do not show it.")
    ] = None,
    max_psi: Annotated[
        float | None, option("For the score and each feature [default: 0.2]")
    ] = None,
    max_fall: Annotated[float | None, option("In AUC, R2 or D2 [default: 0.02]")] = None,
    max_miscalibration: Annotated[
        float | None, option("How far outcomes may lie from predictions [default: 0.25]")
    ] = None,
    grade_alarm_rate: Annotated[
        float | None, option("The chance of a false alarm, over all grades [default: 0.01]")
    ] = None,
    max_unseen: Annotated[
        float | None, option("The share of rows with a new level [default: 0.05]")
    ] = None,
    max_outside: Annotated[
        float | None, option("The share of rows outside the proved domain [default: 0.05]")
    ] = None,
    min_air: Annotated[float | None, option("The adverse impact ratio [default: 0.8]")] = None,
    threshold: Annotated[float | None, option("The cutoff for AIR [default: the model's]")] = None,
    favorable: options.Favorable = None,
    out: Annotated[Path | None, option("A CSV of every check, in every period.", "FILE")] = None,
    force: options.Force = False,
    trust: options.Trust = False,
    *,
    file_format: "FileFormat",
) -> None:
    """Compare later rows with the training rows. Exits 1 past a limit."""
    from mgnam_bench.model_folder.folder import load_model
    from mgnam_bench.model_folder.monitor import MonitorSettings, monitor, monitor_lines

    settings = with_options(MonitorSettings(), context.params)
    saved = load_model(folder, trust=trust)
    with naming_options("date_order"):
        checks = monitor(saved, file, settings, out, force=force, file_format=file_format)
    say(monitor_lines(checks))
    if checks["breach"].any():
        raise typer.Exit(options.FAILED)


@app.command()
@reads_a_table
def diff(
    context: typer.Context,
    old: Annotated[str, typer.Argument(help="A model folder, or a column with an existing score.")],
    new: Annotated[Path, typer.Argument(help="A model folder.")],
    file: options.FileArgument,
    threshold: Annotated[float | None, option("One cutoff for both [default: their own]")] = None,
    approval_rate: Annotated[
        float | None, option("Give each the cutoff that approves this share of the rows.")
    ] = None,
    old_threshold: Annotated[float | None, option("The old score's cutoff, in its unit.")] = None,
    favorable: options.Favorable = None,
    out: Annotated[Path | None, option("A page (.html), or the swap sets (.csv).", "FILE")] = None,
    force: options.Force = False,
    trust: options.Trust = False,
    accept_change: options.AcceptChange = None,
    *,
    file_format: "FileFormat",
) -> None:
    """Show what changes between two models: who crosses the cutoff, and which terms moved."""
    from mgnam_bench.model_folder import diff_page
    from mgnam_bench.model_folder.diff import DiffSettings, accepting, diff
    from mgnam_bench.model_folder.folder import load_model, model_files

    settings = with_options(DiffSettings(), context.params)
    inputs = [file, *model_files(Path(old)), *model_files(new)]
    output = out and diff_page.diff_output(out, inputs, force=force)
    changes = accept_change or ()
    saved = accepting(load_model(new, trust=trust), changes)
    before = accepting(load_model(old, trust=trust), changes) if Path(old).is_dir() else old
    found = diff(before, saved, file, settings, file_format)
    say(diff_page.diff_lines(found, saved.manifest))
    if output:
        diff_page.write_diff(output, found, saved.manifest, f"From {Path(old).name} to {new.name}")
