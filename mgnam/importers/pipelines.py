"""A scikit-learn pipeline: its last step's plain form, behind columns that stand for the others."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from mgnam.importers.columns import Blank, Column, Feature, NoPlainForm
from mgnam.importers.forms import Plain
from mgnam.importers.inputs import Outside, features_for, prediction_of
from mgnam.importers.overrides import libraries_of
from mgnam.importers.preprocessing import Preprocessing, Text, missing_marker
from mgnam.importers.wrappers import Wrapper


def read_pipeline(
    pipeline: Pipeline, X: pd.DataFrame, read: Callable[[Any, pd.DataFrame], Outside]
) -> Outside:
    """`read` reads the last step."""
    *steps, last = (step for _, step in pipeline.steps if not _passes_through(step))
    if not steps:
        return read(last, X)
    stored = getattr(steps[0], "feature_names_in_", None)
    names = features_for(stored, getattr(steps[0], "n_features_in_", X.shape[1]), X)
    preprocessing = Preprocessing(X[names])
    made = preprocessing.through_all(steps)
    markers = {name: missing_marker(X[name]) for name in names if X[name].dtype == object}

    def as_given(rows: pd.DataFrame) -> Any:
        """To an imputer or an encoder, None and NaN are different things."""
        rows = rows[names].copy()
        for name, marker in markers.items():
            rows[name] = rows[name].astype(object).where(rows[name].notna(), marker)
        return rows.to_numpy() if stored is None else rows.set_axis(stored, axis=1)

    def transformed(rows: pd.DataFrame) -> Any:
        table = as_given(rows)
        for step in steps:
            table = step.transform(table)
        return table

    try:
        table = transformed(X)
    except ValueError as error:
        raise NoPlainForm(f"The pipeline cannot take these rows: {error}") from None
    zero_is_missing = issparse(table) and "xgboost" in libraries_of(last)
    frame = _as_frame(table, zero_is_missing)
    if len(made) != frame.shape[1]:
        raise NoPlainForm("The pipeline's steps make other columns than were read from them.")
    inner = read(last, frame)

    def plain() -> Plain:
        form = inner.plain()
        by_name = dict(zip(frame, made, strict=True))
        read_names = (name for column in form.columns for name in column.features)
        columns = {name: _column(by_name[name], zero_is_missing) for name in read_names}
        return replace(form.after(columns), special_values=preprocessing.special_values)

    predict = None if isinstance(last, Wrapper) else prediction_of(pipeline)  # ours may turn it
    return Outside(
        lambda rows: inner.score(_as_frame(transformed(rows), zero_is_missing)),
        plain,
        names,
        named=stored is not None,
        notes=inner.notes,
        prediction=predict and (lambda rows: predict(as_given(rows))),
        closed=tuple(preprocessing.closed),
    )


def _passes_through(step: Any) -> bool:
    if isinstance(step, FunctionTransformer):
        return step.func is None and not step.validate
    return step in (None, "passthrough")


def _as_frame(table: Any, zero_is_missing: bool) -> pd.DataFrame:
    if isinstance(table, pd.DataFrame):
        return table
    values = table.toarray() if issparse(table) else np.asarray(table)
    values = np.where(values == 0, np.nan, values) if zero_is_missing else values
    return pd.DataFrame(values).infer_objects().add_prefix("x")


def _column(made: Column | Text, zero_is_missing: bool) -> Column:
    if isinstance(made, Text):
        if made.is_changed:
            raise NoPlainForm(f"The pipeline fills in {made.name!r}, and does not encode it.")
        return Feature(made.name)
    return Blank(made, (0.0,)) if zero_is_missing else made
