"""Commands that fetch a table, and prepare a study of one."""

import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mgnam.errors import InputError
from mgnam.files import Output
from mgnam_bench.cli import options
from mgnam_bench.cli.options import naming_options, option, reads_a_table, with_options

if TYPE_CHECKING:
    from mgnam_bench.datasets.dataset import Dataset
    from mgnam_bench.study.file import Study
    from mgnam_bench.study.spec import FileFormat

app = typer.Typer()


@app.command("dataset")
def write_dataset(
    name: Annotated[str, typer.Argument(help="A built-in dataset, as in `mgnam list`.")],
    out: Annotated[Path | None, option("The CSV to write [default: NAME.csv]", "FILE")] = None,
    offline: options.Offline = False,
    force: options.Force = False,
) -> None:
    """Write a built-in dataset as a CSV file, to look at or to practise on."""
    import pandas as pd

    from mgnam.csv_text import csv_text
    from mgnam_bench.datasets.declarations import declaration
    from mgnam_bench.datasets.load import built_in_tables

    out = out or Path(f"{name}.csv")
    if out.suffix.lower() != ".csv":
        raise InputError(f"{out} would hold CSV, so its name must end in .csv.")
    tables = built_in_tables(name, offline=offline)
    rows, spec = pd.concat(tables), declaration(name)
    content = csv_text(rows).encode()
    Output(out, lambda old: old.read_bytes() == content, force=force).write(content)
    print(f"Wrote {out}: {len(rows):,} rows, with the target {spec.target!r}.")
    for test_rows in tables[1:]:
        print(f"The last {len(test_rows):,} are the publisher's test rows.")
    print(*spec.notes, sep="\n")


@app.command()
@reads_a_table
def init(
    context: typer.Context,
    file: options.FileArgument,
    target: Annotated[str, option("The column to predict.")],
    out: Annotated[Path, option("The study file to write.")] = Path("study.toml"),
    task: Annotated[str | None, option("classification or regression.")] = None,
    positive: Annotated[str | None, option("The label to predict.")] = None,
    loss: Annotated[
        str | None, option("For counts and amounts: poisson, gamma or tweedie.")
    ] = None,
    exposure: Annotated[
        str | None, option("The time that each row's target covers.", "COLUMN")
    ] = None,
    missing_values: Annotated[
        list[str] | None, option("A value that means unknown. May be repeated.")
    ] = None,
    force: options.Force = False,
    *,
    file_format: "FileFormat",
) -> None:
    """Write a commented study file for your own table."""
    from mgnam_bench.datasets.template import dataset_name, draft_study
    from mgnam_bench.files.reading import read_table
    from mgnam_bench.spinner import working
    from mgnam_bench.study.file import PROPOSED_METHODS, load_study
    from mgnam_bench.study.spec import DatasetSpec

    path = file if file.is_absolute() else os.path.relpath(file.resolve(), out.resolve().parent)
    stated = context.params | file_format.model_dump(exclude_unset=True) | {"path": path}
    spec = with_options(DatasetSpec(), stated)
    with (
        naming_options("task", "positive", "loss", "exposure", "missing_values"),
        working("Reading the table"),
    ):
        table = read_table(file, file_format)
        draft = draft_study(dataset_name(file.name), table, spec, PROPOSED_METHODS)
    try:
        content = draft.text.encode()
    except UnicodeEncodeError:
        raise InputError(f"The name {str(file)!r} is not valid text. Rename the file.") from None
    # A study is there to be edited, so only the very same text counts as an earlier output.
    Output(out, lambda old: old.read_bytes() == content, inputs=[file], force=force).write(content)

    print(f"Wrote {out}.", *draft.remarks, sep="\n")
    try:
        _check_datasets(load_study(out))
    except InputError as error:
        print(f"To settle before it can run: {error}")
    print(f"Choose its constraints and groups, then run: mgnam check {shlex.quote(str(out))}")


@app.command()
def check(
    study: options.StudyArgument,
    offline: options.Offline = False,
) -> None:
    """Validate a study and its data, with no training."""
    from mgnam_adapters.contract import missing_library
    from mgnam_adapters.registry import Recipe
    from mgnam_bench.study.file import load_study

    loaded = load_study(study)
    skips = []
    for method in loaded.methods:
        adapter = Recipe.find(method.use, method.params, loaded.folder).create()
        if library := missing_library(adapter):
            remedy = library.install_command
            skips.append(f"Warning: method {method.name!r} will be skipped. Run: {remedy}")
    _check_datasets(loaded, offline=offline)
    print(*skips, f"The study is valid. Next: mgnam run {shlex.quote(study)}", sep="\n")


def _check_datasets(study: "Study", *, offline: bool = False) -> None:
    from mgnam_bench.datasets.checks import check_dataset
    from mgnam_bench.datasets.dataset import DatasetUnavailable
    from mgnam_bench.datasets.load import load_from, require_score_columns
    from mgnam_bench.run.splits import draw_split, repeat_seed

    loaded, unavailable = [], []
    for name in study.datasets:
        try:
            loaded.append(dataset := load_from(study, name, offline=offline))
        except DatasetUnavailable as error:
            unavailable.append(f"Dataset {name!r} cannot be had: {error}")
            continue
        warnings = check_dataset(dataset, study.test_size)
        draw_split(dataset, study.test_size, repeat_seed(study.seed, repeat=0))
        print(_describe(dataset), *(f"  Warning: {warning}" for warning in warnings), sep="\n")
    if not loaded:
        raise InputError(" ".join(unavailable))
    require_score_columns(study, loaded)
    for message in unavailable:
        print(f"Warning: {message}")


def _describe(dataset: "Dataset") -> str:
    constraints = dataset.constraints
    outcome = f"averages {dataset.y.mean():.4g}"
    if dataset.positive is not None:
        outcome = f"is {dataset.positive!r} in {dataset.y.mean():.1%}"
    if dataset.exposure is not None:
        outcome = f"averages {dataset.y.sum() / dataset.exposure.sum():.4g} per unit of exposure"
    direction = {
        0: "A person wants a lower prediction.",
        1: "A person wants a higher prediction.",
        None: "AIR, fairness gates, reasons and points wait for `fairness.favorable`.",
    }[dataset.favorable]
    return (
        f"Dataset {dataset.name!r}: {len(dataset.y):,} rows; {dataset.target!r} {outcome}; "
        f"{dataset.loss} loss; {dataset.split_kind} split.\n"
        f"  Features: {dataset.X.shape[1]}, of which categories: "
        f"{(dataset.X.dtypes == 'category').sum()}, monotone: {len(constraints.signs)}. "
        f"Pairs: {len(constraints.strong)} strong, {len(constraints.weak)} weak.\n"
        f"  {direction}"
    )
