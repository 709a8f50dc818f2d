"""The tables of a report, as cells that the terminal, Markdown, LaTeX and the page each write."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from mgnam.constraints import KINDS, Kind
from mgnam_adapters.claims import Enforcement
from mgnam_bench.analysis.fairness import FOUR_FIFTHS, MIN_GROUP_ROWS
from mgnam_bench.analysis.metrics import FIT_METRICS
from mgnam_bench.analysis.standings import Disparity, Standing, Violations
from mgnam_bench.analysis.statistics import Estimate
from mgnam_bench.report import text
from mgnam_bench.report.section import Section
from mgnam_bench.report.text import METRIC_LABELS, NO_VALUE, listed, number

Mark = Literal["", "best", "tie", "alert", "faint"]

_MARKS: dict[str, Mark] = {"best": "best", "tie": "tie"}
_SHORT_CLAIMS: dict[str, str] = {
    Enforcement.RELAXED: "as weak",
    Enforcement.AFTER_CALIBRATION: "calibrated",
    Enforcement.APPROXIMATE: "approximate",
    Enforcement.PROJECTION: "projection",
    Enforcement.PROVED: "proved",
    Enforcement.CONSTRUCTION: "construction",
    Enforcement.STRENGTHENED: "as strong",
}
_AIR_SIGNS = {"flagged": "!", "too few to judge": "?"}


@dataclass(frozen=True)
class Cell:
    text: str = NO_VALUE
    detail: str = ""  # follows the text, more quietly
    mark: Mark = ""


@dataclass(frozen=True)
class Table:
    name: str  # of its file
    title: str
    header: list[str]
    align: str  # "l" or "r" for each column
    rows: list[list[Cell]]
    notes: list[str]

    def has(self, mark: Mark) -> bool:
        return any(cell.mark == mark for row in self.rows for cell in row)


def overview(section: Section) -> Table:
    """Accuracy, fairness and time, narrow enough for a terminal."""
    first, second = FIT_METRICS[section.record.task][:2]
    columns: dict[str, Callable[[Standing], Cell]] = {
        METRIC_LABELS[first]: lambda s: estimate_cell(section, s, first),
        "Rank": lambda s: Cell(NO_VALUE if s.verdict == "untested" else s.verdict),
        METRIC_LABELS[second]: lambda s: estimate_cell(section, s, second),
    }
    notes = [section.interval_note, *_tie_note(section)]
    if any(standing.lowest_air for standing in section.scored):
        columns |= {"AIR": _lowest_air, "FPR ratio": _its_fpr_ratio}
        notes += _lowest_air_notes(section)
    columns["Fit s"] = lambda s: Cell(text.seconds(s.estimates["fit_seconds"].mean))
    return _by_method(section, "overview", "Overview", columns, notes, left=len(columns) - 1)


def accuracy(section: Section) -> Table:
    def estimate(metric: str) -> Callable[[Standing], Cell]:
        return lambda standing: estimate_cell(section, standing, metric)

    metrics = [metric for metric in FIT_METRICS[section.record.task] if metric in METRIC_LABELS]
    columns = {METRIC_LABELS[metric]: estimate(metric) for metric in metrics} | {
        "Fit s": lambda s: Cell(text.seconds(s.estimates["fit_seconds"].mean)),
        "Predict s": lambda s: Cell(text.seconds(s.estimates["predict_seconds"].mean)),
        "Parameters": lambda s: Cell(number(s.estimates["parameters"].mean, 0)),
    }
    notes = [section.interval_note, *_tie_note(section)]
    return _by_method(section, "accuracy", "Accuracy and cost", columns, notes, left=len(metrics))


def differences(section: Section, best: Standing) -> Table:
    decimals = _decimals(section, section.metric) + 1

    def difference(standing: Standing) -> Cell:
        if standing is best:
            return Cell()
        return _with_interval(standing.comparison.difference, decimals, sign="+")

    label = METRIC_LABELS[section.metric]
    columns = {
        f"{label} difference": difference,
        "Verdict": lambda s: Cell(s.verdict, mark=_MARKS.get(s.verdict, "")),
        "Adjusted p": lambda s: Cell(text.p_value(s.comparison.adjusted_p_value)),
    }
    notes = [
        f"Each method's {label} less that of {best.method}, on the same test rows.",
        "The 95% intervals hold one at a time. The p-values and verdicts are adjusted by Holm's "
        "method over all pairs, so an interval can exclude zero and still be a tie.",
    ]
    return _by_method(section, "differences", "Paired differences", columns, notes, left=2)


def violations(section: Section, *, short: bool = False) -> Table:
    def found(kind: Kind) -> Callable[[Standing], Cell]:
        return lambda standing: _violations(standing.violations[kind], short)

    columns = {kind.capitalize(): found(kind) for kind in section.kinds}
    notes = [
        "The share of grid checks violated, then what the method claims. "
        "0 means that none was found, which is not a proof."
    ]
    results = [s.violations[kind] for s in section.scored for kind in section.kinds]
    if any(result.found and not result.count for result in results):
        notes.append("'rows' marks a share of test rows, where the grid found nothing.")
    if any(result.breaks_promise for result in results):
        notes.append("! marks violations that the claim rules out.")
    if unchecked := [kind for kind in KINDS if kind not in section.kinds]:
        notes.append(f"Not checked: {listed(unchecked)}.")
    return _by_method(section, "violations", "Violations", columns, notes, left=len(columns))


def fairness(section: Section, group: str) -> Table:
    found = section.groups[group]

    def column(cell: Callable[[Disparity], Cell]) -> Callable[[Standing], Cell]:
        return lambda standing: cell(found[standing.method]) if standing.method in found else Cell()

    columns = {"SMD": column(lambda d: Cell(number(d.smd, 2, "+")))}
    if section.record.task == "classification":
        columns = {
            "AIR": column(lambda d: _with_interval(d.air, 2)),
            "Verdict": column(lambda d: Cell(d.verdict, mark=_alert_if(d.verdict == "flagged"))),
            "FPR ratio": column(lambda d: _with_interval(d.fpr_ratio, 2)),
            "FNR ratio": column(lambda d: _with_interval(d.fnr_ratio, 2)),
            "Marginal effect": column(lambda d: Cell(number(d.marginal_effect, 3, "+"))),
        } | columns
    sizes = next(iter(found.values()))
    notes = [
        f"A test set holds about {text.counted(sizes.rows, 'row')} of this group and "
        f"{sizes.reference_rows:,.0f} of the reference."
    ]
    ratios = [r for d in found.values() for r in (d.air, d.fpr_ratio, d.fnr_ratio)]
    planned = max(standing.splits for standing in section.scored)
    if section.record.task == "classification" and any(r.splits < planned for r in ratios):
        notes.append(
            "A ratio is undefined where a group lacks the rows for its rate, or the reference's "
            "rate is zero. Means are over the splits that define it."
        )
    title = f"{group} against {section.reference(group)}"
    name = f"fairness-{text.slug(group)}"
    return _by_method(section, name, title, columns, notes, left=max(len(columns) - 2, 0))


def paper_tables(section: Section) -> list[Table]:
    """Every table that applies to the dataset, but the overview."""
    if not section.scored:
        return []
    tables = [accuracy(section)]
    if section.best and len(section.scored) > 1:
        tables.append(differences(section, section.best))
    if section.kinds:
        tables.append(violations(section))
    return tables + [fairness(section, group) for group in section.shown_groups]


def method_cell(standing: Standing) -> Cell:
    done = "" if standing.complete else f"({standing.splits}/{standing.planned})"
    return Cell(standing.method, done, "" if standing.splits else "faint")


def _by_method(
    section: Section,
    name: str,
    title: str,
    columns: dict[str, Callable[[Standing], Cell]],
    notes: list[str],
    left: int,
) -> Table:
    """A row for each method, finished or not. The first `left` columns are aligned left."""
    rows = [
        [
            method_cell(s),
            *(cell(s) if s.splits else Cell(mark="faint") for cell in columns.values()),
        ]
        for s in section.standings
    ]
    if not all(standing.complete for standing in section.standings):
        notes = [*notes, "(k/n): only k of n repeats finished; comparisons use shared repeats."]
    align = ("l" * (1 + left)).ljust(1 + len(columns), "r")
    file = f"{text.slug(section.name)}-{name}"
    return Table(file, title, ["Method", *columns], align, rows, notes)


def _decimals(section: Section, metric: str) -> int:
    """Errors in the target's units get four digits; everything else has three decimals."""
    if metric not in ("rmse", "mae"):
        return 3
    return text.decimals_for(min(s.estimates[metric].mean for s in section.scored), 4)


