"""What `fit` keeps of the training rows, since a model folder does not keep the rows."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from mgnam.errors import InputError
from mgnam.folds import Fold
from mgnam.monitor.baseline import summarize
from mgnam.monitor.rows import ScoredRows
from mgnam.monitor.validation import validate
from mgnam_adapters.contract import Model, Training
from mgnam_adapters.shared.folds import validation_folds
from mgnam_adapters.shared.scores import finite_scores
from mgnam_bench.datasets.dataset import Dataset
from mgnam_bench.model_folder.cards import cards_of
from mgnam_bench.model_folder.manifest import Manifest
from mgnam_bench.model_folder.reasons import with_approvable_typical
from mgnam_bench.model_folder.terms import rows_for_terms, terms_of

MOST_REFITS = 2  # a large table needs one


@dataclass(frozen=True)
class Refit:
    """The same method, fitted on the rows `seen`. Rows are given by position."""

    seen: np.ndarray
    unseen: np.ndarray
    model: Model
    scores: np.ndarray  # of the unseen rows, with any offset


def refit(fit: Callable[[Training], Model], dataset: Dataset, training: Training) -> list[Refit]:
    """Accuracy on training rows flatters a model, so any later rows would seem to be a fall."""
    refits = []
    with warnings.catch_warnings(action="ignore"):  # they would be about models that are not kept
        for seen, unseen in _folds(dataset, training):
            held_out = training.take(unseen)
            try:
                model = fit(training.take(seen))
                scores = finite_scores(model, held_out.X, held_out.offset)
            except InputError:
                return []
            refits.append(Refit(seen, unseen, model, scores))
    return refits


def with_figures(
    manifest: Manifest, model: Model, dataset: Dataset, refits: list[Refit], *, is_additive: bool
) -> Manifest:
    """The manifest with its baseline and validation, and an additive model's scorecard."""
    ones = np.ones(len(dataset.y))
    rows = ScoredRows(
        X=dataset.X,
        scores=finite_scores(model, dataset.X, dataset.offset),
        weights=ones if dataset.weights is None else dataset.weights,
        y=dataset.rates,
        exposure=ones if dataset.exposure is None else dataset.exposure,
        groups=dataset.groups,
    )
    held_out = None
    if refits:
        unseen = rows.take(np.concatenate([own.unseen for own in refits]))
        held_out = replace(unseen, scores=np.concatenate([own.scores for own in refits]))
    baseline = summarize(
        manifest.objective,
        rows,
        held_out,
        split=dataset.split_kind,
        rule=dataset.decision_rule,
        references=dataset.references,
        domain=manifest.domain,
        codes=manifest.codes,
        grades=manifest.grades,
        shift=manifest.portfolio_shift,
    )
    drawn = rows.X.take(rows_for_terms(rows, model))
    validation = validate(
        manifest.objective,
        held_out if held_out and baseline.held_out else rows,
        terms_of(manifest, model, drawn),
        [terms_of(manifest, own.model, drawn) for own in refits],
        cutoff=baseline.threshold,
        grades=manifest.grades,
        shift=manifest.portfolio_shift,
        codes=manifest.codes,
    )
    figures: dict[str, object] = {"baseline": baseline, "validation": validation}
    if is_additive:
        figures |= cards_of(model, dataset, [(own.seen, own.unseen, own.model) for own in refits])
    figures |= _sources_of_disparity(model, dataset, rows.scores) if dataset.references else {}
    return with_approvable_typical(manifest.model_copy(update=figures), model, dataset)


def _sources_of_disparity(model: Model, dataset: Dataset, scores: np.ndarray) -> dict[str, object]:
    shares = dataset.gap_shares(model, np.arange(len(scores)), scores)
    return {
        "gap_shares": [(row.group, row.term, row.gap) for row in shares.itertuples()],
        "predictability": dataset.strongest_proxies,
    }


def _folds(dataset: Dataset, training: Training) -> list[Fold]:
    """Of the study's own kind: its test file, the latest times, whole groups, or any rows."""
    if dataset.split_kind == "fixed" and (in_test := dataset.split_values) is not None:
        return [(np.flatnonzero(in_test == 0), np.flatnonzero(in_test == 1))]
    return validation_folds(training)[:MOST_REFITS]
