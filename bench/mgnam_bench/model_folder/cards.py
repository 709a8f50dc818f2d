"""A saved model's scorecard and rating table. `fit` makes them, as a folder keeps no rows."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from mgnam.export.card_evidence import Holdout, Sample, make_card
from mgnam.export.card_fitting import DETAILS, CardFitter, Original
from mgnam.export.scorecard import Scorecard
from mgnam_adapters.contract import Model
from mgnam_adapters.methods.scorecard.model import ScorecardModel
from mgnam_adapters.shared.scores import finite_scores
from mgnam_bench.datasets.dataset import Dataset

Refit = tuple[np.ndarray, np.ndarray, Model]  # the rows it saw, those it did not, and the model


def cards_of(model: Model, dataset: Dataset, refits: Iterable[Refit]) -> dict[str, Scorecard]:
    """By the manifest's name for each. Their cost is that of the refits' own cards."""
    loss, count, banding = dataset.objective, len(dataset.y), dataset.banding
    rows = Sample(
        dataset.X.reset_index(drop=True),
        dataset.rates,
        np.ones(count) if dataset.rate_weights is None else dataset.rate_weights,
        np.zeros(count) if dataset.offset is None else dataset.offset,
    )
    holdouts = [
        Holdout(_original(own), rows.take(seen), rows.take(unseen)) for seen, unseen, own in refits
    ]
    if isinstance(model, ScorecardModel):  # which has bands of its own
        paired = {
            name for group in dataset.constraints.groups if group.pairs for name in group.features
        }
        own = {c.feature: list(c.bands.edges) for c in model.card.characteristics}
        edges = {name: own[name] for name in own.keys() - paired} | banding.edges
        banding = banding.model_copy(update={"edges": edges})
    cards = {}
    for kind in ("scorecard", "rating") if loss.link == "log" else ("scorecard",):
        linked = list(model.terms(rows.X[:1]) or ())
        fitter = CardFitter(
            dataset.constraints, dataset.special_values, banding, DETAILS[kind], linked
        )
        cards[kind] = make_card(fitter, loss, _original(model), rows, holdouts)
    return cards


def _original(model: Model) -> Original:
    return Original(partial(finite_scores, model), model.terms)