def estimate_cell(section: Section, standing: Standing, metric: str) -> Cell:
    estimate, decimals = standing.estimates[metric], _decimals(section, metric)
    margin = "" if math.isnan(estimate.margin) else f"±{number(estimate.margin, decimals)}"
    mark = _MARKS.get(standing.comparisons[metric].rank, "") if len(section.scored) > 1 else ""
    return Cell(number(estimate.mean, decimals), margin, mark)


def _with_interval(estimate: Estimate, decimals: int, sign: str = "") -> Cell:
    ends = ", ".join(number(end, decimals, sign) for end in (estimate.low, estimate.high))
    interval = "" if math.isnan(estimate.low) else f"[{ends}]"
    return Cell(number(estimate.mean, decimals, sign), interval)


def _tie_note(section: Section) -> list[str]:
    if all(standing.verdict in ("best", "untested") for standing in section.scored):
        return []
    return ["A tie cannot be told from the best by a paired test, Holm-adjusted, at 5%."]


def _violations(found: Violations, short: bool) -> Cell:
    claim = _SHORT_CLAIMS.get(found.claim, found.claim) if short else found.claim
    if not found.checked:
        return Cell("not checked", claim, "faint")
    on_rows_only = found.found and not found.count
    share = f"{text.percent(found.rows_affected)} rows" if on_rows_only else "0"
    share = text.percent(found.share) if found.count else share
    return Cell(share + "!" * found.breaks_promise, claim, _alert_if(found.found))


