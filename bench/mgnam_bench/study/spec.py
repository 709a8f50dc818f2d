"""A `[datasets.NAME]` table of a study file."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from mgnam.explain.wording import ReasonSettings
from mgnam.export.options import Banding
from mgnam.fairness.decisions import DecisionRule
from mgnam.model.losses import TWEEDIE_POWER, LossName
from mgnam.schema.text import Cell, Mark
from mgnam_adapters.contract import Task
from mgnam_bench.study.sections import Section

Share = Annotated[float, Field(gt=0, lt=1)]
DateOrder = Literal["dmy", "mdy", "ymd"]


class ConstraintsSpec(Section):
    increasing: list[str] = []
    decreasing: list[str] = []
    weak: list[list[str]] = []
    strong: list[list[str]] = []
    bounds: dict[str, tuple[float, float]] = {}
    rationale: dict[str, str] = {}  # by feature; a chain's stands under its first


class FairnessSpec(Section):
    favorable: Literal[0, 1] | None = None
    threshold: Share | Literal["base-rate"] = "base-rate"
    approval_rate: Share | None = None  # sets the cutoff in place of `threshold`
    groups: dict[str, Cell] = {}
    bands: dict[str, Annotated[list[float], Field(min_length=1, max_length=100)]] = {}
    intersections: list[Annotated[list[str], Field(min_length=2)]] = []  # of those columns
    may_use: list[str] = []  # group columns that the features may hold or reveal

    @property
    def decision_rule(self) -> DecisionRule:
        threshold = self.threshold if "threshold" in self.model_fields_set else None
        return DecisionRule(self.favorable, threshold, self.approval_rate)


class Copy(Section):
    """One place that serves a published file: an address, or a package on the index."""

    url: Annotated[str, Field(pattern="^https?://")] | None = None
    wheel: Annotated[str, Field(pattern=r"^\w[\w.-]*==[\w.]+$")] | None = None
    sha256: str | None = None  # of the download; the table's own fingerprint is checked as well
    member: str | None = None
    separator: Annotated[str, Field(min_length=1, max_length=1)] = ","
    skip_rows: Annotated[int, Field(ge=0)] = 0

    @model_validator(mode="after")
    def _is_one_place(self) -> Self:
        if (self.url is None) == (self.wheel is None):
            raise ValueError("Give either `url` or `wheel`.")
        if self.wheel and not (self.sha256 and self.member):
            raise ValueError("A `wheel` needs its `sha256`, and the `member` to read.")
        return self


class PublishedFile(Section):
    name: Annotated[str, Field(pattern=r"^[^/\\]+$")]  # in the data folder
    member: str | None = None  # a pattern for the files to read from an archive
    test: bool = False  # holds the publisher's test rows
    fingerprint: Annotated[str, Field(pattern="^[0-9a-f]{64}$")] | None = None
    copies: list[Copy] = []


class Source(Section):
    """Where a published table is found, and how it is prepared."""

    files: list[PublishedFile] = []
    page: str | None = None  # where a person gets the files; by default, their first address
    header: bool = True  # without one, columns are named "0", "1" and so on
    columns: list[str] | dict[str, str] | None = None  # those kept, with any new names
    texts: list[str] = []  # columns of codes that only look like numbers
    prepare: str | None = None  # file.py:function or module:function

    @model_validator(mode="after")
    def _gives_training_rows(self) -> Self:
        if all(file.test for file in self.files) and (self.files or not self.prepare):
            raise ValueError("It needs `files` with training rows, or a `prepare` that makes them.")
        return self


class FileFormat(Section):
    """How a file was saved. What is left unset is worked out from the file."""

    encoding: str = "utf-8"
    separator: str | None = None
    decimal: Mark | None = None
    sheet: str | None = None
    header_row: Annotated[int, Field(ge=0, le=10_000)] | None = None  # 0: there is none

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
    """A table from `path` or `source`; else a declared one, with the keys set here replaced."""

    path: Path | None = None
    source: Source | None = None
    use: str | None = None  # a built-in or a declaration's file; by default, the dataset's name
    description: str = ""
    notes: list[str] = []

    target: str | None = None
    task: Task = "classification"
    loss: LossName | None = None
    tweedie_power: Annotated[float, Field(gt=1, lt=2)] = TWEEDIE_POWER
    exposure: str | None = None
    offset: str | None = None
    positive: Cell | None = None
    features: list[str] | None = None
    drop: list[str] = []
    keep: list[str] = []  # features, although they look like ids
    categorical: list[str] = []
    ordered: dict[str, Annotated[list[Cell], Field(min_length=2)]] = {}  # levels, least first
    missing_values: list[Cell] | dict[str, list[Cell]] = []
    special_values: list[float] | dict[str, list[float]] = []
    labels: dict[str, str] = {}
    reasons: ReasonSettings = ReasonSettings()
    scorecard: Banding = Banding()
    grades: Annotated[list[float], Field(max_length=100)] = []
    portfolio_rate: float | None = None
    balance: bool = True
    weight: str | None = None
    constraints: ConstraintsSpec = ConstraintsSpec()
    fairness: FairnessSpec = FairnessSpec()

    split_by_group: str | None = None
    split_by_time: str | None = None
    split_by_twins: bool | None = None  # None: wherever twins are found
    test_path: Path | None = None
    date_order: DateOrder | None = None

    @model_validator(mode="before")
    @classmethod
    def _a_loss_implies_its_task(cls, table: Any) -> Any:
        if isinstance(table, dict) and table.get("loss") not in (None, "log"):
            return {"task": "regression"} | table
        return table

    @model_validator(mode="after")
    def _has_one_table(self) -> Self:
        if self.path is not None and self.source is not None:
            raise ValueError("Rows come from one place: keep `path` or `source`.")
        return self

    @model_validator(mode="after")
    def _splits_one_way(self) -> Self:
        keys = ("split_by_group", "split_by_time", "split_by_twins", "test_path")
        if len(stated := [key for key in keys if getattr(self, key)]) > 1:
            raise ValueError(f"Rows are split one way: keep `{stated[0]}` or `{stated[1]}`.")
        return self

    @property
    def file_format(self) -> FileFormat:
        return FileFormat(**{key: getattr(self, key) for key in FileFormat.model_fields})
