"""How `compare` and `select` word what they decided."""

import math
import textwrap
from collections.abc import Iterator

from mgnam_bench.decisions.compare import IGNORED_SECONDS, Change, MethodChange, RunComparison
from mgnam_bench.decisions.criteria import LABELS
from mgnam_bench.decisions.select import Selection
from mgnam_bench.report.markdown import escape, markdown_table
from mgnam_bench.report.tables import Cell, Table
from mgnam_bench.report.text import NO_VALUE, counted, number, printable


def comparison_markdown(comparison: RunComparison) -> str:
    return "\n\n".join(_comparison_blocks(comparison))


def selection_text(dataset: str, selection: Selection) -> str:
    wrapped = (
        textwrap.fill(
            printable(line),
            width=100,
            initial_indent="  " * depth,
            subsequent_indent="  " * (depth + 1),
            break_long_words=False,
            break_on_hyphens=False,
        )
        for depth, line in _selection_lines(dataset, selection)
    )
    return "\n".join(wrapped)


def _comparison_blocks(comparison: RunComparison) -> Iterator[str]:
    regressions = [
        f"- {escape(f'On {change.dataset}, {change.method}: {regression}')}"
        for change in comparison.changes
        for regression in change.regressions
    ]
    yield f"## Failed: {counted(len(regressions), 'regression')}" if regressions else "## Passed"
    if regressions:
        yield "\n".join(regressions)
    metric = " or ".join(dict.fromkeys(LABELS[change.metric] for change in comparison.changes))
    header = ["Dataset", "Method", metric, "Change (95%)", "Lowest AIR", "Violations", "Fit s"]
    rows = [list(map(Cell, _row(change))) for change in comparison.changes]
    yield markdown_table(Table("", "", [*header, "Result"], "llrrrrrl", rows, []))

    limits = comparison.tolerances
    yield (
        f"Tolerances: {limits.max_accuracy_drop:g} in {metric}, {limits.max_fairness_drop:g} in a "
        f"fairness ratio's parity, and {limits.max_slowdown:g} times the time or "
        f"{IGNORED_SECONDS:g} s, whichever is more."
    )
    versions = ", ".join(
        f"{name} {old or 'absent'} to {new or 'absent'}"
        for name, (old, new) in comparison.versions.items()
    )
    yield escape(f"Library versions changed: {versions or 'none'}.")
    yield from (escape(f"Note: {note}") for note in comparison.notes)


def _row(change: MethodChange) -> list[str]:
    difference = change.difference
    mean, low, high = (
        number(x, 4, "+") for x in (difference.mean, difference.low, difference.high)
    )
    return [
        change.dataset,
        change.method,
        _old_to_new(change.accuracy, 4),
        f"{mean} ({low} to {high})" if difference.low < difference.high else mean,
        _old_to_new(change.lowest_air, 3),
        _old_to_new(change.violations, 0),
        _old_to_new(change.fit_seconds, 2),
        "FAILED" if change.regressions else "ok",
    ]


def _old_to_new(change: Change, decimals: int) -> str:
    old, new = (number(value, decimals) for value in change)
    return NO_VALUE if math.isnan(change[0]) else old if old == new else f"{old} to {new}"


def _selection_lines(dataset: str, selection: Selection) -> Iterator[tuple[int, str]]:
    label = LABELS[selection.metric]

    def scored(name: str) -> str:
        accuracy = selection.methods[name].accuracy
        return name if math.isnan(accuracy) else f"{name} ({label} {accuracy:.4f})"

    winner = selection.recommended
    yield 0, f"{dataset}: {f'recommended: {scored(winner)}' if winner else 'none qualifies'}"
    yield 1, selection.reason
    yield from ((1, f"Note: {caveat}") for caveat in selection.caveats)
    if losers := {name: j.reasons for name, j in selection.methods.items() if j.reasons}:
        yield 1, "Why the others lost:" if winner else "Why:"
    for name, reasons in losers.items():
        yield 2, f"{scored(name)} {'; '.join(reasons)}"
    if selection.metric == "auc":
        searched = any(not math.isnan(method.lowest_air) for method in selection.methods.values())
        nothing = " none found" if searched else " no group's AIR to judge by"
        found = "" if selection.less_discriminatory else nothing
        yield 1, f"Less discriminatory alternatives of comparable accuracy:{found}"
    for other in selection.less_discriminatory:
        gate = "" if other.passes_gates else "; it fails a gate"
        yield (
            2,
            f"{other.method}: lowest AIR {other.lowest_air:.3f} ({other.air_gain:+.3f}) and "
            f"{label} {-other.accuracy_loss:+z.4f} against {other.instead_of}{gate}",
        )
