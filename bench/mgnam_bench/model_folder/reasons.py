"""The reasons of a saved model."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mgnam.explain.reason_rules import ReasonRules
from mgnam.explain.reasons import NONE, rank_causes, reason_frame
from mgnam.explain.scorer import TypicalRow, typical_row
from mgnam.schema.special import without_codes
from mgnam_adapters.contract import Model
from mgnam_adapters.shared.scores import finite_scores
from mgnam_bench.datasets.dataset import Dataset
from mgnam_bench.files.reading import Chunk
from mgnam_bench.model_folder.columns import chunk_scores
from mgnam_bench.model_folder.manifest import Manifest
from mgnam_bench.model_folder.terms import scorer_of

SAMPLE_ROWS = 2000
MOST_UNEXPLAINED = 0.005  # of the declined rows


def reason_columns(
    manifest: Manifest, model: Model, chunk: Chunk, rules: ReasonRules, count: int
) -> pd.DataFrame:
    X, predictions = chunk.X.reset_index(drop=True), None
    if rules.cutoff is not None:
        predictions = manifest.objective.mean(chunk_scores(manifest, model, chunk))
    cells = pd.DataFrame({name: chunk.cells_of(name) for name in X}, copy=False)
    return reason_frame(*scorer_of(model, X, manifest.typical), cells, rules, count, predictions)


def with_approvable_typical(manifest: Manifest, model: Model, dataset: Dataset) -> Manifest:
    """Where a stated cutoff declines even typical applicants, measure from a typical approved one.

    Otherwise a declined applicant who is no worse than the median in anything has no reason.
    """
    cutoff = manifest.require_baseline().threshold
    if cutoff is None or dataset.favorable is None or not dataset.decision_rule.states_cutoff:
        return manifest
    rules = replace(manifest.reason_rules(), cutoff=cutoff)
    rows = np.random.default_rng(0).permutation(len(dataset.X))[:SAMPLE_ROWS]
    X = dataset.X.iloc[rows]
    scores = finite_scores(model, X, dataset.offset_in(rows))
    is_declined = rules.declines(manifest.objective.mean(scores))
    if is_declined.all() or not is_declined.any():
        return manifest

    def unexplained(typical: TypicalRow) -> float:
        ranking = rank_causes(*scorer_of(model, X[is_declined], typical), rules, 1)
        return float(np.mean(ranking.causes == NONE))

    if (share := unexplained(manifest.typical)) <= MOST_UNEXPLAINED:
        return manifest
    approved = typical_row(without_codes(X[~is_declined], dataset.special_values))
    # A feature that no approved row has keeps its value.
    approved = manifest.typical | {n: value for n, value in approved.items() if value is not None}
    is_better = unexplained(approved) < share
    return manifest.model_copy(update={"typical": approved}) if is_better else manifest
