"""Which tables to try, and whether one rests on more than a few rows."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from mgnam.training.adaptive.blocks import Block, Key
from mgnam.training.adaptive.design import Design
from mgnam.training.adaptive.posterior import Posterior

SKETCH = 4  # the leading functions of a term that stand for it
SKETCH_COLUMNS = 160  # in all. Beyond that, the weakest terms have one each
SKETCH_VARIANCES = (4.0, 32.0, 256.0, 4096.0)  # in squared standard errors of a mean
MOST_SCALES = 400  # the strongest


def nominate(
    posterior: Posterior, max_order: int, is_open: Callable[[Key], bool], least: float, most: int
) -> list[Key]:
    """The terms, times one more scale, whose sketches on the residuals have most evidence."""
    blocks = sorted(posterior.blocks.values(), key=lambda block: -posterior.kept(block).sum())
    mains = [b for b in blocks if not b.is_table and b.bases[0].scale.source.may_interact]
    mains = mains[:MOST_SCALES]
    if len(mains) < 2:
        return []
    detailed = (SKETCH_COLUMNS - len(mains) // 2) // SKETCH
    parts = [
        (block, np.arange(len(block.score))[: SKETCH if rank < detailed else 1])
        for rank, block in enumerate(mains)
    ]
    width = sum(len(directions) for _, directions in parts)
    for block in blocks:
        if 1 < len(block.key) < max_order:
            parts.append((block, np.argsort(-posterior.kept(block))[:SKETCH]))
    score, information = _products(posterior, Design(posterior.cells, parts), width)
    starts = np.cumsum([0, *(len(directions) for _, directions in parts[:-1])])
    evidence = np.full((len(parts), len(mains)), -np.inf)
    for variance in SKETCH_VARIANCES:
        prior = variance / posterior.weight.sum()
        spread = 1 + prior * information
        each = (score**2 * prior / posterior.dispersion / spread - np.log(spread)) / 2
        total = np.add.reduceat(np.add.reduceat(each, starts, 0), starts[: len(mains)], 1)
        evidence = np.maximum(evidence, total)
    found: list[Key] = []
    for at in np.argsort(-evidence, axis=None, kind="stable"):
        row, column = divmod(int(at), len(mains))
        if evidence[row, column] < least or len(found) == most:
            break
        before, added = parts[row][0].key, mains[column].key
        key = tuple(sorted({*before, *added}))
        if len(key) > len(before) and key not in found and is_open(key):
            found.append(key)
    return found


def _products(posterior: Posterior, design: Design, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The score and information of each column's product with each of the first `width`."""
    score, information = np.zeros((2, design.width - 1, width))
    # Half of the information is taken from the residuals, so that an outlier nominates nothing.
    robust = (posterior.weight + posterior.residual**2 / posterior.dispersion) / 2
    residual, weight = (a.astype(design.dtype) for a in (posterior.free_residual(), robust))
    for rows, columns in design.chunks(np.ones(len(weight))):
        columns, squares = columns[1:], np.square(columns[1:])
        score += (columns * residual[rows]) @ columns[:width].T
        information += (squares * weight[rows]) @ squares[:width].T
    return score, information


def is_stable(posterior: Posterior, table: Block, least: float) -> bool:
    """Whether the table's evidence stands when each row's own residual measures its noise.

    One that serves a few outliers fails, however much it gains on them.
    """
    values = np.zeros(len(posterior.scores))
    table.add_to(values)
    pulls = values * (posterior.residual + posterior.weight * values)
    return pulls.sum() ** 2 / 2 >= least * (pulls @ pulls)
