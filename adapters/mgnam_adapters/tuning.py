"""A random search that gives every method the same number of trials, on training rows only."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.model_selection import ParameterGrid, ParameterSampler

from mgnam.folds import Fold
from mgnam_adapters.contract import Adapter, Training, Unsupported
from mgnam_adapters.registry import Recipe
from mgnam_adapters.shared.folds import validation_folds


def tune(recipe: Recipe, training: Training, trials: int) -> dict[str, Any]:
    """The values, among `trials` candidates, with the least loss on validation rows.

    The defaults are the first candidate, and win ties. Parameters that the recipe states stay
    fixed, and are not among the values returned. Every method gets the same folds.
    """
    untuned = recipe.create()
    space = {k: values for k, values in untuned.search_space.items() if k not in recipe.params}
    folds = validation_folds(training) if trials and space else []
    if not folds:
        return {}
    defaults = {name: untuned.params[name] for name in space if name in untuned.params}
    best, least = defaults, _validation_loss(untuned, training, folds)
    for values in _draw(space, defaults, trials - 1, training.seed):
        candidate = replace(recipe, params=recipe.params | values).create()
        if candidate.claims != untuned.claims:
            continue  # the results state one set of claims for a method
        try:
            loss = _validation_loss(candidate, training, folds)
        except Unsupported:
            continue
        if loss < least:
            best, least = values, loss
    return best


def _draw(
    space: Mapping[str, Sequence[Any]], defaults: dict[str, Any], count: int, seed: int
) -> list[dict[str, Any]]:
    """Distinct points other than the defaults; all of them, if the space is small."""
    grid = {name: list(values) for name, values in space.items()}
    size = min(count + 1, len(ParameterGrid(grid)))
    drawn = ParameterSampler(grid, size, random_state=seed % 2**32)
    return [values for values in drawn if values != defaults][:count]


def _validation_loss(adapter: Adapter, training: Training, folds: list[Fold]) -> float:
    """The study's loss, summed over the validation rows."""
    total, loss = 0.0, training.objective
    for fit_rows, validation_rows in folds:
        held_out = training.take(validation_rows)
        scores = adapter.fit(training.take(fit_rows)).score(held_out.X)
        scores = scores if held_out.offset is None else scores + held_out.offset
        losses = loss.value(held_out.y, scores)
        total += losses.sum() if held_out.weights is None else losses @ held_out.weights
    return total if np.isfinite(total) else np.inf
