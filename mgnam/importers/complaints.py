"""A library's errors as plain messages. This module is cheap to import."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from mgnam.errors import InputError


@contextmanager
def xgboost_errors() -> Iterator[None]:
    """XGBoost's own complaint, without its clock, source line and stack."""
    from xgboost.core import XGBoostError

    try:
        yield
    except XGBoostError as error:
        complaint = re.sub(r"^\[[\d:]+\] \S+ ", "", str(error).partition("Stack trace")[0])
        raise InputError(f"XGBoost: {' '.join(complaint.split())}") from None


@contextmanager
def lightgbm_errors() -> Iterator[None]:
    """LightGBM's own complaint, without its source line."""
    from lightgbm.basic import LightGBMError

    try:
        yield
    except LightGBMError as error:
        raise InputError(f"LightGBM: {str(error).partition(' at /')[0].strip()}") from None


@contextmanager
def catboost_errors() -> Iterator[None]:
    """CatBoost's own complaint, without its source line."""
    from catboost import CatBoostError

    try:
        yield
    except CatBoostError as error:
        complaint = re.sub(r"^\S+:\d+: ", "", str(error))
        raise InputError(f"CatBoost: {complaint}") from None
