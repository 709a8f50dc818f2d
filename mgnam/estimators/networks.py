"""The paper's four models as scikit-learn estimators."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

from mgnam.constraints import Constraints
from mgnam.errors import InputError
from mgnam.estimators.base import Classifier, NetworkEstimator, Regressor
from mgnam.estimators.settings import ESTIMATORS, ONLY_FOR
from mgnam.model.fitted import Fit
from mgnam.model.restrictions import Shape
from mgnam.model.terms import Names
from mgnam.training.networks.layout import Architecture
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
    structure: Literal["paper", "adaptive"] = "paper"
    max_order: int = 2
    max_interactions: int = 10
    shapes: Mapping[str, Shape] | None = None  # type: ignore[assignment]
    caps: Mapping[str, Sequence[float]] | None = None
    forbid: Sequence[str | Sequence[str]] | None = None

    _must_be_proved = True

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The settings, `deep` or not. `shapes` is among them, though the attribute is a method."""
        return super().get_params(deep) | {"shapes": vars(self).get("shapes")}

    def _fit(self, rows: Rows, constraints: Constraints, seed: int) -> Fit:
        self._refuse_idle_settings()
        if self.structure == "paper":
            return super()._fit(rows, constraints, seed)
        from mgnam.training.adaptive.fitting import fit_adaptive
        from mgnam.training.adaptive.settings import AdaptiveSettings, checked_restrictions

        groves, limits = self._groves(rows), (self.max_order, self.max_interactions, self.max_iter)
        stated = vars(self).get("shapes"), self.caps, self.forbid
        restrictions = checked_restrictions(*stated, groves, rows, constraints)
        settings = AdaptiveSettings(*limits, groves, self.threads, restrictions)
        return fit_adaptive(rows, constraints, settings)

    def _architecture(self, rows: Rows, constraints: Constraints) -> Architecture:
        return replace(self._enforcing(constraints), groves=self._groves(rows))

    def _refuse_idle_settings(self) -> None:
        other = "adaptive" if self.structure == "paper" else "paper"
        given, defaults = self.get_params(), {own.name: own.default for own in fields(self)}
        for name in ONLY_FOR[other]:
            if (given[name] or None) != defaults[name]:  # an empty list asks for nothing
                raise InputError(
                    f'`{name}` has no effect on structure="{self.structure}". '
                    f'Leave it out, or set structure="{other}".'
                )

    def _groves(self, rows: Rows) -> tuple[Names, ...]:
        groves = tuple(map(tuple, self.groves or ()))
        rows.require(name for grove in groves for name in grove)
        return groves


del _MGNAM.shapes  # the field's default would hide `Predictor.shapes`


@dataclass(eq=False, repr=False)
class MGNAMClassifier(Classifier, _MGNAM):
    """Monotonic groves of neural additive models, for two classes. A fitted one is always proved.

    Parameters
    ----------
    constraints
        What the log-odds of the positive label must obey.
    positive
        The label whose risk the constraints describe. By default it is the one that sorts last,
        and labels other than 0 and 1 are refused if the rows plainly say that it is the other.
    structure
        "paper" is the paper's model: a small network for each feature, and one for each group.
        "adaptive" is more accurate: smooth curves with bands, and tables for the few interactions
        that matter. It holds on all real inputs, and needs no seed. A setting that only the other
        structure reads is refused: for this one `enforcement`, `interactions`, `width`, `depth`,
        `ridge` and `max_rounds`.
    max_order, max_interactions
        For the adaptive model: the most features or dominance sums in one table, from 1 (no
        interactions) to 5, and the most tables. Above ten, tables need less evidence and get finer.
    shapes
        For the adaptive model, by feature: "valley", "peak", "convex", "concave" or "linear".
    caps
        For the adaptive model, by feature: the least and the most that it may add to the score,
        such as ``{"car_age": (-0.5, 0.5)}``. Its mean over the training rows is zero.
    forbid
        Interactions that the adaptive model must not have: ``[("age", "income"), "bill"]`` rules
        out that pair, and all with "bill".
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
        For one fit.
    random_state
        Seeds the first weights and every sample.

    Attributes
    ----------
    certificate_ : Certificate
        The proof of its constraints.
    positive_
        The label that `predict_score`, the contributions and the certificate are about.
    constraints_ : Constraints
        With the bounds that were used.
    terms_ : list of str
        A name for each contribution. A grove's joins its features with " + ".
    term_features_ : list of tuple of str
        The features of each.
    intercept_ : float
        With the contributions, it sums to the score.
    converged_ : bool
        Whether the fit settled within `max_iter`.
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
        "tweedie" for amounts that are often zero. Constraints bind the score before the link.
    tweedie_power
        For the "tweedie" loss: the variance grows as the mean to this power, between 1 and 2.
    constraints, structure, max_order, max_interactions, shapes, caps, forbid
        As for `MGNAMClassifier`.
    enforcement, groves, interactions
        As for `MGNAMClassifier`.
    special_values, width, depth, ridge, max_iter, max_rounds, threads, random_state
        As for `MGNAMClassifier`.
    """


@dataclass(eq=False, repr=False)
class MNAMClassifier(Classifier, _MNAM):
    """A monotonic NAM: one term per feature, with strong pairs relaxed to weak ones.

    Its `certificate_` judges the constraints as declared, so a strong pair is often refuted.

    Parameters
    ----------
    constraints, enforcement, max_rounds
        As for `MGNAMClassifier`, but strong pairs are enforced as weak ones.
    positive, special_values, width, depth, ridge, max_iter, threads, random_state
        As for `MGNAMClassifier`.
    """


@dataclass(eq=False, repr=False)
class MNAMRegressor(Regressor, _MNAM):
    """`MNAMClassifier` for a numeric target.

    Parameters
    ----------
    constraints, enforcement, max_rounds
        As for `MGNAMClassifier`, but strong pairs are enforced as weak ones.
    loss, tweedie_power
        As for `MGNAMRegressor`.
    special_values, width, depth, ridge, max_iter, threads, random_state
        As for `MGNAMClassifier`.
    """


class NAMClassifier(Classifier):
    """A neural additive model. It ignores `constraints`, and its `certificate_` judges them.

    Parameters
    ----------
    constraints
        Judged after the fit, and not enforced.
    positive, special_values, width, depth, ridge, max_iter, threads, random_state
        As for `MGNAMClassifier`.
    """


class NAMRegressor(Regressor):
    """`NAMClassifier` for a numeric target.

    Parameters
    ----------
    constraints
        Judged after the fit, and not enforced.
    loss, tweedie_power
        As for `MGNAMRegressor`.
    special_values, width, depth, ridge, max_iter, threads, random_state
        As for `MGNAMClassifier`.
    """


class FCNNClassifier(Classifier, _FCNN):
    """A fully connected network, the paper's black box: one term in all the features.

    Parameters
    ----------
    constraints
        Must be None or empty. Use `audit` to judge the fitted network.
    positive, special_values, width, depth, ridge, max_iter, threads, random_state
        As for `MGNAMClassifier`.
    """


class FCNNRegressor(Regressor, _FCNN):
    """`FCNNClassifier` for a numeric target.

    Parameters
    ----------
    constraints
        Must be None or empty. Use `audit` to judge the fitted network.
    loss, tweedie_power
        As for `MGNAMRegressor`.
    special_values, width, depth, ridge, max_iter, threads, random_state
        As for `MGNAMClassifier`.
    """


BY_NAME: dict[str, type[NetworkEstimator]] = {name: globals()[name] for name in ESTIMATORS}
