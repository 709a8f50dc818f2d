"""What a fitted estimator can do. None of it needs torch or scikit-learn, which import slowly."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mgnam.constraints import Constraints
from mgnam.errors import InputError, validated
from mgnam.explain.groves import grove_table
from mgnam.explain.reason_rules import require_count
from mgnam.explain.reasons import reason_frame
from mgnam.explain.scorer import Scorer
from mgnam.explain.shapes import model_shapes
from mgnam.explain.terms import term_names
from mgnam.explain.wording import ReasonSettings
from mgnam.fairness.decisions import require_favorable
from mgnam.importers.wrappers import Wrapper
from mgnam.model.fitted import Fit, FittedModel
from mgnam.model.offsets import offsets
from mgnam.schema.columns import ColumnSchema
from mgnam.schema.features import Columns
from mgnam.schema.frames import aligned
from mgnam.schema.reading import matched, read

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class _SharedWithSetting:
    """A method that has a setting's name. Assigning stores the setting, and leaves the method."""

    def __init__(self, method: Callable[..., Any]) -> None:
        self._method = method

    def __get__(self, estimator: object, owner: type | None = None) -> Callable[..., Any]:
        return self._method.__get__(estimator, owner)

    def __set__(self, estimator: object, setting: object) -> None:
        vars(estimator)[self._method.__name__] = setting


class Predictor(Wrapper):
    model_: FittedModel
    constraints_: Constraints
    _positive = 1  # for a classifier, the position of `positive_` in `classes_`

    def predict_score(self, X: Any, offset: Any = None) -> np.ndarray:
        """The score that constraints bind, for each row of `X`.

        That is the log-odds of `positive_`, a prediction, or its log under a log link.

        Parameters
        ----------
        X
            Rows with the columns seen in fitting.
        offset
            Added to each row's score, here and in every other method that predicts. Without it,
            the result is the model's own part: that for an offset of zero.
        """
        return self._scores(X, offset)

    def contributions(self, X: Any) -> pd.DataFrame:
        """Each term's part in each row's score.

        Parameters
        ----------
        X
            Rows with the columns seen in fitting.

        Returns
        -------
        A column for each of `terms_`, with mean zero over the training rows. With `intercept_`, a
        row sums to its score before the link.
        """
        columns, model = self._read(X), self._fitted()
        values = [model.contribution(part, columns) for part in model.parts]
        index = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame(np.stack(values, axis=1), index=index, columns=self.terms_)

    def reasons(
        self,
        X: Any,
        count: int = 4,
        *,
        favorable: int | None = None,
        cutoff: float | None = None,
        offset: Any = None,
        labels: Mapping[str, str] | None = None,
        **settings: Any,
    ) -> pd.DataFrame:
        """For each row, the features that would lower its risk most if they were typical.

        Parameters
        ----------
        X
            Rows with the columns seen in fitting, or one row as a dict.
        count
            The most reasons for each row.
        favorable
            0 if a person wants a low prediction, as of default, and 1 if a high one.
        cutoff
            A prediction. Only the rows that are declined there get reasons.
        offset
            With a cutoff, as for `predict`.
        labels
            Wording for features.
        **settings
            `groups`, `values` and `least_effect`, as in a study's `reasons`.

        Returns
        -------
        The columns that `mgnam predict --reasons` adds, with the index of `X`.
        """
        require_count(count, "`count`")
        favorable = require_favorable(None, favorable, "Reasons need")
        X, model = pd.DataFrame([X]) if isinstance(X, Mapping) else X, self._fitted()
        cells = matched(X, model.features, self._labels, self._name())
        wording = validated(ReasonSettings, settings, "The reasons' `{}`".format)
        labels = labels or {}
        for name in labels.keys() - set(cells):
            raise InputError(f"`labels` names {name!r}, which is not a feature.")
        if wording.declined_only and cutoff is None:
            raise InputError("Give a `cutoff`, to say which rows are declined.")
        known = [
            ColumnSchema.of(feature).model_copy(update={"label": labels.get(feature.name)})
            for feature in model.features
        ]
        rules = wording.rules(known, favorable, model.loss.link, cutoff)
        predictions = None if cutoff is None else model.loss.mean(self._scores(X, offset))
        scorer, columns = Scorer.of_model(model), read(cells, model.features)
        found = reason_frame(scorer, columns, cells, rules, count, predictions)
        return found.set_axis(cells.index)

    def export(
        self,
        out: str | Path,
        to: str,
        *,
        offset: str | None = None,
        grades: Sequence[float] = (),
        rows: Sequence[Any] | None = None,
        held_out: Sequence[Any] | None = None,
        min_share: float | None = None,
        edges: Mapping[str, Sequence[float]] | None = None,
        **options: Any,
    ) -> list[str]:
        """Write the model for use elsewhere, once that has been checked against the model.

        Parameters
        ----------
        out
            The file to write.
        to
            "sql", "onnx", "scorecard" or "rating".
        offset
            The name of the column that holds the offset, if the model was fitted beside one.
        grades
            Rising cuts of the prediction, for a further output `grade`.
        rows, held_out
            For a scorecard or a rating table: (X, y) or (X, y, exposure). Bands are cut and
            counted on `rows`. Their cost is measured on `held_out`, or else on `rows`.
        min_share, edges
            The least share of the rows in a band, and by feature the edges of its bands.
        **options
            Those of `mgnam export`: `dialect`, `table`, `server`, `reasons`, `cutoff`,
            `favorable`, `base_score`, `base_odds`, `pdo` and `force`.

        Returns
        -------
        What the checks found, in sentences.
        """
        from mgnam.estimators.exporting import CardMaker, exportable
        from mgnam.export.options import Options
        from mgnam.export.writing import write_export

        asked, model = Options.of(to, **options), exportable(self, offset, grades)
        banding = {"min_share": min_share, "edges": edges or {}}
        if asked.to in ("sql", "onnx") and (rows or held_out or any(banding.values())):
            raise InputError("`rows`, `held_out`, `min_share` and `edges` are for banded exports.")
        return write_export(model, out, asked, CardMaker(self, model, rows, held_out, banding))

    def grove_table(
        self,
        features: str | Sequence[str] | None = None,
        levels: Sequence[Any] | Mapping[str, Sequence[Any]] | None = None,
    ) -> pd.DataFrame:
        """A table of scores like the paper's Tables 4 and 6, zero in its first cell.

        Parameters
        ----------
        features
            Those of the first grove, or else of the first group, by default. The last runs across.
        levels
            The values to show: one list for all, or a list by feature.
        """
        return grove_table(self._fitted(), self.constraints_, features, levels)

    @_SharedWithSetting
    def shapes(self, X: Any = None) -> pd.DataFrame:
        """Every term over its whole range, from the most important down.

        Parameters
        ----------
        X
            Rows to count and to measure importance on. The adaptive model has its own counts.

        Returns
        -------
        A row for each point: the `term`, an amount `x` or the `label` of a level or code, the
        term's `value`, its 95% band from `low` to `high`, and the `rows` that lie there. A pair's
        cells also have `feature2`, `x2`, `label2`, and the `total` effect of both features.
        """
        return model_shapes(self._fitted(), None if X is None else self._read(X))

    def plot_shapes(self, X: Any = None) -> Figure:
        """A matplotlib figure of `shapes`: curves on one scale, and a heat map for each pair.

        Parameters
        ----------
        X
            As for `shapes`.
        """
        from mgnam.explain.plots import plot_shapes

        return plot_shapes(self.shapes(X), self._fitted().loss.link)

    def plot_interactions(self, X: Any = None) -> Figure:
        """A matplotlib figure of which features interact, and how much.

        Parameters
        ----------
        X
            As for `shapes`.
        """
        from mgnam.explain.plots import plot_interactions

        return plot_interactions(self.shapes(X))

    def inner_model(self) -> FittedModel:
        """The fitted terms as plain data, which proofs and exports read."""
        return self._fitted()

    def _fitted(self) -> FittedModel:
        return self.model_

    def _name(self) -> str:
        return type(self).__name__

    def _adopt(
        self,
        fit: Fit,
        constraints: Constraints,
        classes: np.ndarray | None,
        labels: list[str] | None,
        named: bool,
    ) -> None:
        """Set the fitted attributes, after fitting or loading."""
        self.model_ = fit.model
        self.constraints_ = constraints
        self.n_iter_, self.n_rounds_, self.converged_ = fit.iterations, fit.rounds, fit.converged
        self.intercept_ = fit.model.intercept
        self.term_features_ = fit.model.parts
        self.terms_ = term_names(fit.model.parts)
        self.n_features_in_ = len(fit.model.features)
        self._labels = labels
        vars(self).pop("feature_names_in_", None)
        if named:
            self.feature_names_in_ = np.array([f.name for f in fit.model.features], dtype=object)
        if classes is not None:
            self.classes_ = classes

    @property
    def has_offset_(self) -> bool:
        """Whether it was fitted beside an offset."""
        return self.model_.has_offset

    def _scores(self, X: Any, offset: Any) -> np.ndarray:
        if offset is not None:
            X, offset = aligned(X=X, offset=offset)
        columns = self._read(X)
        self._warn_outside_domain(columns)
        scores = self.model_.score(columns)
        return scores if offset is None else scores + offsets(offset, self.model_.loss, len(scores))

    def _read(self, X: Any) -> Columns:
        features = self._fitted().features
        return read(matched(X, features, self._labels, self._name()), features)

    def _warn_outside_domain(self, columns: Columns) -> None:
        """For `Certified`, which knows the domain."""


