"""The tables about one dataset."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

from mgnam.constraints import KINDS, Kind
from mgnam.fairness.groups import FOUR_FIFTHS, MIN_GROUP_ROWS
from mgnam.phrases import counted, listed
from mgnam_bench.report import cells, proofs, text
from mgnam_bench.report.layout import Cell, Table
from mgnam_bench.report.section import Section
from mgnam_bench.report.text import METRIC_LABELS, NO_VALUE, number
from mgnam_bench.statistics.scoring import CALIBRATION_SLOPE
from mgnam_bench.statistics.standings import Disparity, Standing

ENOUGH_SPLITS = 5


def overview(section: Section) -> Table:
    """Accuracy, fairness and time, narrow enough for a terminal."""
    first, second = section.metrics.names[:2]
    columns: dict[str, Callable[[Standing], Cell]] = {
        METRIC_LABELS[first]: lambda s: cells.mean(section, s, first),
        "Rank": lambda s: Cell(NO_VALUE if s.verdict == "untested" else s.verdict),
        METRIC_LABELS[second]: lambda s: replace(cells.mean(section, s, second), detail=""),
    }
    notes = [section.interval_note, *_tie_note(section)]
    if any(standing.lowest_air for standing in section.scored):
        columns |= {"AIR": cells.lowest_air, "FPR ratio": cells.fpr_ratio_at_lowest_air}
        notes += _lowest_air_notes(section)
    if section.record.decides_on_groups:
        notes.append(section.decision_note)
    columns["Fit s"] = lambda s: cells.seconds(s, "fit")
    return _by_method(section, "overview", "Overview", columns, notes, left=len(columns) - 1)


def accuracy(section: Section) -> Table:
    def estimate(metric: str) -> Callable[[Standing], Cell]:
        return lambda standing: cells.mean(section, standing, metric)

    metrics = [
        metric  # the scores of earlier releases lack Gini and KS
        for metric in section.metrics.names
        if metric in METRIC_LABELS and any(s.estimates[metric].splits for s in section.scored)
    ]
    columns = {METRIC_LABELS[metric]: estimate(metric) for metric in metrics}
    if any(s.estimates[CALIBRATION_SLOPE].splits for s in section.scored):
        columns["Calibration slope"] = lambda s: Cell(
            number(s.estimates[CALIBRATION_SLOPE].mean, 2)
        )
    columns |= {
        "Fit s": lambda s: cells.seconds(s, "fit"),
        "Predict s": lambda s: cells.seconds(s, "predict"),
        "Parameters": lambda s: Cell(number(s.estimates["parameters"].mean, 0)),
    }
    notes = [section.interval_note, *_tie_note(section), f"Times are {section.clock}."]
    if any(standing.estimates["turns"].splits for standing in section.scored):
        columns |= {
            "Turns": lambda s: Cell(number(s.estimates["turns"].mean, 0)),
            "Interaction share": lambda s: Cell(number(s.estimates["interaction_share"].mean)),
            "Instability": lambda s: Cell(number(s.estimates["instability"].mean, 2)),
        }
        notes.append("The last three measure transparency on the first repeat: lower is simpler.")
    return _by_method(section, "accuracy", "Accuracy and cost", columns, notes, left=len(metrics))


def differences(section: Section, best: Standing) -> Table:
    decimals = cells.decimals_of(section, section.metric) + 1

    def difference(standing: Standing) -> Cell:
        if standing is best:
            return Cell()
        return cells.with_interval(standing.comparison.difference, decimals, sign="+")

    label = METRIC_LABELS[section.metric]
    columns = {
        f"{label} difference": difference,
        "Verdict": lambda s: Cell(s.verdict),
        "Adjusted p": lambda s: Cell(text.p_value(s.comparison.adjusted_p_value)),
    }
    notes = [
        f"Each method's {label} less that of {best.method}, on the same test rows.",
        "The 95% intervals hold one at a time. The p-values and verdicts are adjusted "
        "over all pairs, so an interval can exclude zero where the verdict cannot tell.",
    ]
    return _by_method(section, "differences", "Paired differences", columns, notes, left=2)


def violations(section: Section, *, short: bool = False) -> Table:
    def found(kind: Kind) -> Callable[[Standing], Cell]:
        return lambda standing: cells.violations(standing.violations[kind], short)

    columns = {kind.capitalize(): found(kind) for kind in section.kinds}
    notes = [
        "The share of grid checks violated, then what the method claims. "
        "0 means that none was found, which is not a proof."
    ]
    results = [s.violations[kind] for s in section.scored for kind in section.kinds]
    if any(result.probed and not result.count for result in results):
        notes.append("'rows' marks a share of test rows, where the grid found nothing.")
    if any(result.found and not result.probed for result in results):
        notes.append("'refuted' marks violations that only the exact search found.")
    if any(result.breaks_promise for result in results):
        notes.append("! marks violations that the claim rules out.")
    if unchecked := [kind for kind in KINDS if kind not in section.kinds]:
        notes.append(f"Not checked: {listed(unchecked)}.")
    return _by_method(section, "violations", "Violations", columns, notes, left=len(columns))


def audit_counts(section: Section) -> Table:
    """A row for each method and kind with violations."""
    rows = [
        [
            cells.method(standing),
            Cell(kind),
            Cell(f"{found.count:,}", f"of {found.checks:,}"),
            Cell(text.percent(found.rows_affected)),
            Cell(f"{found.worst_gap:.3g}" if found.count else NO_VALUE),
        ]
        for standing in section.scored
        for kind, found in standing.violations.items()
        if found.probed
    ]
    header = ["Method", "Kind", "Grid checks violated", "Test rows affected", "Worst gap"]
    note = "Counts are summed over the splits. A gap is in units of the score, before the link."
    name = f"{text.slug(section.name)}-audit"
    return Table.of("Violations found", header, "ll", rows, note, name=name)


def claims_and_proofs(section: Section) -> Table:
    """A row for each method and declared kind. Results from before proofs have none."""
    declared = section.record.declared_kinds
    rows = [
        [cells.method(standing), Cell(kind), *proofs.side_by_side(found, standing.splits)]
        for standing in section.scored
        for kind, found in standing.violations.items()
        if kind in declared and found.proof.splits
    ]
    name, header = f"{text.slug(section.name)}-proofs", ["Method", "Kind", *proofs.HEADER]
    return Table(name, "Claimed, proved and found", header, "lllllrr", rows, proofs.NOTES)


def _fairness_columns(
    section: Section, found: dict[str, Disparity]
) -> dict[str, Callable[[Standing], Cell]]:
    def column(cell: Callable[[Disparity], Cell]) -> Callable[[Standing], Cell]:
        return lambda standing: cell(found[standing.method]) if standing.method in found else Cell()

    columns: dict[str, Callable[[Standing], Cell]] = {}
    if section.has_air:
        columns["AIR"] = column(lambda d: cells.with_interval(d.air, 2))
        columns["Verdict"] = column(cells.air_verdict)
    if section.has_four_fifths:
        columns["Four-fifths"] = column(cells.four_fifths)
    if section.record.objective.classifies:
        columns["FPR ratio"] = column(lambda d: cells.with_interval(d.fpr_ratio, 2))
        columns["FNR ratio"] = column(lambda d: cells.with_interval(d.fnr_ratio, 2))
    if section.has_air:
        columns["Marginal effect"] = column(lambda d: Cell(number(d.marginal_effect, 3, "+")))
    columns["SMD"] = column(lambda d: Cell(number(d.smd, 2, "+")))
    if any(not math.isnan(standing.cutoff) for standing in section.scored):
        columns["Cutoff"] = lambda standing: Cell(number(standing.cutoff))
    if section.has_air and any(not math.isnan(s.approval_rate) for s in section.scored):
        columns["Approved"] = lambda standing: Cell(text.percent(standing.approval_rate))
    return columns


def fairness(section: Section, group: str) -> Table:
    found = section.groups[group]
    columns = _fairness_columns(section, found)
    left = len(columns.keys() - {"Marginal effect", "SMD", "Cutoff", "Approved"})
    sizes = next(iter(found.values()))
    notes = [
        f"A test set holds about {counted(sizes.rows, 'row')} of this group and "
        f"{sizes.reference_rows:,.0f} of the reference."
    ]
    if sizes.unknown_rows:
        notes.append(
            f"It has about {sizes.unknown_rows:,.0f} of unknown group, which are left out."
        )
    if low := [m for m, d in found.items() if d.reference_four_fifths_ratio < FOUR_FIFTHS]:
        notes.append(f"The reference itself is under four fifths of the highest for {listed(low)}.")
    ratios = [r for d in found.values() for r in (d.fpr_ratio, d.fnr_ratio)]
    ratios += [d.air for d in found.values() if section.has_air]
    planned = max(standing.splits for standing in section.scored)
    if section.record.objective.classifies and any(r.splits < planned for r in ratios):
        notes.append(
            "A ratio is undefined where a group lacks the rows for its rate, or the reference's "
            "rate is zero. Means are over the splits that define it."
        )
    title = f"{group} against {section.reference(group)}"
    name = f"fairness-{text.slug(group)}"
    return _by_method(section, name, title, columns, notes, left=left)


def by_topic(section: Section) -> dict[str, list[Table]]:
    """Every table that applies to the dataset, but the overview."""
    if not section.scored:
        return {}
    best = section.best if len(section.scored) > 1 else None
    audit = (
        [violations(section), claims_and_proofs(section), audit_counts(section)]
        if section.kinds
        else []
    )
    return {
        "Accuracy": [accuracy(section)],
        "Differences": [differences(section, best)] if best else [],
        "Constraints": [table for table in audit if table.rows],
        "Fairness": [fairness(section, group) for group in section.shown_groups],
    }


def paper_tables(section: Section) -> list[Table]:
    return [table for tables in by_topic(section).values() for table in tables]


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
            cells.method(s),
            *(cell(s) if s.splits else Cell(mark="faint") for cell in columns.values()),
        ]
        for s in section.standings
    ]
    if not all(standing.complete for standing in section.standings):
        notes = [*notes, "(k/n): only k of n repeats finished; comparisons use shared repeats."]
    file = f"{text.slug(section.name)}-{name}"
    return Table.of(title, ["Method", *columns], "l" * (1 + left), rows, *notes, name=file)


def _tie_note(section: Section) -> list[str]:
    if all(standing.verdict in ("best", "untested") for standing in section.scored):
        return []
    notes = ["Methods are told from the best by paired tests, at 5% over all pairs."]
    splits = max(standing.splits for standing in section.scored)
    if splits < ENOUGH_SPLITS and not section.one_test_set:
        notes.append(f"With only {splits} splits, even a large gap can go untold.")
    return notes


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
