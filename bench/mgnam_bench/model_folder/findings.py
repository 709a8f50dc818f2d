"""What `fit` and `audit` found, as lines for a terminal."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mgnam.model.losses import logistic
from mgnam.monitor.accuracy import metric_name
from mgnam.monitor.baseline import Baseline
from mgnam.phrases import counted
from mgnam.verify.certificate import Certificate, Finding
from mgnam.verify.counterexample import Counterexample
from mgnam_bench.model_folder.manifest import Manifest
from mgnam_bench.report.layout import Table
from mgnam_bench.report.text import number, percent

SHOWN_COUNTEREXAMPLES = 5
_HEADER = ("kind", "constraint", "probe", "checks", "violations", "worst gap")
_PROOF_HEADER = ("kind", "constraint", "proof", "worst gap")
_UNJUDGED = ("too few to judge", "undefined")


def fit_lines(manifest: Manifest, folder: Path) -> Iterator[str]:
    """What was fitted, what its audit and proof found, and how to use it."""
    rows = counted(manifest.rows, "row")
    yield f"Fitted {manifest.method} on {rows} of {manifest.dataset}."
    if manifest.tuned:
        chosen = (f"{name} = {value}" for name, value in sorted(manifest.tuned.items()))
        yield f"Tuning chose {', '.join(chosen)}."
    if accuracy := accuracy_sentence(manifest):
        yield f"Accuracy: {accuracy}"
    if proof := manifest.proof:
        yield f"Certificate: {proof.status}. The manifest states its domain."
    table = pd.DataFrame([line.model_dump() for line in manifest.audit])
    examples = [Counterexample(**example.model_dump()) for example in manifest.counterexamples]
    yield from audit_lines(table, examples, manifest.rows_affected, every_line=False)
    if fairness := fairness_sentence(manifest, manifest.stated_favorable):
        yield f"Fairness: {fairness}"
    yield f"Saved. Next: mgnam predict {shlex.quote(str(folder))} FILE"


def accuracy_sentence(manifest: Manifest) -> str:
    baseline = manifest.baseline
    if baseline is None or (found := baseline.held_out or baseline.training) is None:
        return ""
    value = f"{number(found.value)} ± {number(1.96 * found.error)}"
    rows = counted(found.rows, "held-out row" if baseline.held_out else "training row")
    return f"{metric_name(manifest.objective)} {value}, on {rows}."


def fairness_sentence(manifest: Manifest, favorable: int | None) -> str:
    baseline, gaps = manifest.baseline, manifest.disparities(favorable)
    if baseline is None or baseline.threshold is None or not gaps:
        return ""
    if favorable is None:
        return (
            "AIR waits until it is stated which outcome a person wants: set `fairness.favorable`, "
            "or give --favorable to `document` and `monitor`."
        )
    if not any(found.verdict for found in gaps):
        return "AIR was stored for the other direction. Fit the model again to have it."
    flagged = sum(found.verdict == "flagged" for found in gaps)
    said = f"{flagged} of {counted(len(gaps), 'group')} flagged, on training rows."
    if judged := [found for found in gaps if found.verdict not in _UNJUDGED]:
        lowest = min(judged, key=lambda found: found.air)
        said += f" The lowest AIR is {number(lowest.air)}, for {lowest.column}: {lowest.group}."
    return f"{said} {cutoff_sentence(baseline, favorable)}"


def cutoff_sentence(baseline: Baseline, favorable: int | None) -> str:
    side = "at least" if favorable else "under"
    flagged, about = baseline.flagged, ""
    if flagged is None and baseline.threshold:  # an older folder has the score's percentiles
        scores = np.array(baseline.score.quantiles)
        flagged, about = float(np.mean(logistic(scores) >= baseline.threshold)), "about "
    approved = flagged if favorable else 1 - (flagged or 0)
    stated = "" if baseline.has_stated_cutoff else " The study did not choose it."
    return (
        f"The cutoff approves predictions {side} {baseline.threshold:.4g}, which is an approval "
        f"rate of {about}{approved:.1%}.{stated}"
    )


def audit_lines(
    table: pd.DataFrame,
    counterexamples: Sequence[Counterexample],
    rows_affected: dict[Any, float],
    *,
    every_line: bool = True,
) -> Iterator[str]:
    """The counts for each constraint or only the broken ones, counterexamples, and a verdict."""
    if table.empty:
        yield "Monotonicity was not checked: there are no constraints."
        return
    if len(shown := table if every_line else table[table["violations"] > 0]):
        yield from Table.of("", _HEADER, "lll", map(_row, shown.itertuples())).plain_lines()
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
        rows = map(_proof_row, certificate.findings)
        yield from Table.of("", _PROOF_HEADER, "lll", rows).plain_lines()
        yield from _example_lines([e for e in certificate.counterexamples if e not in shown])
    if certificate.status == "proved":
        yield str(certificate).splitlines()[0]
    else:
        yield "Refuted." if certificate.status == "refuted" else "Neither proved nor refuted."
    yield from certificate.notes


def _example_lines(counterexamples: Sequence[Counterexample]) -> Iterator[str]:
    for example in counterexamples[:SHOWN_COUNTEREXAMPLES]:
        yield ""
        yield f"{example.kind.capitalize()}: {example}"
        if context := _context(example):
            yield f"  Both have {context}."
    yield ""


def _proof_row(found: Finding) -> tuple[str, ...]:
    ends = (found.worst_gap, found.gap_bound)
    least, most = (None if gap is None else f"{gap:.3g}" for gap in ends)
    if least is None:
        gap = f"at most {most}" if most else "-"
    elif most is None:
        gap = f"{least} or more"
    else:
        gap = least if least == most else f"{least} to {most}"
    names = found.feature if found.over is None else f"{found.feature} over {found.over}"
    return found.kind, names, found.status, gap


def _row(line: Any) -> tuple[str, ...]:
    constraint = line.feature if pd.isna(line.over) else f"{line.feature} over {line.over}"
    outcome = (f"{line.violations:,}", f"{line.worst_gap:.3g}") if line.checks else ("-", "-")
    checks = f"{line.checks:,}" if line.checks else "not checked"
    return line.kind, constraint, line.probe, checks, *outcome


def _context(example: Counterexample) -> str:
    """The other features in full, so that the two cases can be scored again."""
    others = {n: v for n, v in example.lower.items() if n not in (example.feature, example.over)}
    return ", ".join(
        f"{name} missing" if pd.isna(value) else f"{name} = {repr(value).removesuffix('.0')}"
        for name, value in others.items()
    )
