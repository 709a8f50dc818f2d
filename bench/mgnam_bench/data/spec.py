"""A `[datasets.NAME]` table of a study file."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from mgnam.errors import did_you_mean
from mgnam_adapters.contract import Task

Cell = bool | int | float | str


class Section(BaseModel):
    """A table of the study file, in which an unknown key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _suggest_for_unknown_keys(cls, table: Any) -> Any:
        for key in table if isinstance(table, dict) else ():
            if key not in cls.model_fields:
                known = f" The keys here are {', '.join(cls.model_fields)}."
                raise ValueError(
                    f"Unknown key {key!r}.{did_you_mean(key, cls.model_fields) or known}"
                )
        return table


class ConstraintsSpec(Section):
    increasing: list[str] = []
    decreasing: list[str] = []
    weak: list[list[str]] = []
    strong: list[list[str]] = []
    bounds: dict[str, tuple[float, float]] = {}


class FairnessSpec(Section):
    favorable: Literal[0, 1] = 0
    threshold: Annotated[float, Field(gt=0, lt=1)] | Literal["base-rate"] = 0.5
    groups: dict[str, Cell] = {}


class DatasetSpec(Section):
    """A user's table if it has a `path`; otherwise a built-in, with the keys it sets replaced."""

    path: Path | None = None
    target: str | None = None
    task: Task = "classification"
    positive: Cell | None = None
    features: list[str] | None = None
    drop: list[str] = []
    categorical: list[str] = []
    missing_values: list[Cell] | dict[str, list[Cell]] = []
    weight: str | None = None
    constraints: ConstraintsSpec = ConstraintsSpec()
    fairness: FairnessSpec = FairnessSpec()

    split_by_group: str | None = None
    split_by_time: str | None = None
    test_path: Path | None = None
