"""The headline answers for a dataset, in words."""

from collections import defaultdict
from dataclasses import dataclass

from mgnam.phrases import counted, listed
from mgnam_bench.report import cells
from mgnam_bench.report.section import MAX_GROUPS, Section
from mgnam_bench.report.text import METRIC_LABELS, number
from mgnam_bench.statistics.standings import Standing


@dataclass(frozen=True)
class Finding:
    label: str
    text: str
    alert: bool = False


def findings(section: Section) -> dict[str, list[Finding]]:
    if not section.scored:
        return {"Accuracy": [Finding("No result", "no trial finished", alert=True)]}
    return {
        "Accuracy": _accuracy(section),
        "Constraints": _constraints(section),
        "Fairness": _fairness(section),
    }


def _accuracy(section: Section) -> list[Finding]:
    label = METRIC_LABELS[section.metric]
    if not (best := section.best):
        return [Finding("Not ranked", f"the test rows leave {label} undefined")]
    value = cells.mean(section, best, section.metric).text
    found = [Finding(f"Best {label}", f"{cells.name(best)}, {value}")]
    others = [standing for standing in section.scored if standing is not best]
    verdicts = {
        "better": "Better, on fewer repeats",
        "cannot tell": "Cannot tell from the best",
        "worse": "Worse",
        "untested": "Not tested",
    }
    for verdict, heading in verdicts.items():
        if members := [standing for standing in others if standing.verdict == verdict]:
            names = _names(members, among=others, everyone="all the others")
            found.append(
                Finding(
                    heading,
                    names + (_widest_gap(section, members) if verdict == "cannot tell" else ""),
                )
            )
    return found


def _widest_gap(section: Section, tied: list[Standing]) -> str:
    """Doubt can come of few splits as well as of a small gap, so say how large the gap is."""
    gap = max(abs(standing.comparison.difference.mean) for standing in tied)
    return f" (gaps of up to {number(gap, cells.decimals_of(section, section.metric))})"


def _constraints(section: Section) -> list[Finding]:
    if not section.kinds:
        return [Finding("Not checked", "no constraint was audited")]
    outcomes: dict[str, list[Standing]] = {"Proved": [], "No violation found": [], "Violations": []}
    for standing in section.scored:
        results = [standing.violations[kind] for kind in section.kinds]
        if any(result.breaks_promise for result in results):
            heading = "Violations against a guarantee"
        elif any(result.found for result in results):
            heading = "Violations"
        elif all(result.proof.proved == standing.splits for result in results):
            heading = "Proved"
        else:
            heading = "No violation found" if all(r.checked for r in results) else "Not checked"
        outcomes.setdefault(heading, []).append(standing)
    return [
        Finding(heading, _names(members, section.scored), alert=heading.startswith("Violations"))
        for heading, members in outcomes.items()
        if members
    ]


def _fairness(section: Section) -> list[Finding]:
    if not section.groups:
        return [Finding("Not checked", "no groups to compare")]
    if not section.record.objective.classifies:
        return [Finding("Not judged", "a regression has no AIR; see the SMD")]
    missing = section.missing_direction
    about = [Finding("No direction", missing, alert=True)] if missing else []
    if not section.has_air:
        return about
    return [*_verdicts(section), Finding("Decisions", section.decisions), *about]


def _verdicts(section: Section) -> list[Finding]:
    groups: dict[str, list[str]] = defaultdict(list)
    found = []
    for group, disparities in section.groups.items():
        verdicts = {method: disparity.verdict for method, disparity in disparities.items()}
        against_highest = {m for m, d in disparities.items() if d.four_fifths_verdict == "flagged"}
        flagged = [s for s in section.scored if verdicts.get(s.method) == "flagged"]
        also = [s for s in section.scored if s.method in against_highest and s not in flagged]
        for label, members in (("Flagged", flagged), ("Flagged against the highest group", also)):
            if members:
                found.append(
                    Finding(label, f"{group}, for {_names(members, section.scored)}", True)
                )
        if not flagged and not also:
            order = ("not significant", "not flagged", "too few to judge", "undefined")
            groups[next(verdict for verdict in order if verdict in verdicts.values())].append(group)
    if len(found) > MAX_GROUPS:
        more = counted(len(found) - MAX_GROUPS, "more finding")
        found[MAX_GROUPS:] = [Finding("Flagged", f"{more}, in scores.csv", alert=True)]
    headings = {"not significant": "Low AIR, not significant", "undefined": "AIR undefined"}
    return found + [
        Finding(
            headings.get(verdict, verdict.capitalize()),
            listed(names) if len(names) <= MAX_GROUPS else counted(len(names), "group"),
        )
        for verdict, names in groups.items()
    ]


def _names(members: list[Standing], among: list[Standing], everyone: str = "all methods") -> str:
    """The shorter way to name them. A method with missing repeats is always named."""
    rest = [standing for standing in among if standing not in members]
    if len(members) <= 2 * len(rest) + 2:
        return listed(map(cells.name, members))
    names = f"{everyone} but {listed(map(cells.name, rest))}" if rest else everyone
    partial = [standing for standing in members if not standing.complete]
    return f"{names}, including {listed(map(cells.name, partial))}" if partial else names
