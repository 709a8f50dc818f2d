"""Validation rows that are as unfamiliar to a model as its test rows will be.

Where a test set holds other groups or later times, a random fold would reward a model for
memorizing a group or for seeing the future.
"""

import numpy as np

Fold = tuple[np.ndarray, np.ndarray]  # the positions to fit on, and those to validate on


def blocked_fold(
    groups: np.ndarray | None, times: np.ndarray | None, share: float, seed: int, index: int = 0
) -> Fold | None:
    """Hold out about `share` of the rows: the latest times, or else whole groups at random.

    Each higher `index` holds out the next such share: other groups, or the times just before, with
    all later rows left out. Rows of one time or group stay on one side. Gives None if either side
    would be empty.
    """
    if times is not None:
        place = _places(np.unique(times, return_inverse=True)[1])
    else:
        labels, group = np.unique(np.asarray(groups), return_inverse=True)
        place = _places(np.random.default_rng(seed).permutation(len(labels))[group])
    # The last block is held out however large it is, so that two blocks always give a fold.
    part = np.where(place == place.max(), 0, (1 - place) // share)
    part[place == place.min()] = max(part.max(), 1)
    held_out = part == index
    fitted = ~held_out if times is None else part > index
    if times is not None and groups is not None:
        fitted &= ~np.isin(groups, groups[held_out])
    if not (fitted.any() and held_out.any()):
        return None
    return np.flatnonzero(fitted), np.flatnonzero(held_out)


def _places(block: np.ndarray) -> np.ndarray:
    """Where the middle of each row's block falls, from 0 to 1, with the blocks laid in order."""
    sizes = np.bincount(block)
    return ((np.cumsum(sizes) - sizes / 2) / len(block))[block]