def _alert_if(condition: bool) -> Mark:
    return "alert" if condition else ""


def _lowest_air(standing: Standing) -> Cell:
    if not (lowest := standing.lowest_air):
        return Cell()
    air = number(lowest.air.mean, 2) + _AIR_SIGNS.get(lowest.verdict, "")
    return Cell(air, mark=_alert_if(lowest.verdict == "flagged"))


def _its_fpr_ratio(standing: Standing) -> Cell:
    return Cell(number(lowest.fpr_ratio.mean, 2)) if (lowest := standing.lowest_air) else Cell()


def _lowest_air_notes(section: Section) -> list[str]:
    methods, verdicts = defaultdict(list), set()
    for standing in section.scored:
        if lowest := standing.lowest_air:
            methods[lowest.group].append(standing.method)
            verdicts.add(lowest.verdict)
    usual, *others = sorted(methods, key=lambda group: -len(methods[group]))
    exceptions = "".join(f"; {group} for {listed(methods[group])}" for group in others)
    notes = [f"AIR and FPR ratio are for the group that fares worst: {usual}{exceptions}."]
    if "flagged" in verdicts:
        notes.append(f"! marks an AIR under {FOUR_FIFTHS} with a significant gap.")
    if "too few to judge" in verdicts:
        notes.append(f"? marks too few to judge: a group has under {MIN_GROUP_ROWS} test rows.")
    return notes
