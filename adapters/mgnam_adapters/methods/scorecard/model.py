"""A fitted scorecard: the card that `mgnam.export` writes, as a model of its own."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel

from mgnam.compat.scorecards import card_of_format_1
from mgnam.explain.shapes import frame_shapes
from mgnam.explain.terms import Terms
from mgnam.export.scorecard import Card
from mgnam.importers.forms import Plain
from mgnam_adapters.contract import TermModel

MODEL_FILE = "scorecard.json"


class Stored(BaseModel):
    format: Literal[2] = 2
    card: Card


@dataclass(frozen=True)
class ScorecardModel(TermModel):
    card: Card

    @classmethod
    def load(cls, folder: Path) -> ScorecardModel:
        stored = json.loads((folder / MODEL_FILE).read_bytes())
        return cls(card_of_format_1(stored) if stored["format"] == 1 else Stored(**stored).card)

    def save(self, folder: Path) -> None:
        (folder / MODEL_FILE).write_bytes(Stored(card=self.card).model_dump_json(indent=1).encode())

    def score(self, X: pd.DataFrame) -> np.ndarray:
        return self.card.scores(X)

    @property
    def parameters(self) -> int:
        """Levels that share a bin count once."""
        return 1 + sum(len({*part.effects} - {0}) for part in self.card.characteristics)

    def plain(self) -> Plain:
        return self.card.plain()

    def terms(self, X: pd.DataFrame) -> Terms:
        parts = zip(self.card.characteristics, self.card.cells(X), strict=True)
        return {(part.feature,): np.take(part.effects, cells) for part, cells in parts}

    def internals(self, X: pd.DataFrame) -> dict[str, pd.DataFrame]:
        return {"shapes": frame_shapes(self.score, self.terms, X, self.card.codes)}
