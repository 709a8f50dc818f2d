"""What the scikit-learn estimators share: reading input, fitting, scoring and explaining."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from mgnam.constraints import Constraints
from mgnam.diagnostics import shapes
from mgnam.errors import InputError
from mgnam.estimators import model_file
from mgnam.estimators.settings import SETTINGS
from mgnam.model.fitted import FittedModel
from mgnam.model.schema import Columns, as_frame, has_names, read
from mgnam.parameters import check_params
from mgnam.training.fitting import Fit, fit_model
from mgnam.training.layout import Architecture
from mgnam.training.rows import Rows
from mgnam.training.trainer import Budget, computing
from mgnam.verify.proof.certificate import OutsideDomainWarning

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class NetworkEstimator(BaseEstimator):
    """The models differ only in the architecture that they ask for."""

    max_rounds = 0
    _must_be_proved: ClassVar[bool] = False

    def __init__(
        self,
        constraints: Constraints | None = None,
        *,
        width: int = 2,
        depth: int = 1,
        ridge: float = 0.1,
        max_iter: int = 100,
        threads: int = 1,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.constraints = constraints
        self.width = width
        self.depth = depth
        self.ridge = ridge
        self.max_iter = max_iter
        self.threads = threads
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to a DataFrame, or to an array whose columns are then called x0, x1 and so on."""
        settings = {name: value for name, value in self.get_params().items() if name in SETTINGS}
        check_params(type(self).__name__, settings, SETTINGS)
        constraints = self.constraints or Constraints()
        rows = Rows.of(X, y, sample_weight, constraints, is_classifier(self))
        constraints = rows.bounding(constraints)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        with computing(self.threads):
            fit = self._fit(
                rows, constraints, Budget(self.ridge, self.max_iter, self.max_rounds, seed)
            )
        self._adopt(fit, constraints, rows.classes, has_names(X))
        if self._must_be_proved and self.certificate_.status != "proved":
            raise RuntimeError(f"The fitted model has no proof. {self.certificate_}")
        return self

    def contributions(self, X: Any) -> pd.DataFrame:
        """A column for each term. With `intercept_`, a row sums to its score before the link.

        Each has mean zero over the training rows. A grove's name joins its features with " + ".
        """
        columns = self._read(X)
        with computing(self.threads):
            values = [self.model_.contribution(part, columns) for part in self.model_.parts]
        index = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame(np.stack(values, axis=1), index=index, columns=self.terms_)

    def grove_table(
        self,
        features: str | Sequence[str] | None = None,
        levels: Sequence[Any] | Mapping[str, Sequence[Any]] | None = None,
    ) -> pd.DataFrame:
        """A function table like the paper's Tables 4 and 6, zero in its first cell.

        `features` are those of the first grove, or else of the first group, by default. The last
        runs across. `levels` is one list for all, or a list by feature.
        """
        check_is_fitted(self)
        with computing(self.threads):
            return shapes.grove_table(self.model_, self.constraints_, features, levels)

    def shapes(self) -> pd.DataFrame:
        """Each one-feature term, without the extreme tails: columns term, x, label and value."""
        check_is_fitted(self)
        with computing(self.threads):
            return shapes.shape_table(self.model_)

    def plot_shapes(self) -> Figure:
        """A matplotlib figure with a panel for each term."""
        from mgnam.diagnostics.plots import plot_shapes

        check_is_fitted(self)
        with computing(self.threads):
            return plot_shapes(self.model_)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one JSON file that `mgnam.load` reads back to identical predictions."""
        check_is_fitted(self)
        model_file.write(self, path)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _fit(self, rows: Rows, constraints: Constraints, budget: Budget) -> Fit:
        """A NAM: the constraints only keep their terms shallow enough to be checked."""
        free = Architecture(Constraints(), self.width, self.depth, shallow=tuple(constraints.signs))
        return fit_model(rows, free, budget)

    def _adopt(
        self, fit: Fit, constraints: Constraints, classes: np.ndarray | None, named: bool
    ) -> None:
        """Set the fitted attributes, after fitting or loading."""
        self.model_: FittedModel = fit.model
        self.constraints_ = constraints
        self.n_iter_, self.n_rounds_ = fit.iterations, fit.rounds
        self.intercept_ = fit.model.intercept
        # A feature may itself be called "a + b", beside a grove of a and b.
        alone = {part[0] for part in fit.model.parts if len(part) == 1}
        joined = ((" + ".join(part), len(part) > 1) for part in fit.model.parts)
        self.terms_ = [f"({name})" if grove and name in alone else name for name, grove in joined]
        self.n_features_in_ = len(fit.model.features)
        self.__dict__.pop("feature_names_in_", None)
        if named:
            self.feature_names_in_ = np.array([f.name for f in fit.model.features], dtype=object)
        if classes is not None:
            self.classes_ = classes
        with computing(self.threads):
            self.certificate_ = fit.model.certify(constraints)

    def _scores(self, X: Any) -> np.ndarray:
        columns = self._read(X)
        self._warn_outside_domain(columns)
        with computing(self.threads):
            return self.model_.score(columns)

    def _read(self, X: Any) -> Columns:
        """Columns are matched by name where both tables have names, and otherwise by position."""
        check_is_fitted(self)
        frame, features = as_frame(X), self.model_.features
        if not (has_names(X) and hasattr(self, "feature_names_in_")):
            if frame.shape[1] != len(features):
                raise InputError(
                    f"X has {frame.shape[1]} features, but {type(self).__name__} "
                    f"is expecting {len(features)} features as input."
                )
            frame = frame.set_axis([feature.name for feature in features], axis=1)
        return read(frame, features)

    def _warn_outside_domain(self, columns: Columns) -> None:
        if self.certificate_.status != "proved":
            return
        outside = [
            f"{name} from {low:g} to {high:g}"
            for name, (low, high) in self.certificate_.domain.items()
            if ((columns[name] < low) | (columns[name] > high)).any()
        ]
        if outside:
            warnings.warn(
                f"Some rows lie outside the proved domain ({', '.join(outside)}), where the "
                "constraints may fail. Refit with wider `bounds`, or by construction.",
                OutsideDomainWarning,
                stacklevel=4,
            )


class Classifier(ClassifierMixin, NetworkEstimator):
    def decision_function(self, X: Any) -> np.ndarray:
        """The log-odds of ``classes_[1]``: the score on which the constraints hold."""
        return self._scores(X)

    def predict_proba(self, X: Any) -> np.ndarray:
        scores = self._scores(X)
        return np.stack([expit(-scores), expit(scores)], axis=1)

    def predict(self, X: Any) -> np.ndarray:
        positive = self._scores(X) > 0
        return self.classes_[positive.astype(int)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class Regressor(RegressorMixin, NetworkEstimator):
    def predict(self, X: Any) -> np.ndarray:
        return self._scores(X)
