"""Learning the priors of all terms at once, by expectation propagation."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from mgnam.training.adaptive import priors
from mgnam.training.adaptive.blocks import Block, Key

ROW_EVIDENCE = 2.0  # the most that one row adds to a squared z-score, so that no outlier decides
FINE_DETAIL = 3e-4  # the share of the explained log-likelihood that a fast wave's noise grows by


class Beliefs:
    """A distribution over `priors.VARIANCES` and `priors.TILTS` for each family of each term."""

    def __init__(self, events: float) -> None:
        self._events = events
        self._held: dict[tuple[Key, int], np.ndarray] = {}

    def knows(self, block: Block) -> bool:
        return (block.key, block.families[0]) in self._held

    def update(
        self,
        parts: Sequence[tuple[Block, np.ndarray]],
        damping: Sequence[float],
        *,
        dispersion: float,
        precision: float,
        explained: float,
    ) -> None:
        """Hear these directions of each block, and set their prior variances.

        `damping` is the share of each block's belief that stays, `precision` that of the mean
        score, and `explained` the log-likelihood that the model has gained so far.
        """
        blocks, counts = [block for block, _ in parts], [len(own) for _, own in parts]
        names = [(block.key, family) for block in blocks for family in block.families.tolist()]
        family_counts = [len(block.families) for block in blocks]
        firsts = np.cumsum([0, *family_counts[:-1]])

        def joined(field: str) -> np.ndarray:
            return np.concatenate([getattr(block, field)[own] for block, own in parts])

        information = joined("information")
        noise = dispersion * np.repeat([block.inflation for block in blocks], counts)
        squared_z = np.square(joined("score")) / np.maximum(information, 1e-300) / noise
        discount = 1 + squared_z * joined("concentrations") / (ROW_EVIDENCE * self._events)
        discount *= 1 + FINE_DETAIL * explained * joined("fineness")
        likelihood = priors.Likelihood(
            groups=joined("groups") + np.repeat(firsts, counts),
            sizes=joined("sizes"),
            precision=information / noise / discount,
            squared_z=squared_z / discount,
        )
        fixed = priors.fixed_prior(precision)
        before = np.array([self._held.get(name, fixed) for name in names])
        prior = priors.pooled_priors(before, np.array([family for _, family in names]), fixed)
        after = priors.updated(prior, likelihood.log_evidence(len(names)))
        stays = np.repeat(np.array(damping, dtype=np.float64), family_counts)
        stays[np.bincount(likelihood.groups, minlength=len(names)) == 0] = 1
        beliefs = priors.between(before, after, stays)
        self._held.update(zip(names, beliefs, strict=True))
        variances = likelihood.variances(beliefs)
        for (block, own), span in zip(parts, pairwise(accumulate(counts, initial=0)), strict=True):
            block.variances[own] = variances[slice(*span)]
