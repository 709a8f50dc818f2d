"""Commands that run a study and report on it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from mgnam.errors import InputError
from mgnam_bench.cli.decisions import FavorableOption
from mgnam_bench.cli.models import ForceOption

app = typer.Typer()

TRIAL_FAILED = 1
INTERRUPTED = 130


@app.command()
def run(
    study: Annotated[str, typer.Argument(help="A study file, or a built-in study.")] = "paper",
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The result folder [default: results/STUDY]")
    ] = None,
    datasets: Annotated[
        str | None, typer.Option(metavar="A,B", help="Replaces the study's datasets.")
    ] = None,
    methods: Annotated[
        str | None, typer.Option(metavar="A,B", help="Replaces the study's methods.")
    ] = None,
    repeats: Annotated[int | None, typer.Option(metavar="N", help="How many splits.")] = None,
    jobs: Annotated[
        int | None, typer.Option(metavar="N", help="Worker processes [default: one for each core]")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    wait: Annotated[
        float, typer.Option(metavar="SECONDS", help="How long that cluster may have no worker.")
    ] = 60,
    offline: Annotated[bool, typer.Option("--offline", help="Download nothing.")] = False,
    strict: Annotated[
        bool, typer.Option("--strict", help="Stop if a dataset or a library cannot be had.")
    ] = False,
    force: ForceOption = False,
) -> None:
    """Train, audit and compare a study's methods. Stored trials are reused."""
    from mgnam_bench.report.terminal import print_results
    from mgnam_bench.run.runner import run_study

    with _resumable():
        results = run_study(
            study,
            out,
            datasets=_names(datasets),
            methods=_names(methods),
            repeats=repeats,
            jobs=jobs,
            scheduler=scheduler,
            wait=wait,
            offline=offline,
            strict=strict,
            force=force,
        )
    print_results(results)
    if any(trial.status == "failed" for trial in results.lock.trials):
        raise typer.Exit(TRIAL_FAILED)


@app.command()
def enter(
    method: Annotated[str, typer.Argument(help="Yours, as file.py:Class, or any method's name.")],
    name: Annotated[str | None, typer.Option(help="Its name in the tables.")] = None,
    params: Annotated[str, typer.Option(metavar="JSON", help="Its parameters.")] = "{}",
    regime: Annotated[
        str | None,
        typer.Option(help="default, or else tuned or blended, which join the tuned arena."),
    ] = None,
    against: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The results to join [default: the published arena]"),
    ] = None,
    study: Annotated[
        str | None, typer.Option(metavar="FILE", help="Their study, unless it is built in.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The new folder [default: results/STUDY-NAME]"),
    ] = None,
    datasets: Annotated[str | None, typer.Option(metavar="A,B", help="Only these.")] = None,
    jobs: Annotated[int | None, typer.Option(metavar="N", help="Worker processes.")] = None,
    offline: Annotated[bool, typer.Option("--offline", help="Download nothing.")] = False,
    force: ForceOption = False,
) -> None:
    """Rank your method among published ones, on the same splits, without running them again."""
    from pydantic import TypeAdapter, ValidationError

    from mgnam_bench.report.terminal import print_results
    from mgnam_bench.run.entry import OWN_RUN, enter_method

    try:
        parsed = TypeAdapter(dict).validate_json(params)
    except ValidationError:
        raise InputError("""`--params` takes a JSON object, such as '{"depth": 3}'.""") from None
    with _resumable():
        results = enter_method(
            method,
            name=name,
            params=parsed,
            regime=regime,
            against=against,
            study=study,
            out=out,
            datasets=_names(datasets),
            jobs=jobs,
            offline=offline,
            force=force,
        )
    print_results(results, brief=True)
    *_, entrant = results.lock.methods
    if (results.failures["method"] == entrant).any():
        print(f"Its failed trials have their logs in {results.path / OWN_RUN / 'trials'}.")
        raise typer.Exit(TRIAL_FAILED)


@app.command()
def alternatives(
    study: Annotated[str, typer.Argument(help="A study file, or a built-in study.")],
    method: Annotated[
        str, typer.Option(metavar="NAME", help="An entry of the study, or any method.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")],
    margin: Annotated[
        float | None, typer.Option(metavar="X", help="The AUC that may be given up.")
    ] = None,
    approval_rate: Annotated[
        float | None, typer.Option(metavar="X", help="The share that every candidate approves.")
    ] = None,
    favorable: FavorableOption = None,
    datasets: Annotated[
        str | None, typer.Option(metavar="A,B", help="Replaces the study's datasets.")
    ] = None,
    repeats: Annotated[int | None, typer.Option(metavar="N", help="How many splits.")] = None,
    jobs: Annotated[
        int | None, typer.Option(metavar="N", help="Worker processes [default: one for each core]")
    ] = None,
    offline: Annotated[bool, typer.Option("--offline", help="Download nothing.")] = False,
    force: ForceOption = False,
) -> None:
    """Search for fairer models from one method. Stored trials are reused."""
    from mgnam_bench.alternatives.command import PAGE_FILE, TABLE_FILE, find_alternatives
    from mgnam_bench.report.terminal import print_searches

    with _resumable():
        searches = find_alternatives(
            study,
            method,
            out,
            datasets=_names(datasets),
            repeats=repeats,
            margin=margin,
            favorable=favorable,
            approval_rate=approval_rate,
            jobs=jobs,
            offline=offline,
            force=force,
        )
    print_searches(searches, out, [PAGE_FILE, TABLE_FILE])
    if searches.failures:
        raise typer.Exit(TRIAL_FAILED)


@app.command()
def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A result folder.")],
    favorable: FavorableOption = None,
) -> None:
    """Rebuild the tables and the report from stored trials, with no training."""
    from mgnam_bench.decisions.select import SELECTION_FILE
    from mgnam_bench.report.build import write_report
    from mgnam_bench.report.terminal import print_results
    from mgnam_bench.run.local import parallel_map
    from mgnam_bench.statistics.rescoring import as_told
    from mgnam_bench.statistics.results import load_results
    from mgnam_bench.store.folder import ResultFolder

    stored = ResultFolder(folder)
    stored.read_lock()
    with stored.claimed(), parallel_map(None) as mapper:
        if favorable is not None:
            stored.write_lock(as_told(load_results(folder), favorable).lock)
            (folder / SELECTION_FILE).unlink(missing_ok=True)
        print_results(write_report(folder, mapper=mapper))


@app.command("list")
def list_() -> None:
    """List the built-in studies, datasets and methods."""
    from mgnam_bench.cli.catalogue import print_catalogue

    print_catalogue()


@contextmanager
def _resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        print("Stopped. Finished trials are stored: the same command resumes.", file=sys.stderr)
        raise typer.Exit(INTERRUPTED) from None


def _names(listed: str | None) -> list[str] | None:
    if listed is None:
        return None
    return list(dict.fromkeys(filter(None, map(str.strip, listed.split(",")))))
