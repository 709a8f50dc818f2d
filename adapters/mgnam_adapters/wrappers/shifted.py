"""A fitted model with a constant added to its score."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mgnam_adapters.contract import Model, TermModel
from mgnam_adapters.shared.files import write_json
from mgnam_adapters.wrappers.derived import INNER_FOLDER

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from mgnam.explain.terms import Terms
    from mgnam.importers.forms import Plain

SHIFT_FILE = "score-shift.json"


@dataclass(frozen=True)
class Shifted(TermModel):
    inner: Model
    by: float

    @classmethod
    def load(cls, folder: Path, load_inner: Callable[[Path], Model]) -> Shifted:
        by = json.loads((folder / SHIFT_FILE).read_bytes())["by"]
        return cls(load_inner(folder / INNER_FOLDER), by)

    def score(self, X: pd.DataFrame) -> np.ndarray:
        return self.inner.score(X) + self.by

    def save(self, folder: Path) -> None:
        write_json(folder / SHIFT_FILE, {"by": self.by})
        (folder / INNER_FOLDER).mkdir()
        self.inner.save(folder / INNER_FOLDER)

    @property
    def parameters(self) -> int | None:
        return self.inner.parameters

    @property
    def certificate(self) -> dict[str, Any] | None:
        return self.inner.certificate

    def plain(self) -> Plain:
        from mgnam.importers.columns import NoPlainForm

        if (plain := self.inner.plain()).exponential:
            raise NoPlainForm(
                "Its trees multiply, and its shift is added. Use a loss with a log link."
            )
        return plain.scaled(1, self.by)

    def terms(self, X: pd.DataFrame) -> Terms | None:
        return self.inner.terms(X)

    def internals(self, X: pd.DataFrame) -> dict[str, pd.DataFrame]:
        return self.inner.internals(X)