class ClassPredictor(Predictor):
    @property
    def positive_(self) -> Any:
        """The label whose log-odds the constraints bind."""
        return self.classes_.tolist()[self._positive]

    def decision_function(self, X: Any, offset: Any = None) -> np.ndarray:
        """The log-odds of ``classes_[1]`` for the rows `X`, with any `offset` added."""
        return self._for_last_class(self._scores(X, offset))

    def predict_proba(self, X: Any, offset: Any = None) -> np.ndarray:
        """For the rows `X` and any `offset`, the probability of each of `classes_`."""
        scores = self._for_last_class(self._scores(X, offset))
        return self.model_.loss.mean(np.stack([-scores, scores], axis=1))

    def predict(self, X: Any, offset: Any = None) -> np.ndarray:
        """The likelier class of each row of `X`, with any `offset` added to its score."""
        is_last = self._for_last_class(self._scores(X, offset)) > 0
        return self.classes_[is_last.astype(int)]

    def _for_last_class(self, scores: np.ndarray) -> np.ndarray:
        return scores if self._positive == 1 else -scores


class ValuePredictor(Predictor):
    def predict(self, X: Any, offset: Any = None) -> np.ndarray:
        """The mean of the target in each row of `X`, at any `offset`, for a unit of exposure."""
        scores = self._scores(X, offset)
        return self.model_.loss.mean(scores)
