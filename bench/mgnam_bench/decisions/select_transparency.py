"""Which of several methods is the easier to read, by what was measured on their fits."""

import math
from typing import get_args

from mgnam_adapters.claims import Transparency
from mgnam_bench.decisions.candidate import Candidate

# Less is better. Each is measured on one fit, so a gap counts only beyond this and `RELATIVE_GAP`.
LEAST_GAPS = {"turns": 1.0, "interaction_share": 0.02, "instability": 0.02}
RELATIVE_GAP = 0.2  # of the larger value
_LABELS: tuple[Transparency, ...] = get_args(Transparency)  # most transparent first


def measures(candidate: Candidate) -> dict[str, float]:
    means = {name: candidate.standing.estimates[name].mean for name in LEAST_GAPS}
    return {name: mean for name, mean in means.items() if not math.isnan(mean)}


def description(candidate: Candidate) -> str:
    found = ", ".join(f"{name} {value:.3g}" for name, value in measures(candidate).items())
    return f"has {found}" if found else f"is {candidate.transparency}"


def why_less_transparent(candidate: Candidate, other: Candidate) -> str | None:
    """None unless it is clearly worse by some measure, and clearly better by none.

    Results from before the measures have only the labels that methods give themselves.
    """
    own, theirs = measures(candidate), measures(other)
    if not own and theirs:
        return "its transparency could not be measured"
    if not own and _LABELS.index(candidate.transparency) > _LABELS.index(other.transparency):
        return f"{candidate.transparency} against {other.transparency}"
    shared = [name for name in own if name in theirs]
    if any(_is_clearly_more(name, theirs[name], own[name]) for name in shared):
        return None
    worse = (name for name in shared if _is_clearly_more(name, own[name], theirs[name]))
    return ", ".join(f"{name} {own[name]:.3g} against {theirs[name]:.3g}" for name in worse) or None


def _is_clearly_more(name: str, value: float, than: float) -> bool:
    return value - than > max(LEAST_GAPS[name], RELATIVE_GAP * value)
