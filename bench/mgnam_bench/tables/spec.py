"""A `[datasets.NAME]` table of a study file."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from mgnam.errors import did_you_mean
from mgnam_adapters.contract import Task

Cell = bool | int | float | str
Mark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy", "ymd"]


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


class FileFormat(Section):
    """How a file was saved. What is left unset is worked out from the file."""

    encoding: str = "utf-8"
    separator: str | None = None
    decimal: Mark | None = None
    sheet: str | None = None
    header_row: Annotated[int, Field(ge=1, le=10_000)] | None = None

    @field_validator("separator")
    @classmethod
    def _is_one_character(cls, separator: str | None) -> str | None:
        if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
            raise ValueError(f'{separator!r} is not one character, as ";" and "\\t" are.')
        return separator

    @field_validator("encoding")
    @classmethod
    def _is_known(cls, encoding: str) -> str:
        try:
            "a".encode(encoding)
        except (LookupError, ValueError):
            raise ValueError(
                f'{encoding!r} is not a text encoding, as "cp1252" and "utf-16" are.'
            ) from None
        return encoding


class DatasetSpec(FileFormat):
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
    date_order: DateOrder | None = None

    @model_validator(mode="after")
    def _splits_one_way(self) -> Self:
        keys = ("split_by_group", "split_by_time", "test_path")
        if len(stated := [key for key in keys if getattr(self, key) is not None]) > 1:
            raise ValueError(f"Rows are split one way: keep `{stated[0]}` or `{stated[1]}`.")
        return self

    @property
    def file_format(self) -> FileFormat:
        return FileFormat(**{key: getattr(self, key) for key in FileFormat.model_fields})
