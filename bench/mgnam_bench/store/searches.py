"""`alternatives.json`: all that a search for fairer models tried. A new field needs a default."""

from math import nan
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from mgnam.errors import InputError, did_you_mean
from mgnam.phrases import listed
from mgnam_bench.datasets.variants import Variant

SEARCH_FILE = "alternatives.json"

Interval = tuple[float, float, float]  # the mean, then the ends of its 95% interval


class Stored(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="strings")


class GroupFigures(Stored):
    """A reference group has no ratios."""

    air: Interval = (nan, nan, nan)
    fpr_ratio: float = nan
    fnr_ratio: float = nan
    predicted: float  # the mean probability
    observed: float


class Tested(Stored):
    """Means over the test sets. A change is against the method as it stands, on the same rows."""

    accuracy: float
    log_loss: float
    calibration_slope: float
    worst_group: str
    lowest_air: float
    lowest_four_fifths_ratio: float
    approval_rate: float
    cutoff: float
    accuracy_change: Interval
    air_change: Interval
    first_split_changes: tuple[float, float]  # of the two, on rows that the search never saw
    groups: dict[str, GroupFigures]
    status: str  # the weakest of its certificates


class Tried(Stored):
    name: str
    variant: Variant
    validation_accuracy: float = nan
    validation_lowest_air: float = nan
    verdict: str
    tested: Tested | None = None


class Search(Stored):
    """One dataset's. The first candidate is the method as it stands."""

    favorable: Literal[0, 1]
    approval_rate: float
    margin: float
    validation_rows: int
    test_sets: str
    candidates: list[Tried]
    recommended: str | None  # None: no change
    reason: str
    unjudged_groups: list[str]
    notes: list[str]

    @property
    def tested(self) -> list[tuple[Tried, Tested]]:
        return [(tried, tried.tested) for tried in self.candidates if tried.tested]

    def candidate(self, name: str) -> Tried:
        names = [tried.name for tried in self.candidates]
        if name not in names:
            hint = did_you_mean(name, names) or f" It has {listed(names)}."
            raise InputError(f"The search has no candidate {name!r}.{hint}")
        return self.candidates[names.index(name)]


class Searches(Stored):
    format: Literal[1] = 1
    study: str
    method: str
    use: str
    params: dict[str, Any]
    datasets: dict[str, Search]
    skipped_datasets: dict[str, str]  # name: why
    failures: list[str]

    @classmethod
    def read(cls, folder: Path) -> "Searches":
        try:
            return cls.model_validate_json((folder / SEARCH_FILE).read_bytes())
        except (FileNotFoundError, NotADirectoryError, ValidationError):
            raise InputError(
                f"{folder} has no {SEARCH_FILE} that this release can read. "
                "`mgnam alternatives` writes one."
            ) from None
