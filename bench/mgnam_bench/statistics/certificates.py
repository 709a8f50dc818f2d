"""`certificates.csv`: what became of each constraint of each fit, and what that adds up to."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from mgnam.constraints import KINDS, Constraints, Kind
from mgnam_bench.statistics.scores_file import damaged, read_table
from mgnam_bench.store.records import TrialRecord

CERTIFICATES_FILE = "certificates.csv"
CERTIFICATE_COLUMNS = {
    "dataset": "str",
    "method": "str",
    "repeat": "int64",
    "kind": "str",
    "feature": "str",
    "over": "str",
    "status": "str",
    "worst_gap": "float64",  # the largest found; 0 where proved
    "gap_bound": "float64",  # none is larger, so where the two are equal the worst is exact
    "probed_gap": "float64",  # the largest that the audit's probes saw
    "everywhere": "bool",  # whether the fit's proof holds beyond the bounds too
}

Key = tuple[Kind, str, str | None]  # kind, feature, over


@dataclass(frozen=True)
class Proof:
    """One kind of constraint over a method's splits."""

    splits: int = 0  # that have a certificate
    proved: int = 0
    refuted: int = 0
    everywhere: bool = False
    worst_gap: float = math.nan
    gap_bound: float = math.nan
    probed_gap: float = math.nan

    @property
    def is_exact(self) -> bool:
        return self.gap_bound <= self.worst_gap


def certificate_rows(records: Iterable[TrialRecord]) -> pd.DataFrame:
    rows = [row for record in records for row in _rows(record)]
    return pd.DataFrame(rows, columns=list(CERTIFICATE_COLUMNS)).astype(CERTIFICATE_COLUMNS)


def read_certificates(file: Path) -> pd.DataFrame:
    if not file.read_bytes().endswith(b"\n"):
        raise damaged(file, "was cut short")
    return read_table(file, CERTIFICATE_COLUMNS)


def statuses(rows: Iterable[Any], constraints: Constraints) -> dict[Key, str]:
    """Of one fit. A declared constraint that has no row is unknown."""
    found = {(r.kind, r.feature, None if pd.isna(r.over) else r.over): r.status for r in rows}
    for name in constraints.signs:
        found.setdefault(("individual", name, None), "unknown")
    for pair in constraints.strong:
        found.setdefault(("strong", *pair), "unknown")
    for pair in constraints.weak + constraints.strong:
        implied = found.get(("strong", *pair)) == "proved"
        found.setdefault(("weak", *pair), "proved" if implied else "unknown")
    return found


def proof_of(fits: Iterable[list[Any]], constraints: Constraints, kind: Kind) -> Proof:
    """`fits` holds the rows of each split."""
    outcomes, rows = [], []
    for fit in fits:
        outcomes.append(
            {status for key, status in statuses(fit, constraints).items() if key[0] == kind}
        )
        rows += [
            row
            for row in fit
            if row.kind == kind
            or (kind == "weak" and row.kind == "strong" and outcomes[-1] == {"proved"})
        ]
    bounds = [0.0 if row.status == "proved" else row.gap_bound for row in rows]
    return Proof(
        splits=sum(map(bool, outcomes)),
        proved=outcomes.count({"proved"}),
        refuted=sum("refuted" in outcome for outcome in outcomes),
        everywhere=bool(rows) and all(row.everywhere for row in rows),
        worst_gap=max((row.worst_gap for row in rows if row.worst_gap >= 0), default=math.nan),
        gap_bound=math.nan if any(map(math.isnan, bounds)) else max(bounds, default=math.nan),
        probed_gap=max(
            (r.probed_gap for r in rows if r.kind == kind and r.probed_gap >= 0), default=math.nan
        ),
    )


def _rows(record: TrialRecord) -> Iterator[tuple[Any, ...]]:
    if record.status != "ok" or not record.certificate or record.certificate_is_claimed:
        return
    probed: dict[Key, float] = {}
    for line in (line for line in record.audit if line.worst_gap is not None):
        key: Key = (line.kind, line.feature, line.over)
        probed[key] = max(probed.get(key, 0.0), line.worst_gap or 0.0)
    shown = {(e.kind, e.feature, e.over): e.gap for e in record.certificate.counterexamples}
    trial = (record.dataset, record.method, record.repeat)
    for finding in record.certificate.findings:
        if finding.kind not in KINDS:
            continue
        own: Any = (finding.kind, finding.feature, finding.over)
        worst = max(shown[own], probed.get(own, 0.0)) if own in shown else None
        gaps = (0.0, 0.0) if finding.status == "proved" else (worst, finding.gap_bound)
        yield (*trial, *own, finding.status, *gaps, probed.get(own), record.certificate.everywhere)
