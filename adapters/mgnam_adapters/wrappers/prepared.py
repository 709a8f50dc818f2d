"""What every method gets from the suite, so that none has to remember it."""

from pathlib import Path
from typing import Any

from mgnam_adapters.contract import Adapter, Model, Training, Unsupported


class Prepared(Adapter):
    """A method that declines the losses that it does not list, and takes special values."""

    takes_special_values = True

    def __init__(self, inner: Adapter, label: str) -> None:
        self.inner, self.label = inner, label
        stated = ("params", "libraries", "claims", "transparency", "losses", "defaults")
        vars(self).update({name: getattr(inner, name) for name in (*stated, "search_space")})

    def __getattr__(self, name: str) -> Any:
        if name == "inner":  # not yet there while it is unpickled
            raise AttributeError(name)
        return getattr(self.inner, name)

    def warm_up(self) -> None:
        self.inner.warm_up()

    def fit(self, training: Training) -> Model:
        from mgnam.model.losses import loss_named

        loss = loss_named(training.loss)
        if loss.name not in self.losses:
            raise Unsupported(
                f"{self.label} does not fit the {loss.name} loss. "
                f"Its `losses` are {', '.join(self.losses)}."
            )
        if loss.link == "log":
            loss.check(training.y)
        if self.inner.takes_special_values or not training.special_values:
            return self.inner.fit(training)
        from mgnam_adapters.wrappers.on_codes import fit_on_codes

        return fit_on_codes(self.inner, training)

    def load(self, folder: Path) -> Model:
        from mgnam_adapters.wrappers.on_codes import CODES_FILE, load_on_codes

        has_codes = (folder / CODES_FILE).exists()
        return load_on_codes(self.inner, folder) if has_codes else self.inner.load(folder)
