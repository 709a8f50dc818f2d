"""The paper's four models as scikit-learn estimators."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from mgnam.constraints import Constraints
from mgnam.errors import InputError
from mgnam.estimators.base import Classifier, NetworkEstimator, Regressor
from mgnam.estimators.settings import ESTIMATORS
from mgnam.training.layout import Architecture
from mgnam.training.rows import Rows


class _FCNN(NetworkEstimator):
    def _architecture(self, rows: Rows, constraints: Constraints) -> Architecture:
        if constraints.signs:
            raise InputError("A fully connected network takes no constraints. Use `audit` on it.")
        return Architecture(constraints, self.width, self.depth, groves=(tuple(rows.columns),))


@dataclass(eq=False, repr=False, kw_only=True)
class _MNAM(NetworkEstimator):
    enforcement: Literal["penalty", "construction"] = "penalty"
    max_rounds: int = 12

    def _architecture(self, rows: Rows, constraints: Constraints) -> Architecture:
        return self._enforcing(constraints.relaxed())

    def _enforcing(self, constraints: Constraints) -> Architecture:
        return Architecture(constraints, self.width, self.depth, self.enforcement != "penalty")


@dataclass(eq=False, repr=False, kw_only=True)
class _MGNAM(_MNAM):
    groves: Sequence[Sequence[str]] | None = None
    interactions: Literal["auto"] | None = None

    _must_be_proved = True

    def _architecture(self, rows: Rows, constraints: Constraints) -> Architecture:
        groves = tuple(map(tuple, self.groves or ()))
        rows.require(name for grove in groves for name in grove)
        return replace(self._enforcing(constraints), groves=groves)


@dataclass(eq=False, repr=False)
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
    special_values
        Numbers that are codes and not amounts, such as ``[-9, -8]`` for every feature, or
        ``{"late_90": [96, 98]}``. Each gets a weight of its own, and constraints ignore it.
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
        A name for each contribution. A grove's joins its features with " + ".
    term_features_ : list of tuple of str
        The features of each.
    intercept_ : float
    converged_ : bool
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


@dataclass(eq=False, repr=False)
class MGNAMRegressor(Regressor, _MGNAM):
    """`MGNAMClassifier` for a numeric target.

    Parameters
    ----------
    loss
        "squared"; or, with a log link, "poisson" for counts, "gamma" for positive amounts and
        "tweedie" (power 1.5) for amounts that are often zero. Constraints bind the score before
        the link.
    constraints, enforcement, groves, interactions, special_values
        As for `MGNAMClassifier`.
    width, depth, ridge, max_iter, max_rounds, threads, random_state
        As for `MGNAMClassifier`.
    """


@dataclass(eq=False, repr=False)
class MNAMClassifier(Classifier, _MNAM):
    """A monotonic NAM: one term per feature, with strong pairs relaxed to weak ones.

    Its `certificate_` judges the constraints as declared, so a strong pair is often refuted.
    The parameters are those of `MGNAMClassifier`, without `groves` and `interactions`.
    """


@dataclass(eq=False, repr=False)
class MNAMRegressor(Regressor, _MNAM):
    """`MNAMClassifier` for a numeric target, with `MGNAMRegressor`'s `loss`."""


class NAMClassifier(Classifier):
    """A neural additive model. It ignores `constraints`, and its `certificate_` judges them.

    The parameters are those of `MGNAMClassifier` that do not concern enforcement or groves.
    """


class NAMRegressor(Regressor):
    """`NAMClassifier` for a numeric target, with `MGNAMRegressor`'s `loss`."""


class FCNNClassifier(Classifier, _FCNN):
    """A fully connected network, the paper's black box: one term in all the features."""


class FCNNRegressor(Regressor, _FCNN):
    """`FCNNClassifier` for a numeric target, with `MGNAMRegressor`'s `loss`."""


BY_NAME: dict[str, type[NetworkEstimator]] = {name: globals()[name] for name in ESTIMATORS}
