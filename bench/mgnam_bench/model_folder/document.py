"""A model's document: one page for its validator, with no script and nothing to fetch."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from mgnam.constraints import KINDS
from mgnam.errors import InputError
from mgnam.fairness.decisions import settle_favorable
from mgnam.files import Output, starts_with
from mgnam.monitor.accuracy import metric_name
from mgnam.phrases import listed
from mgnam.schema.text import quoted
from mgnam.verify.counterexample import Counterexample
from mgnam_bench.model_folder import document_tables as tables
from mgnam_bench.model_folder import plots
from mgnam_bench.model_folder.findings import accuracy_sentence, fairness_sentence
from mgnam_bench.model_folder.manifest import Manifest
from mgnam_bench.report.figures.sheet import house_style
from mgnam_bench.report.page import templates
from mgnam_bench.spinner import working

if TYPE_CHECKING:
    from mgnam_bench.model_folder.saved import SavedModel

SHOWN_COUNTEREXAMPLES = 5
PAGES = (".html", ".htm")
_IS_DOCUMENT = starts_with(rb"\s*<!doctype html>.{0,2000}: model document</title>")
_PROMISES = {
    "none": "are not enforced by this method",
    "approximate": "are aimed at by this method, which can fail",
    "proved": "are enforced inside the bounds",
    "everywhere": "hold by construction, on all inputs",
}


def write_document(saved: SavedModel, out: Path, favorable: int | None, *, force: bool) -> None:
    if out.suffix.lower() not in PAGES:
        raise InputError("The document is one HTML page. End --out in .html.")
    output = Output(out, _IS_DOCUMENT, inputs=saved.files, force=force)
    manifest, baseline = saved.manifest, saved.manifest.baseline
    favorable = settle_favorable(manifest.stated_favorable, favorable)
    # Any warning would be about the plots' made-up rows.
    with working("Drawing"), house_style(), warnings.catch_warnings(action="ignore"):
        terms = list(plots.term_plots(saved)) if baseline else []
        calibration = baseline and baseline.training and plots.calibration_plot(baseline)
    examples = manifest.counterexamples[:SHOWN_COUNTEREXAMPLES]
    template = templates().get_template("model.html")
    page = template.render(
        model=manifest,
        baseline=baseline,
        metric=metric_name(manifest.objective),
        accuracy=accuracy_sentence(manifest),
        fairness=fairness_sentence(manifest, favorable),
        is_flagged=any(found.verdict == "flagged" for found in manifest.disparities(favorable)),
        tables=tables.every_table(manifest, favorable),
        promises=list(_promises(manifest)),
        checks=sum(line.checks for line in manifest.audit),
        violations=sum(line.violations for line in manifest.audit),
        counterexamples=[str(Counterexample(**found.model_dump())) for found in examples],
        terms=terms,
        calibration=calibration,
        limits=list(_limits(manifest)),
    )
    output.write(page)


def _promises(manifest: Manifest) -> Iterator[str]:
    kinds = [kind for kind in KINDS if any(line.kind == kind for line in manifest.audit)]
    for guarantee, words in _PROMISES.items():
        if own := [kind for kind in kinds if manifest.guarantees[kind] == guarantee]:
            yield f"{listed(own).capitalize()} constraints {words}."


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
        yield "A level that training never saw is scored by a rule that no outcome has tested."
    yield "A term shows how the model uses a feature. It does not show a cause."
    yield from manifest.notes
