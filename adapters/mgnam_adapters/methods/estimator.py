"""Any scikit-learn estimator as a method."""

import inspect
import pickle
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from mgnam.errors import InputError
from mgnam.importers.columns import NoPlainForm
from mgnam.importers.forms import Plain
from mgnam.importers.inputs import Outside
from mgnam.importers.models import read_model
from mgnam.parameters import check_params
from mgnam_adapters.contract import EVERY_LOSS, Adapter, Library, Model, Training, Unsupported
from mgnam_adapters.shared.encoding import Encoder
from mgnam_adapters.shared.files import read_json, write_json

ENCODER_FILE = "encoder.json"
ESTIMATOR_FILE = "estimator.pickle"
# Keeps a certain prediction's log-odds finite, and its rounding error under the audit's tolerance.
LEAST_PROBABILITY = 1e-9
LEAST_MEAN = 1e-30


class EstimatorAdapter(Adapter):
    """Fits an estimator on a frame of finite numbers in raw units. It claims nothing."""

    libraries = (Library("scikit-learn", "sklearn"),)
    losses = EVERY_LOSS

    def __init__(self, found: Any, label: str, params: Mapping[str, Any]) -> None:
        """`found` is an estimator, its class, or a function that returns one."""
        super().__init__(**params)
        self.label = label
        self.estimator = _build(found, label, params)

    def fit(self, training: Training) -> Model:
        estimator = clone(self.estimator, safe=False)
        output = self._output(training)
        if hasattr(estimator, "get_params"):
            unseeded = _unseeded(estimator.get_params())
            estimator.set_params(**dict.fromkeys(unseeded, training.seed % 2**32))
        relative = training.relative_weights
        weights = {} if relative is None else {self._weight_key(): relative}
        loss = training.objective
        y = training.y.astype(int) if loss.classifies else training.y
        encoder = Encoder.fit(training.X)
        estimator.fit(_frame(encoder, training.X), y, **weights)
        return EstimatorModel(encoder, estimator, output, loss.link == "log")

    def load(self, folder: Path) -> Model:
        """This unpickles, so it runs whatever code the folder holds."""
        stored = read_json(folder / ENCODER_FILE)
        estimator = pickle.loads((folder / ESTIMATOR_FILE).read_bytes())
        encoder = Encoder.from_dict(stored["encoder"])
        return EstimatorModel(encoder, estimator, stored["output"], stored.get("log_link", False))

    def _output(self, training: Training) -> str:
        """The name of the estimator's method that gives scores."""
        estimator = self.estimator
        offered = [n for n in ("predict_proba", "decision_function") if hasattr(estimator, n)]
        has_tags = hasattr(estimator, "__sklearn_tags__")
        if not training.objective.classifies:
            if offered or (has_tags and is_classifier(estimator)):
                raise Unsupported(f"{self.label} is a classifier, and the task is regression.")
            return "predict"
        if has_tags and is_regressor(estimator):
            raise Unsupported(f"{self.label} is a regressor, and the task is classification.")
        if not offered:
            raise Unsupported(
                f"{self.label} gives no scores: it needs `predict_proba` or `decision_function`."
            )
        return offered[0]

    def _weight_key(self) -> str:
        prefix, last = "", self.estimator
        while isinstance(last, Pipeline):
            name, last = last.steps[-1]
            prefix += f"{name}__"
        if not has_fit_parameter(last, "sample_weight"):
            raise Unsupported(f"The rows have weights, and {self.label} takes no `sample_weight`.")
        return f"{prefix}sample_weight"


@dataclass(frozen=True)
class EstimatorModel(Model):
    encoder: Encoder
    estimator: Any
    output: str
    log_link: bool = False  # it predicts a mean, of which the score is the logarithm

    def score(self, X: pd.DataFrame) -> np.ndarray:
        return self._scores(_frame(self.encoder, X))

    def _scores(self, encoded: pd.DataFrame) -> np.ndarray:
        given = getattr(self.estimator, self.output)(encoded)
        values = np.asarray(given, dtype=np.float64).reshape(len(encoded), -1)[:, -1]
        if self.log_link:
            if (values < 0).any():
                raise Unsupported(
                    f"The estimator predicts a mean of {values.min():.3g}, and the study's loss "
                    "takes none below zero. Give it a Poisson, gamma or Tweedie loss of its own."
                )
            return np.log(np.maximum(values, LEAST_MEAN))
        if self.output != "predict_proba":
            return values
        probability = np.clip(values, LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
        return np.log(probability) - np.log1p(-probability)

    def inner_model(self) -> Outside:
        """A forest adds up probabilities or means, and the score is their log-odds or log."""
        names = self.encoder.names
        inner = read_model(self.estimator, self._probes())
        made = dict(zip(names, self.encoder.plain_columns(), strict=True))
        return Outside(
            lambda X: inner.score(_frame(self.encoder, X)),
            lambda: inner.plain().after(made),
            notes=inner.notes,
            prediction=self.score,
        )

    def plain(self) -> Plain:
        probes = self._probes()
        own = read_model(self.estimator, probes).score(probes)
        if not np.allclose(own, self._scores(probes), rtol=1e-4, atol=1e-4):
            raise NoPlainForm("The estimator adds up probabilities or means, and not scores.")
        return self.inner_model().plain()

    def _probes(self) -> pd.DataFrame:
        return pd.DataFrame(np.zeros((1, len(self.encoder.names))), columns=self.encoder.names)

    def save(self, folder: Path) -> None:
        stored = {
            "encoder": self.encoder.to_dict(),
            "output": self.output,
            "log_link": self.log_link,
        }
        write_json(folder / ENCODER_FILE, stored)
        try:
            (folder / ESTIMATOR_FILE).write_bytes(cloudpickle.dumps(self.estimator))
        except (pickle.PicklingError, TypeError) as error:
            raise Unsupported(f"The fitted estimator cannot be pickled: {error}.") from None


def _build(found: Any, label: str, params: Mapping[str, Any]) -> Any:
    is_instance = hasattr(found, "fit") and not inspect.isclass(found)
    try:
        if is_instance:
            settable = found.get_params() if hasattr(found, "get_params") else {}
            check_params(label, params, dict.fromkeys(settable, object))
            estimator = clone(found).set_params(**params) if params else found
        else:
            estimator = _call(found, label, params) if callable(found) else found
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{label} cannot be created: {type(error).__name__}: {error}") from None
    if not hasattr(estimator, "fit"):
        raise InputError(
            f"{label} is not a method: it must be a subclass of mgnam_adapters.Adapter, or a "
            "scikit-learn estimator, with `fit`."
        )
    return estimator


def _call(make: Any, label: str, params: Mapping[str, Any]) -> Any:
    accepted = inspect.signature(make).parameters
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in accepted.values()):
        check_params(label, params, dict.fromkeys(accepted, object))
    return make(**params)


def _unseeded(params: Mapping[str, Any]) -> list[str]:
    seeds = (name for name in params if name.rpartition("__")[2] == "random_state")
    return [name for name in seeds if params[name] is None]


def _frame(encoder: Encoder, X: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(encoder.transform(X), columns=encoder.names, copy=False)
