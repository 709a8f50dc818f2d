"""What the scikit-learn estimators share: settings, fitting and saving.

Estimators are dataclasses, so a setting is declared once. Torch is imported only to fit.
"""

from __future__ import annotations

import copy
import os
import warnings
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from mgnam.compat.models import pickled_fit, upgraded_settings
from mgnam.constraints import Constraints
from mgnam.estimators import model_file
from mgnam.estimators.certified import Certified
from mgnam.estimators.predictors import ClassPredictor, ValuePredictor
from mgnam.estimators.settings import ESTIMATORS, SETTINGS
from mgnam.model.calibration import balancing_shift, shift_to
from mgnam.model.fitted import Fit, FittedModel
from mgnam.model.losses import TWEEDIE_POWER, Loss, loss_named
from mgnam.parameters import check_params
from mgnam.schema.frames import aligned, as_pandas
from mgnam.schema.reading import has_names, labels_of
from mgnam.schema.special import SpecialValues
from mgnam.training.networks.layout import Architecture
from mgnam.training.networks.settings import SolverSettings
from mgnam.training.rows import Rows
from mgnam.training.targets import amounts
from mgnam.training.threads import using_threads


@dataclass(eq=False, repr=False)
class NetworkEstimator(Certified, BaseEstimator):
    """The models differ only in the architecture that they ask for."""

    constraints: Constraints | None = None
    _: KW_ONLY
    special_values: SpecialValues = None
    width: int = 2
    depth: int = 1
    ridge: float = 0.1
    max_iter: int = 100
    threads: int = 1
    random_state: int | np.random.RandomState | None = None

    _must_be_proved: ClassVar[bool] = False

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one JSON file that `mgnam.load` reads back to identical predictions.

        Parameters
        ----------
        path
            The file to write or replace. Missing folders are made.
        """
        fit, settings = self._as_fit(), self._settings()
        declared = settings.pop("constraints", None)
        if isinstance(settings.get("random_state"), np.random.RandomState):
            settings["random_state"] = None
        classes = getattr(self, "classes_", None)
        stored = model_file.Stored(
            estimator=next(c.__name__ for c in type(self).__mro__ if c.__name__ in ESTIMATORS),
            settings=model_file.plain(settings),
            declared=declared and declared.to_dict(),
            constraints=self.constraints_.to_dict(),
            classes=None if classes is None else model_file.plain(list(classes)),
            classes_dtype=None if classes is None else classes.dtype.str,
            labels=self._labels,
            named=hasattr(self, "feature_names_in_"),
            fit=fit,
            positive=self._positive,
        )
        model_file.write(stored, Path(path))

    def calibrated(
        self, X: Any, rate: float, sample_weight: Any = None, *, offset: Any = None
    ) -> Self:
        """A copy whose predictions average `rate` on these rows, by one constant in its score.

        It ranks rows as this model does, and has the same terms and the same proof.

        Parameters
        ----------
        X, offset
            Rows like those of the portfolio, such as the training rows.
        rate
            The portfolio's rate of the positive label, or its mean of the target.
        sample_weight
            Each row's weight, times any exposure.
        """
        X, weights, offset = aligned(X=X, sample_weight=sample_weight, offset=offset)
        scores = self._scores(X, offset)
        if weights is not None:
            weights = amounts(weights, "sample_weight", "Sample weights", len(scores))
        return self._shifted(shift_to(self.model_.loss, scores, rate, weights))

    def _shifted(self, by: float) -> Self:
        moved, fit = copy.copy(self), _plus(self._as_fit(), by)
        moved._adopt(fit, self.constraints_, None, self._labels, hasattr(self, "feature_names_in_"))
        return moved

    def _as_fit(self) -> Fit:
        return Fit(self._fitted(), self.n_iter_, self.n_rounds_, self.converged_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(upgraded_settings(state))
        if old := pickled_fit(state):
            names = state.get("feature_names_in_")
            labels = None if names is None else list(names)
            self._adopt(model_file.fit_from(old), self.constraints_, None, labels, bool(labels))

    def _fit_table(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        offset: Any,
        part: np.ndarray | None = None,
        **by_row: Any,
    ) -> Self:
        """With `part`, only those rows are fitted, though all describe the features."""
        check_params(type(self).__name__, self._settings(), SETTINGS)
        X, constraints = as_pandas(X), self.constraints or Constraints()
        by_row |= {"offset": offset, "special_values": self.special_values}
        with using_threads(self.threads):
            rows = Rows.of(X, y, sample_weight, constraints, self._loss(), **by_row)
        constraints = rows.bounding(constraints)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        rows = rows if part is None else rows.part(part)
        fit = _balanced(self._fit(rows, constraints, seed), rows)
        stated: dict[str, Any] = {
            "tweedie_power": rows.loss.tweedie_power,
            "has_offset": offset is not None,
        }
        fit = replace(fit, model=replace(fit.model, **stated))
        for note in fit.model.notes:
            warnings.warn(note, ConvergenceWarning, stacklevel=3)
        if not fit.converged:
            warnings.warn(
                f"Training was still improving after {self.max_iter} steps. Raise `max_iter`.",
                ConvergenceWarning,
                stacklevel=3,
            )
        self._adopt(fit, constraints, rows.classes, labels_of(X), has_names(X))
        self._positive = rows.positive
        if self._must_be_proved and (proof := self._proof_of_terms()).status != "proved":
            raise RuntimeError(f"The fitted model has no proof. {proof}")
        return self

    def _fit(self, rows: Rows, constraints: Constraints, seed: int) -> Fit:
        """From checked rows, and constraints with their bounds, to a model."""
        from mgnam.training.networks.fitting import fit_model
        from mgnam.training.networks.interactions import find_interactions
        from mgnam.training.networks.trainer import computing

        architecture, start = self._architecture(rows, constraints), None
        solver = SolverSettings(self.ridge, self.max_iter, getattr(self, "max_rounds", 0), seed)
        with computing(self.threads):
            if getattr(self, "interactions", None):
                architecture, start = find_interactions(rows, architecture, solver)
            return fit_model(rows, architecture, solver, start)

    def _architecture(self, rows: Rows, constraints: Constraints) -> Architecture:
        """A NAM: the constraints only keep their terms shallow enough to be checked."""
        return Architecture(Constraints(), self.width, self.depth, shallow=tuple(constraints.signs))

    def _loss(self) -> Loss:
        raise NotImplementedError

    def _settings(self) -> dict[str, Any]:
        """Without any that a subclass has added."""
        return {name: value for name, value in self.get_params().items() if name in SETTINGS}

    def _fitted(self) -> FittedModel:
        check_is_fitted(self)
        return self.model_


def _balanced(fit: Fit, rows: Rows) -> Fit:
    """Counts and amounts are predicted to add up to those of the training rows."""
    if rows.loss.link != "log":
        return fit
    weights = rows.sample_weights
    if rows.exposure is not None:
        weights = rows.exposure if weights is None else weights * rows.exposure
    return _plus(fit, balancing_shift(rows.loss, fit.model.score(rows.columns), rows.y, weights))


def _plus(fit: Fit, shift: float) -> Fit:
    return replace(fit, model=replace(fit.model, bias=fit.model.bias + shift))


@dataclass(eq=False, repr=False)
class Classifier(ClassifierMixin, ClassPredictor, NetworkEstimator):
    _: KW_ONLY
    positive: Any = None

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        groups: Any = None,
        times: Any = None,
    ) -> Self:
        """Fit the model, and prove or refute its constraints.

        Parameters
        ----------
        X
            A pandas or Polars frame, or an array, whose columns are then called x0, x1 and so on.
        y
            Two labels of any kind.
        sample_weight
            Each row's weight, on any scale.
        offset
            A known part of each row's score, such as another model's log-odds of the positive
            label. The model learns what to add to it, so give it again when predicting.
        groups, times
            Each row's group, such as its customer, or its time. Where the fit sets rows aside to
            validate on, it keeps a group's rows together, or takes the latest rows.
        """
        return self._fit_table(
            X, y, sample_weight, offset, positive=self.positive, groups=groups, times=times
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _loss(self) -> Loss:
        return loss_named("log")


@dataclass(eq=False, repr=False, kw_only=True)
class Regressor(RegressorMixin, ValuePredictor, NetworkEstimator):
    loss: Literal["squared", "poisson", "gamma", "tweedie"] = "squared"
    tweedie_power: float = TWEEDIE_POWER

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        exposure: Any = None,
        offset: Any = None,
        groups: Any = None,
        times: Any = None,
    ) -> Self:
        """Fit the model, and prove or refute its constraints.

        Parameters
        ----------
        X, sample_weight, groups, times
            As for `MGNAMClassifier.fit`.
        y
            Numbers: zero or more for "poisson" and "tweedie", and above zero for "gamma".
        exposure
            What each row's target accrued over, such as years insured. The model then predicts
            the target for one unit of it.
        offset
            A known part of each row's score: under a log link, the logarithm of a factor. The
            model learns what to add to it, so give it again when predicting.
        """
        return self._fit_table(
            X, y, sample_weight, offset, exposure=exposure, groups=groups, times=times
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.loss != "squared"
        return tags

    def _loss(self) -> Loss:
        return loss_named(self.loss, self.tweedie_power)
