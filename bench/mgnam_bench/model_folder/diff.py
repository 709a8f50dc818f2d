"""Setting a saved model against an older one, or against a score that a table already holds."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import Field

from mgnam.errors import InputError
from mgnam.fairness.decisions import Cutoffs, Favorable, require_favorable, settle_favorable
from mgnam.monitor.difference import Difference, compare_models, direction, in_order_of
from mgnam.monitor.rows import ScoredRows
from mgnam.phrases import counted
from mgnam.schema.columns import ColumnSchema
from mgnam.schema.text import fold
from mgnam_bench.model_folder.batch import Batch, Timing, read_batch
from mgnam_bench.model_folder.manifest import Manifest
from mgnam_bench.model_folder.running import warn
from mgnam_bench.model_folder.terms import rows_for_terms, terms_of
from mgnam_bench.spinner import working
from mgnam_bench.study.sections import Section
from mgnam_bench.study.spec import FileFormat

if TYPE_CHECKING:
    from mgnam_bench.model_folder.saved import SavedModel


class DiffSettings(Section):
    favorable: Favorable | None = None
    threshold: float | None = None
    approval_rate: Annotated[float, Field(gt=0, lt=1)] | None = None
    old_threshold: float | None = None  # in the old model's own unit


def diff(
    old: SavedModel | str,
    new: SavedModel,
    source: Any,
    settings: DiffSettings,
    file_format: FileFormat | None = None,
) -> Difference:
    """`old` is a model or a column's name, and `source` a file or a frame."""
    stated = new.manifest.stated_favorable
    if not isinstance(old, str):
        _require_same_outcome(old.manifest, new.manifest)
        stated = settle_favorable(stated, old.manifest.stated_favorable)
    favorable = settle_favorable(stated, settings.favorable)
    if settings.approval_rate is not None:
        require_favorable(favorable, None, "--approval-rate needs")
        if (settings.threshold, settings.old_threshold) != (None, None):
            raise InputError("Keep --approval-rate or a threshold: each sets the cutoffs.")
    if settings.threshold is not None:
        new.manifest.objective.link.require_mean(settings.threshold, "--threshold")
    also = [ColumnSchema(name=old)] if isinstance(old, str) else []
    batch = _read(new, source, file_format, also)
    if isinstance(old, str):
        found = _against_column(also[0], new.manifest, batch, settings, favorable)
    else:
        found = _against_model(
            old, new, _read(old, source, file_format), batch, settings, favorable
        )
    if batch.rows.is_known.any():
        return found
    note = f"Outcomes are not compared, as {batch.why_no_outcomes}."
    return replace(found, notes=(*found.notes, note))


def accepting(saved: SavedModel, changes: Iterable[str]) -> SavedModel:
    """A changed column may be a feature of only one of the models."""
    features = set(map(fold, saved.manifest.typical))
    return saved.accept_changes(*(name for name in changes if fold(name) in features))


def _require_same_outcome(old: Manifest, new: Manifest) -> None:
    is_same_target = fold(old.target) == fold(new.target)
    is_turned = is_same_target and fold(old.positive or "") != fold(new.positive or "")
    has_exposure = [manifest.table.exposure is not None for manifest in (old, new)]
    if old.task != new.task or is_turned or has_exposure[0] != has_exposure[1]:
        raise InputError(
            f"The old model predicts {old.predicts}, and the new one {new.predicts}. To compare "
            "them, fit both to the same outcome."
        )


def _read(
    saved: SavedModel,
    source: Any,
    file_format: FileFormat | None,
    also: Sequence[ColumnSchema] = (),
) -> Batch:
    batch = read_batch(saved, source, file_format, Timing(period="all"), also)
    batch.cautions.refuse_changes(saved.accepted)
    for note in batch.notes:
        warn(note)
    return batch


