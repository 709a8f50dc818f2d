"""Commands that decide from finished runs."""

import json
from pathlib import Path
from typing import Annotated

import typer

from mgnam.errors import InputError
from mgnam_bench.cli import options
from mgnam_bench.cli.options import option, with_options

app = typer.Typer()


@app.command()
def compare(
    old: Annotated[Path, typer.Argument(metavar="OLD_DIR", help="The baseline's result folder.")],
    new: Annotated[Path, typer.Argument(metavar="NEW_DIR", help="The result folder to judge.")],
    max_accuracy_drop: Annotated[
        float, option("The fall allowed in mean AUC, or in R2.", "X")
    ] = 0.005,
    max_fairness_drop: Annotated[
        float, option("How far a fairness ratio may move from parity.", "X")
    ] = 0.02,
    max_slowdown: Annotated[
        float, option("The factor allowed on fit and predict time.", "X")
    ] = 1.5,
) -> None:
    """Exit 1 if a run is worse than an earlier one on the same splits. Prints Markdown."""
    from mgnam_bench.cli.verdicts import comparison_markdown
    from mgnam_bench.decisions.compare import Tolerances, compare_runs
    from mgnam_bench.statistics.results import load_results

    tolerances = Tolerances(max_accuracy_drop, max_fairness_drop, max_slowdown)
    comparison = compare_runs(load_results(old), load_results(new), tolerances)
    print(comparison_markdown(comparison))
    if not comparison.passed:
        raise typer.Exit(options.FAILED)


@app.command()
def select(
    context: typer.Context,
    folder: options.ResultsArgument,
    margin: Annotated[float | None, option("The AUC, or R2, that may be given up.", "X")] = None,
    allow_violations: Annotated[
        bool | None,
        typer.Option("--allow-violations/--forbid-violations", help="Whether they disqualify."),
    ] = None,
    guarantee: Annotated[
        str | None, option("At least: none, approximate, proved or everywhere.", "LEVEL")
    ] = None,
    min_air: Annotated[
        float | None, option("The lowest adverse impact ratio allowed.", "X")
    ] = None,
    min_four_fifths_ratio: Annotated[
        float | None, option("The same, against the group that is favored most often.", "X")
    ] = None,
    max_fpr_ratio: Annotated[float | None, option("The highest FPR ratio allowed.", "X")] = None,
    max_microseconds_per_row: Annotated[
        float | None, option("The slowest prediction allowed.", "X")
    ] = None,
    favorable: options.Favorable = None,
    threshold: Annotated[
        str | None, option("The cutoff: a probability, or base-rate.", "X")
    ] = None,
    approval_rate: Annotated[
        float | None, option("Or the share of training rows to approve.", "X")
    ] = None,
) -> None:
    """Recommend a method for each dataset. Options replace the study's [select] settings."""
    from mgnam.files import write_atomically
    from mgnam.phrases import printable
    from mgnam_bench.cli.verdicts import selection_text
    from mgnam_bench.decisions.select import SELECTION_FILE, select_method
    from mgnam_bench.statistics.rescoring import as_told
    from mgnam_bench.statistics.results import load_results
    from mgnam_bench.study.spec import FairnessSpec

    cutoff = with_options(FairnessSpec(), context.params)
    results = as_told(
        load_results(folder), favorable, cutoff.threshold if threshold else None, approval_rate
    )
    spec = with_options(results.lock.select, context.params)
    selections = {name: select_method(results, name, spec) for name in results.lock.datasets}
    if not selections:
        raise InputError(f"{folder} has results for no dataset. Run the study first.")
    for name, selection in selections.items():
        print(selection_text(name, selection), end="\n\n")
    for name in results.lock.skipped_datasets:
        print(f"{printable(name)}: was skipped in this run, so nothing is recommended.\n")
    stored = {name: json.loads(chosen.model_dump_json()) for name, chosen in selections.items()}
    write_atomically(folder / SELECTION_FILE, json.dumps(stored, indent=1) + "\n")
    print(f"Wrote {folder / SELECTION_FILE}.")
    if not all(selection.recommended for selection in selections.values()):
        raise typer.Exit(options.FAILED)
