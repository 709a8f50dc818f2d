"""Any method, tuned and blended: a weighted mean of its best candidates, each bagged over folds.

Weights are never negative, so the mean keeps every constraint that its members keep.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mgnam.explain.terms import Terms
from mgnam.importers.forms import Plain
from mgnam.importers.means import mean_of
from mgnam.parameters import check_params, whole
from mgnam_adapters.contract import Adapter, Model, TermModel, Training
from mgnam_adapters.shared.files import read_json, write_json
from mgnam_adapters.shared.folds import validation_folds
from mgnam_adapters.terms import in_origins
from mgnam_adapters.wrappers.around import Around

if TYPE_CHECKING:
    from mgnam_adapters.shared.search import Maker, Values

BUDGET = "blended_candidates"  # the parameter that asks for a blend, of so many candidates
BLEND_FILE = "blend.json"
GREEDY_STEPS = 6  # each adds one candidate, perhaps again, so this bounds the size of a blend


class Blended(Around):
    """The search is that of `tune`, on the same folds. Only what is kept of it differs."""

    def __init__(self, make: Maker, stated: Values, trials: int) -> None:
        check_params("A blend", {BUDGET: trials}, {BUDGET: whole(1)})
        super().__init__(make({}))
        self.make, self.stated, self.trials = make, stated, trials
        self.best_candidate: Values | None = None
        self.params = stated | {BUDGET: trials}
        vars(self).update(search_space={}, takes_fold=False, takes_special_values=True)

    def fit(self, training: Training) -> Model:
        from mgnam_adapters.shared.search import candidates, fit_on_fold, held_out_loss

        if not (judged := validation_folds(training)):
            return self.inner.fit(training)
        tried = list(candidates(self.make, self.stated, training, judged, self.trials))
        loss = held_out_loss(training, judged)
        self.best_candidate = min(tried, key=lambda candidate: loss(candidate.scores)).values
        chosen = greedy_weights([each.scores for each in tried], loss)
        others = validation_folds(training, math.inf)[len(judged) :]
        members = []
        for at, weight in chosen.items():
            adapter = tried[at].adapter
            if training.times is None:
                bag = tried[at].models + [fit_on_fold(adapter, training, fold) for fold in others]
            else:  # no fold in time has learned from the latest rows
                bag = [adapter.fit(training)]
            members += [Member(model, weight / len(bag), tried[at].values) for model in bag]
        models, weights = [m.model for m in members], [m.weight for m in members]
        return self.inner.merge(models, weights, training) or BlendedModel(members)

    def load(self, folder: Path) -> Model:
        return BlendedModel.stored_in(folder, self.make) or self.inner.load(folder)


def best_candidate_of(adapter: Adapter) -> Values | None:
    """What the search of its last fit found best, if it is a blend."""
    while isinstance(adapter, Around) and not isinstance(adapter, Blended):
        adapter = adapter.inner
    return adapter.best_candidate if isinstance(adapter, Blended) else None


def greedy_weights(
    scores: Sequence[np.ndarray], loss: Callable[[np.ndarray], float]
) -> dict[int, float]:
    """Caruana's forward selection with replacement, cut back to its best step. By position."""
    picks: list[int] = []
    losses = []
    for step in range(1, GREEDY_STEPS + 1):
        total = sum(scores[at] for at in picks)
        least, best = min((loss((total + own) / step), at) for at, own in enumerate(scores))
        picks.append(best)
        losses.append(least)
    kept = picks[: losses.index(min(losses)) + 1]
    return {at: count / len(kept) for at, count in sorted(Counter(kept).items())}


@dataclass(frozen=True)
class Member:
    model: Model
    weight: float
    values: dict[str, Any]  # of the parameters that the search chose


@dataclass(frozen=True)
class BlendedModel(TermModel):
    members: list[Member]

    @classmethod
    def stored_in(cls, folder: Path, make: Maker) -> BlendedModel | None:
        if not (folder / BLEND_FILE).exists():
            return None
        listed = enumerate(read_json(folder / BLEND_FILE))
        return cls(
            [Member(make(own["values"]).load(folder / str(at)), **own) for at, own in listed]
        )

    def score(self, X: pd.DataFrame) -> np.ndarray:
        first, *rest = (member.weight * member.model.score(X) for member in self.members)
        return sum(rest, first)

    def save(self, folder: Path) -> None:
        stored = [{"weight": member.weight, "values": member.values} for member in self.members]
        write_json(folder / BLEND_FILE, stored)
        for at, member in enumerate(self.members):
            (folder / str(at)).mkdir()
            member.model.save(folder / str(at))

    @property
    def parameters(self) -> int | None:
        sizes = [member.model.parameters for member in self.members]
        return None if None in sizes else sum(filter(None, sizes))

    def plain(self) -> Plain:
        forms = [member.model.plain() for member in self.members]
        return mean_of(forms, [member.weight for member in self.members])

    def terms(self, X: pd.DataFrame) -> Terms | None:
        weighted = []
        for member in self.members:
            if (terms := member.model.terms(X)) is None:
                return None
            weighted += [(term, member.weight * values) for term, values in terms.items()]
        return in_origins(weighted, {})
