"""What a search for fairer models found: its tables, its page and its CSV."""

import math
import shlex
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from mgnam.csv_text import csv_text
from mgnam_bench.report.cells import with_interval
from mgnam_bench.report.layout import Cell, Mark, Table
from mgnam_bench.report.text import number, percent
from mgnam_bench.statistics.intervals import Estimate
from mgnam_bench.store.searches import GroupFigures, Search, Searches, Tried

MOST_GROUP_TABLES = 12


def csv_table(searches: Searches) -> str:
    rows = [
        {
            "dataset": dataset,
            "candidate": tried.name,
            "accuracy": tested.accuracy,
            "lowest_air": tested.lowest_air,
            "approval_rate": tested.approval_rate,
            "status": tested.status,
            "recommended": tried.name == (search.recommended or searches.method),
            "verdict": tried.verdict,
            "cutoff": tested.cutoff,
            "log_loss": tested.log_loss,
            "calibration_slope": tested.calibration_slope,
            "worst_group": tested.worst_group,
            "fpr_ratio": tested.groups[tested.worst_group].fpr_ratio,
            "fnr_ratio": tested.groups[tested.worst_group].fnr_ratio,
            "lowest_four_fifths_ratio": tested.lowest_four_fifths_ratio,
            **_with_ends("accuracy_change", tested.accuracy_change),
            **_with_ends("air_change", tested.air_change),
            "validation_accuracy": tried.validation_accuracy,
            "validation_lowest_air": tried.validation_lowest_air,
            "training": str(tried.variant),
        }
        for dataset, search in searches.datasets.items()
        for tried, tested in search.tested
    ]
    return csv_text(pd.DataFrame(rows))


def _with_ends(name: str, interval: tuple[float, ...]) -> dict[str, float]:
    return dict(zip((name, f"{name}_low", f"{name}_high"), interval, strict=True))


def conclusion(search: Search) -> Iterator[str]:
    """The recommendation, then what it rests on."""
    _, base = search.tested[0]
    if not search.recommended:
        yield "No change is recommended."
        yield search.reason
        yield f"On test rows the lowest AIR is {base.lowest_air:.3f}, for {base.worst_group}."
        return
    [(tried, own)] = [pair for pair in search.tested if pair[0].name == search.recommended]
    yield f"Recommended: {tried.name}."
    yield (
        f"On test rows the lowest AIR goes from {base.lowest_air:.3f} to {own.lowest_air:.3f}, and "
        f"AUC from {base.accuracy:.4f} to {own.accuracy:.4f}, with {own.approval_rate:.1%} "
        f"approved at cutoff {own.cutoff:.3g}. Its constraints are {own.status}."
    )
    yield f"Its training: {tried.variant}. {search.reason}"
    if -own.accuracy_change[0] > search.margin:
        yield f"On test rows it loses more than the margin: {-own.accuracy_change[0]:.4f} AUC."
    if not own.air_change[1] > 0:
        yield "The test rows are too few to confirm its gain in AIR."


def fit_command(searches: Searches, dataset: str, folder: Path) -> str:
    candidate = searches.datasets[dataset].recommended or searches.method
    words = ["mgnam", "fit", searches.study, "--dataset", dataset, "--method", candidate]
    return shlex.join([*words, "--alternatives", str(folder), "--out", "model"])


def overview(search: Search, *, short: bool = False) -> Table:
    header = ["Candidate", "AUC", "Lowest AIR", "Approved", "Proof"]
    header += [] if short else ["AUC change", "AIR change", "Four-fifths", "Cutoff"]
    rows = [
        [
            _name(search, tried),
            Cell(number(tested.accuracy, 4)),
            Cell(number(tested.lowest_air)),
            Cell(percent(tested.approval_rate)),
            Cell(tested.status, mark="" if tested.status == "proved" else "alert"),
            with_interval(Estimate(*tested.accuracy_change), 4, "+") if index else Cell(),
            with_interval(Estimate(*tested.air_change), 3, "+") if index else Cell(),
            Cell(number(tested.lowest_four_fifths_ratio)),
            Cell(number(tested.cutoff)),
        ][: len(header)]
        for index, (tried, tested) in enumerate(search.tested)
    ]
    notes = [
        f"Means over {search.test_sets}. Each cutoff approves {search.approval_rate:.1%} of its "
        f"training rows, with a prediction of {search.favorable} as favorable.",
        "Brackets hold paired 95% intervals. Four-fifths is the lowest rate of approval of any "
        "group, references included, over the highest.",
    ]
    return Table("", "On test rows", header, "lrrrlrrrr"[: len(header)], rows, notes[: 2 - short])


def by_group(search: Search) -> list[Table]:
    """A table for each group, with those that fare worst first and the references last."""
    groups = search.tested[0][1].groups
    order = sorted(groups, key=lambda g: math.inf if math.isnan(air := groups[g].air[0]) else air)
    return [_group_table(search, group) for group in order[:MOST_GROUP_TABLES]]


def _group_table(search: Search, group: str) -> Table:
    def row(found: GroupFigures) -> list[Cell]:
        ratios = [Cell(number(ratio, 2)) for ratio in (found.fpr_ratio, found.fnr_ratio)]
        rates = [Cell(percent(rate)) for rate in (found.predicted, found.observed)]
        return rates if is_reference else [with_interval(Estimate(*found.air), 2), *ratios, *rates]

    is_reference = math.isnan(search.tested[0][1].groups[group].air[0])
    header = [] if is_reference else ["AIR", "FPR ratio", "FNR ratio"]
    header = ["Candidate", *header, "Predicted", "Observed"]
    rows = [[_name(search, tried), *row(tested.groups[group])] for tried, tested in search.tested]
    title = f"{group}, a reference" if is_reference else group
    return Table("", title, header, "l".ljust(len(header), "r"), rows, [])


def everything_tried(search: Search) -> Table:
    rows = [
        [
            _name(search, tried),
            Cell(number(tried.validation_accuracy, 4)),
            Cell(number(tried.validation_lowest_air)),
            Cell(tried.verdict),
            Cell(str(tried.variant)),
        ]
        for tried in search.candidates
    ]
    notes = [
        f"On {search.validation_rows:,} rows held out from the first split's training rows. Only "
        "these figures chose the candidates. Steering is in log-odds."
    ]
    header = ["Candidate", "AUC", "Lowest AIR", "Verdict", "Training"]
    return Table("", "All that was tried", header, "lrrll", rows, notes)


def short_name(search: Search, tried: Tried) -> str:
    """Without the method's name, which all share."""
    return tried.name.removeprefix(f"{search.candidates[0].name}-")


def _name(search: Search, tried: Tried) -> Cell:
    mark: Mark = "chosen" if tried.name == (search.recommended or search.candidates[0].name) else ""
    return Cell(short_name(search, tried), mark=mark)


def page(searches: Searches, folder: Path) -> str:
    # Imported here, as matplotlib is slow to load.
    from mgnam_bench.report.figures.frontier import frontier_svg
    from mgnam_bench.report.page import templates

    return (
        templates()
        .get_template("alternatives.html")
        .render(
            searches=searches,
            conclusion=conclusion,
            command=lambda dataset: fit_command(searches, dataset, folder),
            figure=frontier_svg,
            overview=overview,
            by_group=by_group,
            everything_tried=everything_tried,
        )
    )
