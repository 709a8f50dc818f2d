"""Commands that run a study and report on it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from mgnam.errors import InputError
from mgnam_bench.cli import options
from mgnam_bench.cli.options import option

app = typer.Typer()

INTERRUPTED = 130


@app.command()
def run(
    context: typer.Context,
    study: Annotated[
        str | None, typer.Argument(help="A study file, or a built-in study [default: paper]")
    ] = None,
    out: Annotated[Path | None, option("The result folder [default: results/STUDY]", "DIR")] = None,
    datasets: options.Datasets = None,
    methods: Annotated[Any, options.names_option("Replaces the study's methods.")] = None,
    repeats: options.Repeats = None,
    jobs: options.Jobs = None,
    scheduler: Annotated[str | None, option("Run on this Dask cluster.", "ADDRESS")] = None,
    wait: Annotated[float, option("How long that cluster may have no worker.", "SECONDS")] = 60,
    offline: options.Offline = False,
    strict: Annotated[
        bool, typer.Option("--strict", help="Stop if a dataset or a library cannot be had.")
    ] = False,
    force: options.Force = False,
) -> None:
    """Train, audit and compare a study's methods. Stored trials are reused."""
    from mgnam_bench.report.terminal import print_results
    from mgnam_bench.run.plan import NoDatasets
    from mgnam_bench.run.runner import run_study

    settings = {name: value for name, value in context.params.items() if name != "study"}
    with _resumable():
        try:
            results = run_study(study or "paper", **settings)
        except NoDatasets as error:
            # Whoever names a study, its datasets or a folder must not get the demo in their place.
            if out or datasets or study is not None:
                raise
            print(f"{error}\nRunning the demo instead.", file=sys.stderr)
            results = run_study("demo", **settings)
    print_results(results)
    if any(trial.status == "failed" for trial in results.lock.trials):
        raise typer.Exit(options.FAILED)


@app.command()
def enter(
    method: Annotated[str, typer.Argument(help="Yours, as file.py:Class, or any method's name.")],
    name: Annotated[str | None, option("Its name in the tables.")] = None,
    params: Annotated[str, option("Its parameters.", "JSON")] = "{}",
    regime: Annotated[
        str | None, option("default, or else tuned or blended, which join the tuned arena.")
    ] = None,
    against: Annotated[
        Path | None, option("The results to join [default: the published arena]", "DIR")
    ] = None,
    study: Annotated[str | None, option("Their study, unless it is built in.", "FILE")] = None,
    out: Annotated[
        Path | None, option("The new folder [default: results/STUDY-NAME]", "DIR")
    ] = None,
    datasets: Annotated[Any, options.names_option("Only these.")] = None,
    jobs: options.Jobs = None,
    offline: options.Offline = False,
    force: options.Force = False,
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
            datasets=datasets,
            jobs=jobs,
            offline=offline,
            force=force,
        )
    print_results(results, brief=True)
    *_, entrant = results.lock.methods
    if (results.failures["method"] == entrant).any():
        print(f"Its failed trials have their logs in {results.path / OWN_RUN / 'trials'}.")
        raise typer.Exit(options.FAILED)


@app.command()
def alternatives(
    context: typer.Context,
    study: options.StudyArgument,
    method: options.Method,
    out: Annotated[Path, option("The folder to write.", "DIR")],
    margin: Annotated[float | None, option("The AUC that may be given up.", "X")] = None,
    approval_rate: Annotated[
        float | None, option("The share that every candidate approves.", "X")
    ] = None,
    favorable: options.Favorable = None,
    datasets: options.Datasets = None,
    repeats: options.Repeats = None,
    jobs: options.Jobs = None,
    offline: options.Offline = False,
    force: options.Force = False,
) -> None:
    """Search for fairer models from one method. Stored trials are reused."""
    from mgnam_bench.alternatives.command import PAGE_FILE, TABLE_FILE, find_alternatives
    from mgnam_bench.report.terminal import print_searches

    arguments: dict[str, Any] = {**context.params, "out": out}
    with _resumable():
        searches = find_alternatives(**arguments)
    print_searches(searches, out, [PAGE_FILE, TABLE_FILE])
    if searches.failures:
        raise typer.Exit(options.FAILED)


@app.command()
def report(folder: options.ResultsArgument, favorable: options.Favorable = None) -> None:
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
