"""A fitted estimator as `mgnam.export` takes it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mgnam.errors import InputError, validated
from mgnam.explain.reason_rules import ReasonRules
from mgnam.explain.scorer import to_frame
from mgnam.explain.terms import Terms
from mgnam.explain.wording import ReasonSettings
from mgnam.export.card_evidence import Holdout, Sample, make_card
from mgnam.export.card_fitting import DETAILS, CardFitter, Original
from mgnam.export.exportable import Exportable
from mgnam.export.options import Banding, Target
from mgnam.export.scorecard import Scorecard
from mgnam.fairness.decisions import require_favorable
from mgnam.importers.wrappers import unwrap
from mgnam.model.grades import check_cuts
from mgnam.model.offsets import offsets
from mgnam.schema.columns import ColumnSchema
from mgnam.schema.features import LARGEST, Feature
from mgnam.schema.frames import aligned
from mgnam.schema.reading import read

if TYPE_CHECKING:
    from mgnam.estimators.predictors import Predictor

SEEN_VALUES = 101


def exportable(estimator: Predictor, offset: str | None, grades: Sequence[float]) -> Exportable:
    model, _ = unwrap(estimator)  # which refuses a subclass that scores in its own way
    loss, columns = model.loss, [ColumnSchema.of(feature) for feature in model.features]
    if model.has_offset and not isinstance(offset, str):
        raise InputError(
            "The model was fitted beside an offset, which its export must add. Name the column "
            "that will hold it, as with offset='log_premium'."
        )
    check_cuts(grades, loss)

    def reason_rules(favorable: int | None, cutoff: float | None) -> ReasonRules:
        favorable = require_favorable(None, favorable, "Reasons need")
        return ReasonSettings().rules(columns, favorable, loss.link, cutoff)

    outcome = f"y = {estimator.positive_}" if loss.classifies else "y"  # type: ignore[attr-defined]
    return Exportable(
        name=estimator._name(),
        fitted=f"before {datetime.now(UTC).isoformat(timespec='seconds')}",
        predicts=f"the probability that {outcome}" if loss.classifies else "the mean of y",
        outcome=outcome,
        form=lambda: model,
        score=lambda X: model.score(read(X, model.features)),
        loss=loss,
        constraints=estimator.constraints_,
        columns=columns,
        largest=LARGEST,
        typical={feature.name: feature.shown(feature.typical) for feature in model.features},
        seen={feature.name: _spread(feature) for feature in model.features},
        reason_rules=reason_rules,
        offset=None if offset is None else ColumnSchema(name=offset),
        grades=list(grades),
    )


@dataclass(frozen=True)
class CardMaker:
    """An estimator keeps no rows, so its cards are made from those that the caller gives."""

    estimator: Predictor
    model: Exportable
    rows: Sequence[Any] | None
    held_out: Sequence[Any] | None
    banding: dict[str, Any]

    def __call__(self, kind: Target) -> Scorecard:
        if self.rows is None:
            raise InputError(
                "Bands are cut and counted on rows, and an estimator keeps none. Give its training "
                "rows, as with rows=(X, y) or rows=(X, y, exposure)."
            )
        banding = validated(Banding, self.banding, "`{}`".format)
        model, rows = self.model, self._sample(self.rows)
        linked = self.estimator.term_features_
        fitter = CardFitter(model.constraints, model.codes, banding, DETAILS[kind], linked)
        tests = [] if self.held_out is None else [self._sample(self.held_out)]
        original = Original(model.score, self._terms)
        holdouts = [Holdout(original, rows, unseen) for unseen in tests]
        return make_card(fitter, model.loss, original, rows, holdouts)

    def _terms(self, X: pd.DataFrame) -> Terms:
        fitted = self.estimator._fitted()
        columns = read(X, fitted.features)
        return {part: fitted.contribution(part, columns) for part in fitted.parts}

    def _sample(self, given: Sequence[Any]) -> Sample:
        if not isinstance(given, tuple | list) or len(given) not in (2, 3):
            raise InputError("`rows` and `held_out` are each (X, y) or (X, y, exposure).")
        X, y, *exposure = aligned(**dict(zip(("X", "y", "exposure"), given, strict=False)))
        fitted, loss, offset = self.estimator._fitted(), self.model.loss, self.model.offset
        frame = to_frame(self.estimator._read(X), fitted.features)
        y = np.ravel(y)
        weights = np.ravel(exposure).astype(float) if exposure else np.ones(len(frame))
        if not len(frame) == len(y) == len(weights) or not (weights > 0).all():
            raise InputError("Give one outcome for each row, and any exposure as positive numbers.")
        if loss.classifies:
            if not np.isin(y, self.estimator.classes_).all():
                raise InputError(f"The outcomes must be among {self.estimator.classes_.tolist()}.")
            y = y == self.estimator.positive_  # type: ignore[attr-defined]
        loss.check(y := y.astype(float) / weights)
        if offset is None:
            return Sample(frame, y, weights, np.zeros(len(y)))
        if not isinstance(X, pd.DataFrame) or offset.name not in X:
            raise InputError(f"The rows need the offset's column, {offset.name!r}.")
        return Sample(frame, y, weights, offsets(X[offset.name], loss, len(y)))


def _spread(feature: Feature) -> list[float]:
    """Values over the training range, which crowd around the typical one."""
    reach = np.linspace(-1, 1, SEEN_VALUES) ** 3
    values = np.interp(reach, [-1, 0, 1], [feature.low, feature.typical, feature.high])
    return (values.round() if feature.whole else values).tolist()
