"""One dataset's part of a report, and what can be said of it in a sentence."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from statistics import fmean

from mgnam.constraints import KINDS, Kind
from mgnam.fairness.groups import FOUR_FIFTHS
from mgnam.model.metrics import HIGHER_IS_BETTER, Metrics, metrics_of
from mgnam.phrases import counted, listed
from mgnam_bench.decisions.ranking import Ranking, rank
from mgnam_bench.report.text import sentence
from mgnam_bench.statistics.results import Results
from mgnam_bench.statistics.standings import Disparity, Standing, standings
from mgnam_bench.store.records import DatasetRecord, TrialEntry

MAX_GROUPS = 12
MAX_DRAWN_GROUPS = 6
MAX_WARNINGS = 20
_SPLITS = {
    "random": "random split",
    "group": "grouped split",
    "time": "on a split by time",
    "fixed": "on a fixed test set",
}


@dataclass(frozen=True)
class Section:
    name: str
    record: DatasetRecord
    standings: list[Standing]

    @property
    def metrics(self) -> Metrics:
        return metrics_of(self.record.objective)

    @property
    def metric(self) -> str:
        """The one that ranks the methods."""
        return self.metrics.names[0]

    @property
    def scored(self) -> list[Standing]:
        return [standing for standing in self.standings if standing.splits]

    @property
    def ranked(self) -> list[Standing]:
        """Those with scores, best mean first."""
        means = {standing.method: standing.estimates[self.metric].mean for standing in self.scored}
        return sorted(
            self.scored, key=lambda s: means[s.method], reverse=self.metric in HIGHER_IS_BETTER
        )

    @property
    def best(self) -> Standing | None:
        return next((standing for standing in self.scored if standing.verdict == "best"), None)

    @property
    def kinds(self) -> list[Kind]:
        """The kinds of monotonicity that were checked."""
        return [kind for kind in KINDS if any(s.violations[kind].checked for s in self.scored)]

    @property
    def clock(self) -> str:
        has_cpu = any(standing.estimates["fit_cpu_seconds"].splits for standing in self.scored)
        return "CPU seconds" if has_cpu else "seconds by the clock"

    @property
    def one_test_set(self) -> bool:
        return self.record.split_kind in ("time", "fixed")

    @cached_property
    def groups(self) -> dict[str, dict[str, Disparity]]:
        """By group and method. Flagged groups come first, then the larger ones."""
        groups: dict[str, dict[str, Disparity]] = defaultdict(dict)
        for standing in self.scored:
            for disparity in standing.groups:
                groups[disparity.group][standing.method] = disparity

        def urgency(group: str) -> tuple[bool, float]:
            found = groups[group].values()
            verdicts = {verdict for d in found for verdict in (d.verdict, d.four_fifths_verdict)}
            return "flagged" not in verdicts, -max(d.rows for d in found)

        return {group: groups[group] for group in sorted(groups, key=urgency)}

    @property
    def has_four_fifths(self) -> bool:
        return any(d.four_fifths_ratio.splits for s in self.scored for d in s.groups)

    @property
    def shown_groups(self) -> list[str]:
        return list(self.groups)[:MAX_GROUPS]

    @property
    def judged_groups(self) -> list[str]:
        """The groups to draw: those with an AIR that rests on enough rows."""
        unjudged = {"too few to judge", "undefined"}
        verdicts = {g: {d.verdict for d in found.values()} for g, found in self.groups.items()}
        return [group for group in verdicts if verdicts[group] - unjudged][:MAX_DRAWN_GROUPS]

    def reference(self, group: str) -> str:
        """The value that a group such as `sex=female` is compared with."""
        columns = [column for column in self.record.references if group.startswith(f"{column}=")]
        return self.record.references[max(columns, key=len)]

    @property
    def description(self) -> str:
        repeats = max((standing.planned for standing in self.standings), default=0)
        record, kind = self.record, _SPLITS[self.record.split_kind]
        splits = (
            f"{counted(repeats, 'fit')} {kind}" if self.one_test_set else counted(repeats, kind)
        )
        if record.split_by:
            splits += f" ({record.split_by})"
        held_out = fmean(split.test_rows for split in record.splits) / record.rows
        parts = [counted(record.rows, "row"), counted(len(record.features), "feature")]
        parts.append(f"{splits} with {held_out:.0%} held out")
        if record.objective.link == "log":
            power = f" of power {record.tweedie_power:g}" if record.loss == "tweedie" else ""
            parts.append(f"{record.loss} loss{power}")
        if (columns := record.weighted_by) is not None:
            parts.append(f"weighted by {' times '.join(columns)}" if columns else "no weights")
        return ", ".join(parts)

    @property
    def interval_note(self) -> str:
        if any(not math.isnan(s.estimates[self.metric].margin) for s in self.scored):
            if self.one_test_set:
                return "± is a 95% interval from a paired bootstrap of the test rows."
            return "± is a 95% interval, corrected for the overlap of splits."
        if self.one_test_set:
            return "One test set gives an interval only with the stored predictions."
        return "One split gives no interval and no test."

    @property
    def fairness_note(self) -> str:
        hidden = len(self.groups) - len(self.shown_groups)
        rest = f" See scores.csv for {counted(hidden, 'more group')}." if hidden else ""
        if not self.record.objective.classifies:
            return f"SMD is the gap in mean prediction, in standard deviations.{rest}"
        if not self.has_air:
            return f"Ratios are the group's rate over the reference's. {self.decision_note}{rest}"
        if self.has_four_fifths:
            rest = (
                " Four-fifths is the favorable rate over that of the highest group, as the rule is "
                f"written: ! marks a flag, and ? too few rows.{rest}"
            )
        return (
            f"Ratios are the group's rate over the reference's. {self.decision_note} "
            "Brackets hold 95% intervals for one test set. "
            f"AIR is flagged when it is under {FOUR_FIFTHS} and the gap is significant.{rest}"
        )

    @property
    def has_air(self) -> bool:
        return self.record.decides_on_groups and self.record.scored_rule.favorable is not None

    @property
    def decisions(self) -> str:
        """The cutoff and the approval rate behind every ratio, from least to most by method."""
        rule = self.record.scored_rule
        cutoffs = _span((standing.cutoff for standing in self.scored), ".3g")
        place = f"cutoff {cutoffs}"
        if rule.fixed_cutoff is None:
            source = "base-rate" if rule.approval_rate is None else "approval-rate"
            place = f"the {source} cutoff" + (f" ({cutoffs})" if cutoffs else "")
        if rule.favorable is None:
            return f"at {place}"
        approved = _span((standing.approval_rate for standing in self.scored), ".1%")
        return f"at {place}, with a prediction of {rule.favorable} as favorable" + (
            f"; approval rate {approved}" if approved else ""
        )

    @property
    def missing_direction(self) -> str | None:
        """What follows from a study that is not known to have stated `favorable`."""
        if self.record.stated_rule.favorable is not None:
            return None
        problem = "the AIR shown rests on an assumed" if self.has_air else "AIR waits for"
        return f"{problem} `fairness.favorable`. State it, or use `mgnam report --favorable`"

    @property
    def decision_note(self) -> str:
        missing = f" Note that {self.missing_direction}." if self.missing_direction else ""
        return f"Decisions: {self.decisions}.{missing}"


def _span(values: Iterable[float], form: str) -> str:
    known = [value for value in values if not math.isnan(value)]
    ends = (format(end, form) for end in (min(known), max(known))) if known else ()
    return " to ".join(dict.fromkeys(ends))


@lru_cache(maxsize=1)  # a run's files and its terminal need the same
def sections(results: Results) -> list[Section]:
    datasets = results.lock.datasets.items()
    return [Section(name, record, standings(results, name)) for name, record in datasets]


@lru_cache(maxsize=1)
def ranking_of(results: Results) -> Ranking | None:
    return rank(results, {section.name: section.standings for section in sections(results)})


def problems(results: Results) -> list[str]:
    """What did not run and why: datasets, then skipped trials, then failed and missing ones."""
    lines = [
        sentence(f"Skipped dataset {name}: {reason}")
        for name, reason in results.lock.skipped_datasets.items()
    ]
    for status in ("skipped", "failed", "missing"):
        reasons = [(trial, trial.reason) for trial in results.lock.trials if trial.status == status]
        for line, first in _gathered(status.capitalize(), reasons, results):
            log = f"trials/{first.folder}/log.txt"
            has_log = status == "failed" and (results.path / log).is_file()
            lines.append(f"{line} Log: {log}" if has_log else line)
    return lines


def warnings(results: Results) -> list[str]:
    """The study's warnings, then those of its trials."""
    raised = [
        (trial, warning)
        for trial in results.lock.trials
        if (record := results.records.get(trial.folder))
        for warning in dict.fromkeys(record.warnings)
    ]
    lines = [line for line, _ in _gathered("Warning", raised, results)]
    if (hidden := len(lines) - MAX_WARNINGS) > 0:
        lines[MAX_WARNINGS:] = [f"See the trial.json files for {counted(hidden, 'more warning')}."]
    return [sentence(f"Warning: {warning}") for warning in results.lock.warnings] + lines


def _gathered(
    heading: str, messages: list[tuple[TrialEntry, str]], results: Results
) -> Iterator[tuple[str, TrialEntry]]:
    """A line for each method and message, with the first trial that it covers."""
    trials: dict[tuple[str, str], list[TrialEntry]] = defaultdict(list)
    for trial, message in messages:
        trials[trial.method, message].append(trial)
    for (method, message), covered in trials.items():
        repeats = defaultdict(list)
        for trial in covered:
            repeats[trial.dataset].append(trial.repeat)
        places = listed(
            _place(dataset, found, len(results.lock.datasets[dataset].splits))
            for dataset, found in repeats.items()
        )
        line = f"{heading}: {method} on {places}: {message}".removesuffix(": ")
        yield sentence(line), covered[0]


def _place(dataset: str, repeats: list[int], planned: int) -> str:
    if len(repeats) == planned:
        return dataset
    if len(repeats) > 5:
        return f"{dataset} ({len(repeats)} of {planned} repeats)"
    return f"{dataset} (repeat{'s' * (len(repeats) > 1)} {', '.join(map(str, repeats))})"
