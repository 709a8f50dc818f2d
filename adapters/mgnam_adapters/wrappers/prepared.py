"""What every method gets from the suite, so that none has to remember it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mgnam_adapters.contract import Adapter, Model, Training, Unsupported
from mgnam_adapters.wrappers.around import Around
from mgnam_adapters.wrappers.on_codes import ModelOnCodes, fit_on_codes
from mgnam_adapters.wrappers.shifted import Shifted


class Prepared(Around):
    """A method that declines a loss or an offset that it cannot fit, and takes special values."""

    takes_special_values = True

    def __init__(self, inner: Adapter, label: str) -> None:
        super().__init__(inner)
        self.label = label

    def __getattr__(self, name: str) -> Any:
        if name == "inner":  # not yet there while it is unpickled
            raise AttributeError(name)
        return getattr(self.inner, name)

    def merge(
        self, models: Sequence[Model], weights: Sequence[float], training: Training
    ) -> Model | None:
        has_codes = training.special_values and not self.inner.takes_special_values
        return None if has_codes else self.inner.merge(models, weights, training)

    def fit(self, training: Training) -> Model:
        loss = training.objective
        if loss.name not in self.losses:
            raise Unsupported(
                f"{self.label} does not fit the {loss.name} loss. "
                f"Its `losses` are {', '.join(self.losses)}."
            )
        if training.offset is not None and not self.takes_offset:
            raise Unsupported(
                f"{self.label} takes no offset. The MGNAMs, the linear models and the boosters do."
            )
        if training.steering is not None:
            from mgnam_adapters.wrappers.steered import steered  # it loads scikit-learn

            training = steered(training, training.steering, self.takes_offset)
        if loss.link == "log":
            loss.check(training.y)
        if self.inner.takes_special_values or not training.special_values:
            return self.inner.fit(training)
        return fit_on_codes(self.inner, training)

    def load(self, folder: Path) -> Model:
        if (folder / Shifted.plan_file).exists():
            return Shifted.load(folder, self.load)
        if (folder / ModelOnCodes.plan_file).exists():
            return ModelOnCodes.load(folder, self.inner.load)
        return self.inner.load(folder)
