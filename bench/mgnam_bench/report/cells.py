"""What stands in one cell of a table."""

import math
from typing import Literal

from mgnam_adapters.claims import Enforcement
from mgnam_bench.report import text
from mgnam_bench.report.layout import Cell, Mark
from mgnam_bench.report.section import Section
from mgnam_bench.report.text import number
from mgnam_bench.statistics.intervals import Estimate
from mgnam_bench.statistics.standings import Disparity, Standing, Violations

_MARKS: dict[str, Mark] = {"best": "best", "cannot tell": "tie"}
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


def method(standing: Standing) -> Cell:
    done = "" if standing.complete else f"({standing.splits}/{standing.planned})"
    return Cell(standing.method, done, "" if standing.splits else "faint")


def name(standing: Standing) -> str:
    """The method as running text, which also says when some of its repeats are missing."""
    cell = method(standing)
    return f"{cell.text} {cell.detail}" if cell.detail else cell.text


def decimals_of(section: Section, metric: str) -> int:
    """Errors in the target's units get four digits."""
    if metric not in ("rmse", "mae", "deviance"):
        return 4 if metric == "d2" else 3  # of claim counts, a good model explains only 0.03
    return text.decimals_for(min(s.estimates[metric].mean for s in section.scored), 4)


def mean(section: Section, standing: Standing, metric: str) -> Cell:
    estimate, decimals = standing.estimates[metric], decimals_of(section, metric)
    margin = "" if math.isnan(estimate.margin) else f"±{number(estimate.margin, decimals)}"
    mark = _MARKS.get(standing.comparisons[metric].rank, "") if len(section.scored) > 1 else ""
    return Cell(number(estimate.mean, decimals), margin, mark)


def with_interval(estimate: Estimate, decimals: int, sign: str = "") -> Cell:
    ends = ", ".join(number(end, decimals, sign) for end in (estimate.low, estimate.high))
    interval = "" if math.isnan(estimate.low) else f"[{ends}]"
    return Cell(number(estimate.mean, decimals, sign), interval)


def violations(found: Violations, short: bool) -> Cell:
    claim = _SHORT_CLAIMS.get(found.claim, found.claim) if short else found.claim
    sign = "!" if found.breaks_promise else ""
    if found.found and not found.probed:
        return Cell("refuted" + sign, claim, "alert")
    if not found.checked:
        return Cell("not checked", claim, "faint")
    on_rows_only = found.found and not found.count
    share = f"{text.percent(found.rows_affected)} rows" if on_rows_only else "0"
    share = text.percent(found.share) if found.count else share
    return Cell(share + sign, claim, _alert_if(found.found))


def _alert_if(condition: bool) -> Mark:
    return "alert" if condition else ""


def lowest_air(standing: Standing) -> Cell:
    if not (lowest := standing.lowest_air):
        return Cell()
    air = number(lowest.air.mean, 2) + _AIR_SIGNS.get(lowest.verdict, "")
    return Cell(air, mark=_alert_if(lowest.verdict == "flagged"))


def fpr_ratio_at_lowest_air(standing: Standing) -> Cell:
    return Cell(number(lowest.fpr_ratio.mean, 2)) if (lowest := standing.lowest_air) else Cell()


def air_verdict(disparity: Disparity) -> Cell:
    return Cell(disparity.verdict, mark=_alert_if(disparity.verdict == "flagged"))


def four_fifths(disparity: Disparity) -> Cell:
    verdict = disparity.four_fifths_verdict
    ratio = number(disparity.four_fifths_ratio.mean, 2) + _AIR_SIGNS.get(verdict, "")
    return Cell(ratio, mark=_alert_if(verdict == "flagged"))


def seconds(standing: Standing, stage: Literal["fit", "predict"]) -> Cell:
    return Cell(text.seconds(standing.seconds(stage)))
