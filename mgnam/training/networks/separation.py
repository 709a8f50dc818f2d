"""The paper's test of additive separability, without and with monotonicity."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score, roc_auc_score

from mgnam.constraints import Constraints
from mgnam.errors import InputError
from mgnam.model.losses import default_loss
from mgnam.schema.special import SpecialValues
from mgnam.training.networks.fitting import fit_model
from mgnam.training.networks.layout import Architecture
from mgnam.training.networks.settings import SolverSettings
from mgnam.training.networks.trainer import computing
from mgnam.training.rows import Rows

FOLDS = 3
WIDTH = 4  # two units for each side of a grove that must be additive


def separability(
    X: Any,
    y: Any,
    first: str | Sequence[str],
    second: str | Sequence[str],
    constraints: Constraints | None = None,
    *,
    task: Literal["classification", "regression"] = "classification",
    epsilon: float = 0.005,
    sample_weight: Any = None,
    special_values: SpecialValues = None,
    positive: Any = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Test whether ``g(first) + h(second)`` predicts as well as one network over both.

    Accuracy is the cross-validated AUC, or R² in regression. Other features keep their own terms.

    Parameters
    ----------
    X, y
        The table and its target.
    first, second
        A feature or a list of features each, with none in common.
    constraints
        If given, the test is repeated with both models obeying them.
    task
        "classification" or "regression".
    epsilon
        The loss of accuracy up to which the sets count as separable.
    sample_weight, special_values, positive
        As for `MGNAMClassifier`.
    seed
        For the folds and the first weights.

    Returns
    -------
    A row "ignored" (Equation 13) and, given constraints, a row "enforced" (Equation 14), in which
    both models are proved to obey them. The columns are the accuracies `joint` and `separate`,
    their `difference`, whether that is below `epsilon` (`separable`), and a `note`.
    """
    if task not in ("classification", "regression"):
        raise InputError(f"`task` must be 'classification' or 'regression', not {task!r}.")
    constraints = constraints or Constraints()
    stated = {"special_values": special_values, "positive": positive}
    rows = Rows.of(X, y, sample_weight, constraints, default_loss(task), **stated)
    sides = tuple((side,) if isinstance(side, str) else tuple(side) for side in (first, second))
    rows.require(sides[0] + sides[1])
    if not all(sides) or set(sides[0]) & set(sides[1]):
        raise InputError("`first` and `second` each need a feature, and must share none.")
    if len(rows.splitter.k_folds(seed, 2 * FOLDS)) < 2 * FOLDS:
        raise InputError(f"The test needs at least {2 * FOLDS} rows, of each class if any.")

    cases = {"ignored": Constraints()}
    if constraints.signs:
        cases["enforced"] = rows.bounding(constraints)
    table = {}
    for case, required in cases.items():
        together = Architecture(required, WIDTH, 1, groves=(sides[0] + sides[1],))
        apart = Architecture(required, WIDTH, 1, groves=sides, apart=sides)
        (joint, _), (separate, note) = (_accuracy(rows, each, seed) for each in (together, apart))
        table[case] = (joint, separate, joint - separate, joint - separate < epsilon, note)
    columns = ["joint", "separate", "difference", "separable", "note"]
    return pd.DataFrame.from_dict(table, "index", columns=columns).rename_axis("monotonicity")


def _accuracy(rows: Rows, architecture: Architecture, seed: int) -> tuple[float, str]:
    metric = roc_auc_score if rows.loss.classifies else r2_score
    accuracies, note = [], ""
    for training, held_out in rows.splitter.k_folds(seed, FOLDS):
        test = rows.subset(held_out)
        with computing(threads=1):
            model = fit_model(rows.subset(training), architecture, SolverSettings(seed=seed)).model
            accuracies.append(metric(test.y, model.score(test.columns), sample_weight=test.weights))
        note = " ".join(model.notes) or note
    return float(np.mean(accuracies)), note
