"""What `diff` found, for a terminal, a page or a spreadsheet."""

from collections.abc import Iterable, Iterator
from math import isnan
from pathlib import Path

import pandas as pd

from mgnam.csv_text import csv_text
from mgnam.errors import InputError
from mgnam.files import Output, starts_with
from mgnam.monitor.accuracy import metric_name
from mgnam.monitor.difference import EVERYONE, Difference
from mgnam.phrases import counted
from mgnam_bench.model_folder.manifest import Manifest
from mgnam_bench.report.layout import Table
from mgnam_bench.report.text import number, percent, plain, significant

SHOWN_TERMS = 10
_EARLIER = {
    ".html": starts_with(rb"\s*<!doctype html>.{0,4000}: what changes</title>"),
    ".csv": starts_with(rb"column,group,decision,rows,share,old,new,outcomes,actual\n"),
}


def diff_output(out: Path, inputs: Iterable[Path], *, force: bool) -> Output:
    if (is_earlier := _EARLIER.get(out.suffix.lower())) is None:
        raise InputError("End --out in .html for a page, or in .csv for the swap sets.")
    return Output(out, is_earlier, inputs=inputs, force=force)


def write_diff(output: Output, found: Difference, manifest: Manifest, title: str) -> None:
    if output.path.suffix.lower() == ".csv":
        output.write(csv_text(found.swaps))
        return
    # Imported here, as matplotlib is slow to load.
    from mgnam_bench.model_folder.plots import double_lift_plot
    from mgnam_bench.report.figures.sheet import house_style
    from mgnam_bench.report.page import templates

    with house_style():
        chart = double_lift_plot(found.double_lift)
    shown = {"summary": list(_summary(found, manifest)), "tables": _tables(found, manifest)}
    output.write(templates().get_template("diff.html").render(title=title, chart=chart, **shown))


def diff_lines(found: Difference, manifest: Manifest) -> Iterator[str]:
    yield from _summary(found, manifest)
    for table in _tables(found, manifest).values():
        yield from ("", table.title, *table.plain_lines())


def _summary(found: Difference, manifest: Manifest) -> Iterator[str]:
    everyone = found.swaps[found.swaps["group"].eq(EVERYONE) & found.swaps["column"].eq(EVERYONE)]
    rows = counted(everyone["rows"].sum(), "row")
    if "cutoff" in found.models:
        crossed = everyone[everyone["decision"].str.startswith("newly")]
        ways = (f"{line.rows:,} {line.decision}" for line in crossed.itertuples())
        yield f"Of {rows}, {crossed['rows'].sum():,} cross the cutoff: {' and '.join(ways)}."
    else:
        yield f"The models are compared on {rows}."
    if not isnan(found.gain):
        gain = f"{number(found.gain, 4, '+')} ± {number(1.96 * found.gain_error, 4)}"
        yield f"{metric_name(manifest.objective)} changes by {gain} (95%)."
    yield from found.notes


def _tables(found: Difference, manifest: Manifest) -> dict[str, Table]:
    is_all = found.swaps["column"].eq(EVERYONE) & found.swaps["group"].eq(EVERYONE)
    groups = found.swaps[~is_all]
    if "cutoff" in found.models:
        groups = groups[groups["decision"].str.startswith("newly")]
    outcome = f"Actual is the mean of {manifest.target}."
    if manifest.positive is not None:
        outcome = f"Actual is the share of rows in which {manifest.target} is {manifest.positive}."
    means = ["Old", "New", "Actual"]
    tables = {
        "models": _models(found, manifest),
        "swaps": Table.of(
            "Who moves",
            ["Decision", "Rows", "Share", *means],
            "lrrrrr",
            map(_swap, found.swaps[is_all].itertuples()),
            "Old and New are mean predictions.",
            outcome,
        ),
        "groups": Table.of(
            "By group",
            ["Group", "Decision", "Rows", "Share", *means],
            "llrrrrr",
            ((f"{line.column}: {line.group}", *_swap(line)) for line in groups.itertuples()),
            "A share is of the group's own rows.",
        ),
        "terms": Table.of(
            "The terms that moved most",
            ["Term", "Moved by", "Old importance", "New importance"],
            "lrrr",
            (
                (line.term, *(number(value) for value in (line.moved, line.old, line.new)))
                for line in found.terms.head(SHOWN_TERMS).itertuples()
            ),
            "Each is a mean distance on the scale of the score: between the two terms, or of one "
            "from its own mean. A dash marks a term that a model lacks.",
        ),
        "lift": Table.of(
            "Double lift, from where the new model is lowest against the old",
            ["Tenth", "Rows", *means],
            "lrrrr",
            ((str(n.tenth), f"{n.rows:,}", *_means(n)) for n in found.double_lift.itertuples()),
        ),
    }
    return {name: own for name, own in tables.items() if own.rows}


def _models(found: Difference, manifest: Manifest) -> Table:
    models = found.models
    shown = {"Mean prediction": [plain(value, 4) for value in models["mean_prediction"]]}
    if "cutoff" in models:
        shown["Cutoff"] = [plain(value, 4) for value in models["cutoff"]]
        share = "approval_rate" if "approval_rate" in models else "share_below"
        shown[share.replace("_", " ").capitalize()] = list(map(percent, models[share]))
    if "accuracy" in models:
        shown[metric_name(manifest.objective)] = [number(value, 4) for value in models["accuracy"]]
    rows = zip(["Old", "New"], *shown.values(), strict=True)
    return Table.of("The two models", ["Model", *shown], "l", rows)


def _swap(line: pd.Series) -> tuple[str, ...]:
    return line.decision, f"{line.rows:,}", percent(line.share), *_means(line)


def _means(line: pd.Series) -> list[str]:
    return [significant(value) for value in (line.old, line.new, line.actual)]
