"""What each method claims, what was proved of its fits, and what probing found in them."""

import math

from mgnam_bench.report import text
from mgnam_bench.report.layout import Cell
from mgnam_bench.statistics.certificates import Proof
from mgnam_bench.statistics.standings import Violations

HEADER = ["Claimed", "Proof", "Probing found", "Probed gap", "Worst gap"]
NOTES = [
    "Proof counts the splits whose fit was proved or refuted. 'Everywhere' holds on all inputs, "
    "and 'proved' within the bounds.",
    "Gaps are the worst over the splits, in units of the score before the link. The last is exact "
    "unless marked 'or more', where the search ran out of time or the model has no exact search.",
]


def side_by_side(found: Violations, splits: int) -> list[Cell]:
    probed = Cell("none") if found.checked else Cell("not checked", mark="faint")
    return [
        Cell(found.claim),
        _outcome(found.proof, splits),
        Cell("violations", mark="alert") if found.probed else probed,
        Cell(f"{found.proof.probed_gap:.3g}") if found.proof.probed_gap > 0 else Cell(),
        _worst_gap(found.proof),
    ]


def _outcome(proof: Proof, splits: int) -> Cell:
    if proof.refuted:
        return Cell("refuted", f"{proof.refuted} of {splits}", "alert")
    if not proof.proved:
        return Cell("unknown", mark="faint")
    return Cell("everywhere" if proof.everywhere else "proved", f"{proof.proved} of {splits}")


def _worst_gap(proof: Proof) -> Cell:
    if proof.refuted:
        return Cell(f"{proof.worst_gap:.3g}", "" if proof.is_exact else "or more")
    if math.isnan(proof.gap_bound):
        return Cell(text.NO_VALUE)
    return Cell(f"{proof.gap_bound:.3g}", "or less" if proof.gap_bound else "")
