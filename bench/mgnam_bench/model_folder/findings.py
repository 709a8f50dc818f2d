"""What `fit` and `audit` found, as lines for a terminal."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from mgnam.verify.certificate import Certificate, Finding
from mgnam.verify.counterexample import Counterexample
from mgnam_bench.model_folder.folder import MANIFEST_FILE
from mgnam_bench.model_folder.manifest import Manifest
from mgnam_bench.report.text import aligned, counted, percent, printable

SHOWN_COUNTEREXAMPLES = 5
_HEADER = ("kind", "constraint", "probe", "checks", "violations", "worst gap")
_PROOF_HEADER = ("kind", "constraint", "proof", "worst gap")
_TEXT_COLUMNS = 3


def fit_lines(manifest: Manifest, folder: Path) -> Iterator[str]:
    """What was fitted, what its audit and proof found, and how to use it."""
    rows = counted(manifest.rows, "row")
    yield printable(f"Fitted {manifest.method} on {rows} of {manifest.dataset}.")
    if manifest.tuned:
        chosen = (f"{name} = {value}" for name, value in sorted(manifest.tuned.items()))
        yield printable(f"Tuning chose {', '.join(chosen)}.")
    yield ""
    table = pd.DataFrame([line.model_dump() for line in manifest.audit])
    examples = [Counterexample(**example.model_dump()) for example in manifest.counterexamples]
    yield from audit_lines(table, examples, manifest.rows_affected)
    if manifest.certificate:
        yield f"Certificate: {manifest.certificate['status']}. {MANIFEST_FILE} states its domain."
    yield printable(f"Saved. Next: mgnam predict {shlex.quote(str(folder))} FILE")


def audit_lines(
    table: pd.DataFrame, counterexamples: Sequence[Counterexample], rows_affected: dict[Any, float]
) -> Iterator[str]:
    """The counts for each constraint, the worst counterexamples, and a verdict."""
    if table.empty:
        yield "Monotonicity was not checked: there are no constraints."
        return
    yield from aligned([_HEADER, *map(_row, table.itertuples())], _TEXT_COLUMNS)
    yield from _example_lines(counterexamples)
    checks, violations = table["checks"].sum(), table["violations"].sum()
    if not checks:
        yield "Monotonicity was not checked: no step fits inside the constraints' bounds."
    elif not violations:
        yield f"No violation found in {counted(checks, 'check')}. A search is not a proof."
    else:
        yield f"{counted(violations, 'violation')} in {counted(checks, 'check')}."
        if shares := [f"{kind} {percent(share)}" for kind, share in rows_affected.items()]:
            yield f"Rows affected: {', '.join(shares)}."


def proof_lines(certificate: Certificate, shown: Sequence[Counterexample]) -> Iterator[str]:
    """Each constraint's verdict, the counterexamples not `shown` already, and the domain."""
    yield ""
    if any(found.status != "unknown" or found.gap_bound for found in certificate.findings):
        yield from aligned([_PROOF_HEADER, *map(_proof_row, certificate.findings)], _TEXT_COLUMNS)
        yield from _example_lines([e for e in certificate.counterexamples if e not in shown])
    if certificate.status == "proved":
        yield printable(str(certificate).splitlines()[0])
    else:
        yield "Refuted." if certificate.status == "refuted" else "Neither proved nor refuted."
    yield from map(printable, certificate.notes)


def _example_lines(counterexamples: Sequence[Counterexample]) -> Iterator[str]:
    for example in counterexamples[:SHOWN_COUNTEREXAMPLES]:
        yield ""
        yield printable(f"{example.kind.capitalize()}: {example}")
        if context := _context(example):
            yield printable(f"  Both have {context}.")
    yield ""


def _proof_row(found: Finding) -> tuple[str, ...]:
    ends = (found.worst_gap, found.gap_bound)
    least, most = (None if gap is None else f"{gap:.3g}" for gap in ends)
    if least is None:
        gap = f"at most {most}" if most else "-"
    else:
        gap = least if least == most else f"{least} to {most}" if most else f"{least} or more"
    names = found.feature if found.over is None else f"{found.feature} over {found.over}"
    return found.kind, printable(names), found.status, gap


def _row(line: Any) -> tuple[str, ...]:
    constraint = line.feature if pd.isna(line.over) else f"{line.feature} over {line.over}"
    outcome = (f"{line.violations:,}", f"{line.worst_gap:.3g}") if line.checks else ("-", "-")
    checks = f"{line.checks:,}" if line.checks else "not checked"
    return line.kind, printable(constraint), line.probe, checks, *outcome


def _context(example: Counterexample) -> str:
    """The other features in full, so that the two cases can be scored again."""
    others = {n: v for n, v in example.lower.items() if n not in (example.feature, example.over)}
    return ", ".join(
        f"{name} missing" if pd.isna(value) else f"{name} = {repr(value).removesuffix('.0')}"
        for name, value in others.items()
    )
