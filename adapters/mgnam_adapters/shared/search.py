"""A random search that gives every method the same number of trials, on training rows only."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.model_selection import ParameterGrid, ParameterSampler

from mgnam.folds import Fold
from mgnam_adapters.contract import Adapter, Model, Training, Unsupported

Values = dict[str, Any]
# Makes the method with these values in place of its defaults.
Maker = Callable[[Values], Adapter]


@dataclass(frozen=True)
class Candidate:
    values: Values
    adapter: Adapter
    models: list[Model]  # one for each fold
    scores: np.ndarray  # of the rows that the folds hold out, in their order


def candidates(
    make: Maker, stated: Values, training: Training, folds: list[Fold], trials: int
) -> Iterator[Candidate]:
    """The defaults, then random values for whatever is not `stated`, each fitted on every fold."""
    untuned = make({})
    space = {name: values for name, values in untuned.search_space.items() if name not in stated}
    defaults = {name: untuned.params[name] for name in space if name in untuned.params}
    yield _tried(defaults, untuned, training, folds)
    for values in _draw(space, defaults, trials - 1, training.seed):
        adapter = make(values)
        if adapter.claims != untuned.claims:
            continue  # the results state one set of claims for a method
        try:
            yield _tried(values, adapter, training, folds)
        except Unsupported:
            continue


def fit_on_fold(adapter: Adapter, training: Training, fold: Fold) -> Model:
    return adapter.fit(
        replace(training, fold=fold) if adapter.takes_fold else training.take(fold[0])
    )


def held_out_loss(training: Training, folds: list[Fold]) -> Callable[[np.ndarray], float]:
    """The study's loss, as a function of scores for the rows that the folds hold out."""
    rows = training.take(np.concatenate([held_out for _, held_out in folds]))
    offset = 0 if rows.offset is None else rows.offset

    def loss(scores: np.ndarray) -> float:
        deviance = training.objective.deviance(rows.y, scores + offset, rows.weights)
        return deviance if np.isfinite(deviance) else np.inf

    return loss


def _tried(values: Values, adapter: Adapter, training: Training, folds: list[Fold]) -> Candidate:
    models = [fit_on_fold(adapter, training, fold) for fold in folds]
    scores = [
        model.score(training.take(fold[1]).X) for model, fold in zip(models, folds, strict=True)
    ]
    return Candidate(values, adapter, models, np.concatenate(scores))


def _draw(
    space: Mapping[str, Sequence[Any]], defaults: Values, count: int, seed: int
) -> list[Values]:
    """Distinct points other than the defaults; all of them, if the space is small."""
    grid = {name: list(values) for name, values in space.items()}
    size = min(count + 1, len(ParameterGrid(grid)))
    drawn = ParameterSampler(grid, size, random_state=seed % 2**32)
    return [values for values in drawn if values != defaults][:count]
