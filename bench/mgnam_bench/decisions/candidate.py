"""One method on one dataset, as a selection sees it."""

from dataclasses import dataclass
from functools import cached_property
from typing import get_args

from mgnam_adapters.claims import Guarantee, Transparency
from mgnam_bench.decisions.criteria import accuracy_metric, at_cutoff
from mgnam_bench.statistics.intervals import Estimate
from mgnam_bench.statistics.results import Results
from mgnam_bench.statistics.standings import Disparity, Standing
from mgnam_bench.store.folder import ResultFolder
from mgnam_bench.store.records import DatasetRecord

GUARANTEES: tuple[Guarantee, ...] = get_args(Guarantee)  # weakest first


@dataclass(frozen=True, eq=False)
class Candidate:
    results: Results
    dataset: str
    standing: Standing

    @property
    def name(self) -> str:
        return self.standing.method

    @property
    def record(self) -> DatasetRecord:
        return self.results.lock.datasets[self.dataset]

    @property
    def transparency(self) -> Transparency:
        """The label that the method gives itself."""
        return self.results.lock.methods[self.name].transparency

    @property
    def metric(self) -> str:
        return accuracy_metric(self.record)

    @property
    def accuracy(self) -> float:
        return self.standing.estimates[self.metric].mean

    def loss(self, to: "Candidate") -> Estimate:
        theirs, own = (self.results.sample(self.dataset, c.name, self.metric) for c in (to, self))
        return (theirs - own).estimate()

    @property
    def is_complete(self) -> bool:
        return self.on_every_split(self.metric)

    @property
    def has_direction(self) -> bool:
        return self.record.stated_rule.favorable is not None

    @property
    def at_cutoff(self) -> str:
        return at_cutoff(self.standing.cutoff, self.standing.approval_rate)

    @property
    def judged_groups(self) -> list[Disparity]:
        return [group for group in self.standing.groups if group.verdict != "too few to judge"]

    @property
    def worst_group(self) -> Disparity | None:
        """The judged group with the lowest AIR, if every judged group's AIR is known."""
        groups = self.judged_groups
        if not self.has_direction or not all(self.on_every_split("air", g.group) for g in groups):
            return None
        return min(groups, key=lambda group: group.air.mean, default=None)

    @cached_property
    def claim(self) -> Guarantee:
        """The weakest over the declared kinds."""
        claimed = [self.standing.violations[kind].guarantee for kind in self.record.declared_kinds]
        return min(claimed, key=GUARANTEES.index, default="none")

    @cached_property
    def guarantee(self) -> Guarantee:
        """What was proved on every split. A claim alone is at most "approximate"."""
        found = self.standing.violations
        proofs = [found[kind].proof for kind in self.record.declared_kinds]
        if not any(kind.found for kind in found.values()):
            if proofs and all(proof.proved == self.standing.planned for proof in proofs):
                return "everywhere" if all(proof.everywhere for proof in proofs) else "proved"
            if self.is_taken_on_trust:
                return self.claim
        return min(self.claim, "approximate", key=GUARANTEES.index)

    @property
    def is_taken_on_trust(self) -> bool:
        """Results from before every fit was put to the proof can only show what was claimed."""
        has_trials = ResultFolder(self.results.path).has_trials
        is_old = self.results.lock.proof is None
        return is_old and (
            self.claim == "everywhere" or (self.claim == "proved" and not has_trials)
        )

    def values(self, metric: str, group: str = "") -> dict[int, float]:
        return self.results.values(self.dataset, self.name, metric, group)

    def on_every_split(self, metric: str, group: str = "") -> bool:
        return len(self.values(metric, group)) == self.standing.planned
