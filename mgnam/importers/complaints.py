"""A library's errors as plain messages. This module is cheap to import."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from mgnam.errors import InputError


@contextmanager
def _errors_of(library: str, noise: str) -> Iterator[None]:
    """The library's own complaint, without the `noise`: its clock, source line and stack."""
    try:
        yield
    except Exception as error:
        if type(error).__name__ != f"{library}Error":
            raise
        complaint = re.sub(noise, "", str(error), flags=re.DOTALL)
        raise InputError(f"{library}: {' '.join(complaint.split())}") from None


xgboost_errors = partial(_errors_of, "XGBoost", r"^\[[\d:]+\] \S+ |Stack trace.*")
lightgbm_errors = partial(_errors_of, "LightGBM", r" at /.*")
catboost_errors = partial(_errors_of, "CatBoost", r"^\S+:\d+: ")
