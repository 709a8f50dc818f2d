"""Reading a model file back as an estimator."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Any

import numpy as np

from mgnam.constraints import Constraints
from mgnam.errors import InputError
from mgnam.estimators import model_file
from mgnam.estimators.certified import Certified
from mgnam.estimators.predictors import ClassPredictor, ValuePredictor
from mgnam.estimators.settings import ESTIMATORS, SETTINGS


def load(path: str | os.PathLike[str]) -> Any:
    """Read the estimator that `save` wrote. Its certificate is proved again from the weights.

    Loading, scoring and explaining import neither torch nor scikit-learn.

    Parameters
    ----------
    path
        The model file.
    """
    try:
        stored = model_file.read(Path(path))
        if stored.estimator not in ESTIMATORS or not stored.settings.keys() <= SETTINGS.keys():
            raise LookupError(stored.estimator)
        declared = None if stored.declared is None else Constraints(**stored.declared)
        classes = None if stored.classes is None else np.array(stored.classes, stored.classes_dtype)
        loaded = _LoadedRegressor() if classes is None else _LoadedClassifier()
        vars(loaded).update(stored.settings, constraints=declared, _estimator=stored.estimator)
        constraints = Constraints(**stored.constraints)
        loaded._adopt(stored.fit, constraints, classes, stored.labels, stored.named)
        loaded._positive = stored.positive
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, StopIteration) as error:
        raise InputError(f"{path} is damaged: it does not describe a model.") from error
    return loaded._completed() if "sklearn.base" in sys.modules else loaded


class _Loaded(Certified):
    """An estimator without its scikit-learn half, which takes seconds to import.

    It passes `isinstance`, and turns into the whole estimator when anything asks for more, as
    `clone`, `pickle` and `fit` do.
    """

    _estimator: str

    def _completed(self) -> Any:
        vars(object)["__class__"].__set__(self, self.__class__)
        del self._estimator
        return self

    def _name(self) -> str:
        return self._estimator

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        from mgnam.estimators.networks import BY_NAME

        return BY_NAME[self._estimator]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._completed(), name)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self._completed().__reduce_ex__(protocol)

    def __repr__(self) -> str:
        return repr(self._completed())


class _LoadedClassifier(_Loaded, ClassPredictor): ...


class _LoadedRegressor(_Loaded, ValuePredictor): ...
