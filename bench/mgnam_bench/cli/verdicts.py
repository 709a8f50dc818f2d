"""How `compare` and `select` word what they decided."""

import math
import textwrap
from collections.abc import Iterator

from mgnam.phrases import counted, printable
from mgnam_bench.decisions.compare import IGNORED_SECONDS, Change, MethodChange, RunComparison
from mgnam_bench.decisions.criteria import LABELS, at_cutoff
from mgnam_bench.decisions.select import Judgement, Selection
from mgnam_bench.report.layout import Table
from mgnam_bench.report.markdown import escape, markdown_table
from mgnam_bench.report.text import NO_VALUE, number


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
    header = ["Dataset", "Method", metric, "Change (95%)", "Lowest AIR", "Cutoff", "Approved"]
    header += ["Violations", "Fit s"]
    rows = map(_row, comparison.changes)
    yield markdown_table(Table.of("", [*header, "Result"], "llrrrrrrrl", rows))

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
        _old_to_new(change.cutoff, 3),
        _old_to_new(change.approval_rate, 3),
        _old_to_new(change.violations, 0),
        _old_to_new(change.fit_seconds, 2),
        "FAILED" if change.regressions else "ok",
    ]


def _old_to_new(change: Change, decimals: int) -> str:
    old, new = (number(value, decimals) for value in change)
    return new if old in (new, NO_VALUE) else f"{old} to {new}"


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
    judged = {name: j for name, j in selection.methods.items() if not math.isnan(j.lowest_air)}
    if winner in judged:
        yield 1, f"Its lowest AIR is {_air_at_cutoff(judged[winner])}."
    if judged:
        searches = " none. `mgnam alternatives` searches further."
        found = "" if selection.less_discriminatory else searches
        yield 1, f"Less discriminatory, among these methods of comparable accuracy:{found}"
    elif selection.metric == "auc":
        waits = " (it needs groups, and `favorable`)" if selection.favorable is None else ""
        yield 1, f"Fairness: no group's AIR to judge by{waits}."
    for other in selection.less_discriminatory:
        gate = "" if other.passes_gates else "; it fails a gate"
        yield (
            2,
            f"{other.method}: lowest AIR {_air_at_cutoff(judged[other.method])}; AIR "
            f"{other.air_gain:+.3f} and {label} {-other.accuracy_loss:+z.4f} against "
            f"{other.instead_of}{gate}",
        )


def _air_at_cutoff(method: Judgement) -> str:
    return f"{method.lowest_air:.3f}, {at_cutoff(method.cutoff, method.approval_rate)}"
