"""A model's document: one page for its validator, with no script and nothing to fetch."""

import warnings
from collections.abc import Iterator
from pathlib import Path

from mgnam.constraints import KINDS, Constraints
from mgnam.errors import InputError
from mgnam.export.bands import plain_number
from mgnam.files import write_atomically
from mgnam.verify.counterexample import Counterexample
from mgnam_bench.files.cells import quoted
from mgnam_bench.model_folder import plots
from mgnam_bench.model_folder.folder import load_model, require_writable
from mgnam_bench.model_folder.manifest import Baseline, Manifest
from mgnam_bench.model_folder.measures import metric_name
from mgnam_bench.report.figures.sheet import house_style
from mgnam_bench.report.page import templates
from mgnam_bench.report.text import NO_VALUE, counted, listed, number, percent

Rows = Iterator[tuple[str, ...]]

SHOWN_COUNTEREXAMPLES = 5
_PROMISES = {
    "none": "are not enforced by this method",
    "approximate": "are aimed at by this method, which can fail",
    "proved": "are enforced inside the bounds",
    "everywhere": "hold by construction, on all inputs",
}


def write_document(folder: Path, out: Path, *, trust: bool = False) -> None:
    require_writable(out, folder)
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError("The document is one HTML page. End --out in .html.")
    saved = load_model(folder, trust=trust)
    manifest, baseline = saved.manifest, saved.manifest.baseline
    with house_style(), warnings.catch_warnings(action="ignore"):  # about the plots' made-up rows
        terms = list(plots.term_plots(saved)) if baseline else []
        calibration = baseline and baseline.training and plots.calibration_plot(baseline)
    examples = manifest.counterexamples[:SHOWN_COUNTEREXAMPLES]
    page = (
        templates()
        .get_template("model.html")
        .render(
            model=manifest,
            baseline=baseline,
            metric=metric_name(manifest.objective),
            features=list(_features(manifest)),
            constraints=list(_constraints(manifest)),
            promises=list(_promises(manifest)),
            checks=sum(line.checks for line in manifest.audit),
            violations=sum(line.violations for line in manifest.audit),
            counterexamples=[str(Counterexample(**found.model_dump())) for found in examples],
            terms=terms,
            calibration=calibration,
            accuracy=list(_accuracy(baseline)) if baseline else [],
            fairness=list(_fairness(baseline)) if baseline else [],
            limits=list(_limits(manifest)),
        )
    )
    write_atomically(out, page)


def _features(manifest: Manifest) -> Rows:
    for feature in manifest.table.features:
        name, typical = feature.name, manifest.typical[feature.name]
        spread = manifest.baseline and manifest.baseline.features[name]
        values = NO_VALUE
        if feature.levels is not None:
            values = f"{counted(len(feature.levels), 'level')}: {quoted(feature.levels, most=4)}"
        elif spread and spread.quantiles:
            values = f"{_plain(spread.quantiles[0])} to {_plain(spread.quantiles[-1])}"
        codes = (
            f"{kind}: {', '.join(map(str, own))}"
            for kind, own in (
                ("special", [plain_number(code) for code in feature.special_values]),
                ("missing", feature.missing_values),
            )
            if own
        )
        yield (
            f"{feature.label} ({name})" if feature.label else name,
            values,
            "; ".join(codes),
            _plain(typical) if isinstance(typical, float) else typical or NO_VALUE,
            percent(spread.counts[-1] / manifest.rows) if spread else NO_VALUE,
        )


def _constraints(manifest: Manifest) -> Rows:
    """Each that was declared, audited or proved, with what became of it."""
    stated = Constraints(**manifest.constraints)
    certificate = manifest.certificate or {}
    findings = certificate.get("findings", [])
    proofs = {(f["kind"], f["feature"], f["over"]): f["status"] for f in findings}
    audited = [(line.kind, line.feature, line.over) for line in manifest.audit]
    for key in dict.fromkeys([*audited, *proofs]):
        kind, feature, over = key
        lines = [line for line, own in zip(manifest.audit, audited, strict=True) if own == key]
        checks, reason = sum(line.checks for line in lines), ""
        if over is None:
            low, high = stated.bounds[feature]
            way = "falls" if stated.signs[feature] > 0 else "rises"
            rule = f"The score never {way} as {feature} rises, from {_plain(low)} to {_plain(high)}"
            reason = manifest.rationale.get(feature, "")
        else:
            where = "where the two are equal" if kind == "weak" else "wherever they stand"
            rule = f"A step in {feature} counts at least as much as one in {over}, {where}"
        found = f"{sum(line.violations for line in lines):,}" if checks else "not checked"
        # A proof of the whole order lists only the constraints from which the rest follow.
        proof = proofs.get(key, "implied" if certificate.get("status") == "proved" else NO_VALUE)
        yield kind, f"{rule}. {reason}".strip(), proof, f"{checks:,}", found


def _promises(manifest: Manifest) -> Iterator[str]:
    kinds = [kind for kind in KINDS if any(line.kind == kind for line in manifest.audit)]
    for guarantee, words in _PROMISES.items():
        if own := [kind for kind in kinds if manifest.guarantees[kind] == guarantee]:
            yield f"{listed(own).capitalize()} constraints {words}."


def _accuracy(baseline: Baseline) -> Rows:
    for name, found in (("Held-out rows", baseline.held_out), ("Training rows", baseline.training)):
        if found is not None:
            value = f"{number(found.value)} ± {number(1.96 * found.error)}"
            yield name, f"{found.rows:,}", value, f"{found.predicted:.4g}", f"{found.observed:.4g}"


def _fairness(baseline: Baseline) -> Rows:
    for found in baseline.disparities:
        air = f"{number(found.air)} ({number(found.air_low)} to {number(found.air_high)})"
        decided = (
            (air, found.verdict, number(found.four_fifths_ratio))
            if baseline.threshold is not None
            else ()
        )
        group = f"{found.column}: {found.group}"
        yield group, found.reference, f"{found.group_rows:,}", number(found.smd), *decided


def _limits(manifest: Manifest) -> Iterator[str]:
    if manifest.domain:
        yield "Constraints are enforced only inside their bounds. Rows beyond are still scored."
    if manifest.audit:
        yield "Constraints compare ordinary values: a missing value or special code has no order."
    if complete := [name for name in manifest.typical if name not in manifest.had_missing]:
        yield (
            f"Training saw no missing value in {quoted(complete)}. One is still scored, by a rule "
            "that no outcome has tested."
        )
    if any(feature.levels is not None for feature in manifest.table.features):
        yield "The same holds for a level that training never saw."
    yield "A term shows how the model uses a feature. It does not show a cause."
    yield from manifest.notes


def _plain(value: float) -> str:
    return f"{value:z,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:z,.6g}"