def _against_model(
    old: SavedModel,
    new: SavedModel,
    old_batch: Batch,
    batch: Batch,
    settings: DiffSettings,
    favorable: Favorable | None,
) -> Difference:
    loss, before = new.manifest.objective, old_batch.rows
    others = before.groups.drop(columns=batch.rows.groups.columns, errors="ignore")
    rows = replace(batch.rows, groups=batch.rows.groups.join(others))
    old_predictions, notes = old.link(before.scores), []
    if (old_cutoff := settings.old_threshold) is None:
        old_cutoff = _cutoff(old.manifest, old_predictions, rows, settings, favorable)
    cutoff = _cutoff(new.manifest, new.link(rows.scores), rows, settings, favorable)
    both = None if old_cutoff is None or cutoff is None else (old_cutoff, cutoff)
    if loss.classifies and both is None:
        raise InputError("One of the models has no cutoff on record. Give --threshold.")
    terms = None
    if old.manifest.objective.link == loss.link:
        with working("Comparing terms"):
            drawn = rows_for_terms(rows, old.model, new.model)
            old_terms = terms_of(old.manifest, old.model, before.X.take(drawn))
            terms = old_terms, terms_of(new.manifest, new.model, rows.X.take(drawn))
        old_scores = before.scores
    else:
        if not (old_predictions > 0).all() and loss.link == "log":
            raise InputError(
                "The old model predicts 0 or less for some rows, which the new one's loss cannot "
                "judge. Give the two the other way round."
            )
        notes.append("The models have different links, so their terms do not compare.")
        old_scores = loss.score(old_predictions)
    if fold(old.manifest.target) != fold(new.manifest.target):
        notes.append(f"Both are judged on {new.manifest.target!r}, the new model's target.")
    found = compare_models(loss, rows, old_scores, cutoffs=both, favorable=favorable, terms=terms)
    return replace(found, notes=tuple(notes))


def _against_column(
    role: ColumnSchema,
    manifest: Manifest,
    batch: Batch,
    settings: DiffSettings,
    favorable: Favorable | None,
) -> Difference:
    if (cells := batch.table.optional(role.name)) is None:
        raise InputError(
            f"{role.name!r} is neither a model folder nor a column of {batch.table.source}."
        )
    values, loss, notes = role.read(cells).to_numpy(), manifest.objective, []
    rows = batch.rows.take(np.flatnonzero(~np.isnan(values)))
    if lacking := len(values) - len(rows.scores):
        notes.append(f"Left out, with no {role.name!r}: {counted(lacking, 'row')}.")
    values, new = values[~np.isnan(values)], loss.mean(rows.scores)
    sign = direction(values, rows.scores, role.name)
    is_prediction = sign > 0 and _could_be_predictions(values, new, manifest)
    old = values if is_prediction else in_order_of(sign * values, new)
    if not is_prediction:
        notes.append(
            f"{role.name!r} {'rises' if sign > 0 else 'falls'} as the prediction rises, on a scale "
            "of its own. It is given the new model's predictions, in its own order."
        )
    cutoffs = None
    if (cutoff := _cutoff(manifest, new, rows, settings, favorable)) is not None:
        share = float(np.average(new >= cutoff, weights=rows.weights))
        if (own := settings.old_threshold) is not None:  # a cutoff starts the higher side
            is_above = values >= own if sign > 0 else values < own
            old_cutoff = own if is_prediction else old[is_above].min(initial=np.inf)
        elif is_prediction and settings.threshold is not None:
            old_cutoff = settings.threshold
        else:
            old_cutoff = Cutoffs.of(old, rows.weights).flagging(share)
            notes.append("Its cutoff passes the same share of rows. --old-threshold sets another.")
        cutoffs = old_cutoff, cutoff
    scores = loss.score(old)
    if cutoffs is not None:  # so that the way through the link moves no row across
        cutoffs = float(loss.mean(loss.score(np.array(cutoffs[0])))), cutoffs[1]
    found = compare_models(loss, rows, scores, cutoffs=cutoffs, favorable=favorable, terms=None)
    return replace(found, notes=tuple(notes))


def _could_be_predictions(values: np.ndarray, new: np.ndarray, manifest: Manifest) -> bool:
    loss = manifest.objective
    if loss.classifies:
        return bool(((values > 0) & (values < 1)).all())
    if loss.link == "log":
        return bool((values > 0).all() and 0.5 < values.mean() / new.mean() < 2)
    return bool(abs(values.mean() - new.mean()) < new.std() and 0.5 < values.std() / new.std() < 2)


def _cutoff(
    manifest: Manifest,
    predictions: np.ndarray,
    rows: ScoredRows,
    settings: DiffSettings,
    favorable: Favorable | None,
) -> float | None:
    """A stated one, one that approves a stated share of these rows, or else the model's own."""
    if settings.threshold is not None:
        return settings.threshold
    if (rate := settings.approval_rate) is not None:
        return Cutoffs.of(predictions, rows.weights).flagging(rate if favorable else 1 - rate)
    return manifest.baseline.threshold if manifest.baseline else None
