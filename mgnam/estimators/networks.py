"""The paper's four models as scikit-learn estimators."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from mgnam.constraints import Constraints
from mgnam.errors import InputError
from mgnam.estimators.base import Classifier, NetworkEstimator, Regressor
from mgnam.training.fitting import Fit, fit_model
from mgnam.training.interactions import find_interactions
from mgnam.training.layout import Architecture
from mgnam.training.rows import Rows
from mgnam.training.trainer import Budget

Enforcement = Literal["penalty", "construction"]


class _FCNN(NetworkEstimator):
    def _fit(self, rows: Rows, constraints: Constraints, budget: Budget) -> Fit:
        if constraints.signs:
            raise InputError("A fully connected network takes no constraints. Use `audit` on it.")
        whole = Architecture(constraints, self.width, self.depth, groves=(tuple(rows.columns),))
        return fit_model(rows, whole, budget)


class _MNAM(NetworkEstimator):
    def __init__(
        self,
        constraints: Constraints | None = None,
        *,
        enforcement: Enforcement = "penalty",
        width: int = 2,
        depth: int = 1,
        ridge: float = 0.1,
        max_iter: int = 100,
        max_rounds: int = 12,
        threads: int = 1,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        super().__init__(
            constraints,
            width=width,
            depth=depth,
            ridge=ridge,
            max_iter=max_iter,
            threads=threads,
            random_state=random_state,
        )
        self.enforcement = enforcement
        self.max_rounds = max_rounds

    def _fit(self, rows: Rows, constraints: Constraints, budget: Budget) -> Fit:
        return _announced(fit_model(rows, self._architecture(constraints.relaxed()), budget))

    def _architecture(self, constraints: Constraints) -> Architecture:
        return Architecture(constraints, self.width, self.depth, self.enforcement != "penalty")


class _MGNAM(_MNAM):
    _must_be_proved = True

    def __init__(
        self,
        constraints: Constraints | None = None,
        *,
        enforcement: Enforcement = "penalty",
        groves: Sequence[Sequence[str]] | None = None,
        interactions: Literal["auto"] | None = None,
        width: int = 2,
        depth: int = 1,
        ridge: float = 0.1,
        max_iter: int = 100,
        max_rounds: int = 12,
        threads: int = 1,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        super().__init__(
            constraints,
            enforcement=enforcement,
            width=width,
            depth=depth,
            ridge=ridge,
            max_iter=max_iter,
            max_rounds=max_rounds,
            threads=threads,
            random_state=random_state,
        )
        self.groves = groves
        self.interactions = interactions

    def _fit(self, rows: Rows, constraints: Constraints, budget: Budget) -> Fit:
        groves = tuple(map(tuple, self.groves or ()))
        rows.require(name for grove in groves for name in grove)
        architecture = replace(self._architecture(constraints), groves=groves)
        start = None
        if self.interactions:
            architecture, start = find_interactions(rows, architecture, budget)
        return _announced(fit_model(rows, architecture, budget, start))


def _announced(fit: Fit) -> Fit:
    for note in fit.model.notes:
        warnings.warn(note, ConvergenceWarning, stacklevel=4)
    return fit


class MGNAMClassifier(Classifier, _MGNAM):
    """Monotonic groves of neural additive models, for two classes. A fitted one is always proved.

    Parameters
    ----------
    constraints
        What the log-odds of ``classes_[1]`` must obey.
    enforcement
        "penalty" runs Algorithm 1 until the constraints are proved within their bounds.
        "construction" allows only weights that obey them on all real inputs.
    groves
        Lists of features that share one network, beyond those that strong pairs join.
    interactions
        "auto" adds a few groves, each over two terms, where they help on validation rows.
    width, depth
        Units in each hidden layer, and hidden layers. Constrained terms keep one layer.
    ridge
        Half this times the squared weights is added to the loss summed over the rows.
    max_iter
        Optimizer steps in each training.
    max_rounds
        Rounds of Algorithm 1, after which the model is finished by construction, with a warning.
    threads
        For torch.
    random_state
        Seeds the first weights and every sample.

    Attributes
    ----------
    certificate_ : Certificate
    constraints_ : Constraints
        With the bounds that were used.
    terms_ : list of str
    intercept_ : float
    n_iter_, n_rounds_ : int
        Optimizer steps in all, and rounds of Algorithm 1.

    Examples
    --------
    >>> import numpy as np
    >>> random = np.random.default_rng(0)
    >>> X = random.poisson(1, (500, 2))
    >>> y = X @ [1.0, 0.5] + random.logistic(size=500) > 1.5
    >>> model = MGNAMClassifier(Constraints(strong=[("x0", "x1")]), random_state=0).fit(X, y)
    >>> model.certificate_.status, model.terms_
    ('proved', ['x0 + x1'])
    """


class MGNAMRegressor(Regressor, _MGNAM):
    """`MGNAMClassifier` for a numeric target, fitted by squared error."""


class MNAMClassifier(Classifier, _MNAM):
    """A monotonic NAM: one term per feature, with strong pairs relaxed to weak ones.

    Its `certificate_` judges the constraints as declared, so a strong pair is often refuted.
    The parameters are those of `MGNAMClassifier`, without `groves` and `interactions`.
    """


class MNAMRegressor(Regressor, _MNAM):
    """`MNAMClassifier` for a numeric target."""


class NAMClassifier(Classifier):
    """A neural additive model. It ignores `constraints`, and its `certificate_` judges them.

    The parameters are those of `MGNAMClassifier` that do not concern enforcement or groves.
    """


class NAMRegressor(Regressor):
    """`NAMClassifier` for a numeric target."""


class FCNNClassifier(Classifier, _FCNN):
    """A fully connected network, the paper's black box: one term in all the features."""


class FCNNRegressor(Regressor, _FCNN):
    """`FCNNClassifier` for a numeric target."""


# The estimators that a model file may name.
BY_NAME = {
    estimator.__name__: estimator
    for family in (Classifier, Regressor)
    for estimator in family.__subclasses__()
}
