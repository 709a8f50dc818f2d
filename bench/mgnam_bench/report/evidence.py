"""What a dataset's stored trials add to its scores: curves, explanations and counterexamples."""

from dataclasses import dataclass, field

import pandas as pd

from mgnam_bench.report.section import Section
from mgnam_bench.statistics.curves import Curves, curves
from mgnam_bench.statistics.predictions import Outcomes
from mgnam_bench.statistics.results import Results
from mgnam_bench.store.folder import ResultFolder
from mgnam_bench.store.records import TrialRecord

MAX_CURVE_REPEATS = 10


@dataclass(frozen=True)
class Evidence:
    """Each is by method, and empty for a folder that was published without its trials."""

    curves: dict[str, Curves] = field(default_factory=dict)
    records: dict[str, list[TrialRecord]] = field(default_factory=dict)
    explanations: dict[str, dict[str, pd.DataFrame]] = field(default_factory=dict)

    def frames(self, name: str) -> dict[str, pd.DataFrame]:
        """One kind of explanation, from each method that has it."""
        found = self.explanations.items()
        return {method: frames[name] for method, frames in found if name in frames}


def gather(results: Results, section: Section) -> Evidence:
    folder, evidence = ResultFolder(results.path), Evidence()
    if not (finished := results.finished(section.name)):
        return evidence
    outcomes = Outcomes(folder, section.record)
    for method, entries in finished.items():
        repeats = map(outcomes.predictions, entries[:MAX_CURVE_REPEATS])
        evidence.curves[method] = curves(section.record, repeats)
        evidence.records[method] = [results.records[entry.folder] for entry in entries]
        frames = folder.read_explanations(entries[0]).items()
        evidence.explanations[method] = {name: frame for name, frame in frames if len(frame)}
    return evidence
