"""Choosing one method's parameters."""

from mgnam_adapters.contract import Training
from mgnam_adapters.registry import Recipe
from mgnam_adapters.shared.folds import validation_folds
from mgnam_adapters.shared.search import Values, candidates, held_out_loss


def tune(recipe: Recipe, training: Training, trials: int) -> Values:
    """The values, among `trials` candidates, with the least loss on validation rows.

    The defaults are the first candidate, and win ties. Parameters that the recipe states stay
    fixed, and are not among the values returned. Every method gets the same folds.
    """
    has_choice = trials and recipe.create().search_space.keys() - recipe.params.keys()
    if not (folds := validation_folds(training) if has_choice else []):
        return {}
    loss = held_out_loss(training, folds)
    tried = candidates(recipe.create_with, recipe.params, training, folds, trials)
    return min(tried, key=lambda candidate: loss(candidate.scores)).values
