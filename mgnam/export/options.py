"""What can be asked of an export. The command's options have the same names."""

from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator

from mgnam.errors import InputError, did_you_mean, validated
from mgnam.explain.reason_rules import MAX_REASONS
from mgnam.phrases import listed

Target = Literal["sql", "onnx", "scorecard", "rating"]
USUAL_PDO = 20
ONLY_FOR = {
    "sql": ("dialect", "table", "server", "reasons", "cutoff"),
    "scorecard": ("base_score", "base_odds", "pdo"),
}


class Banding(BaseModel):
    """A user's say in the bands: the least share of rows in one, and edges by characteristic."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)

    min_share: Annotated[float, Field(ge=0, le=0.5)] | None = None
    edges: dict[str, list[float]] = {}

    @field_validator("edges")
    @classmethod
    def _rise(cls, edges: dict[str, list[float]]) -> dict[str, list[float]]:
        for name, own in edges.items():
            if any(lower >= upper for lower, upper in pairwise(own)):
                raise ValueError(f"those of {name!r} must rise")
        return edges


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    to: Target
    force: bool = False
    favorable: Literal[0, 1] | None = None

    dialect: str = ""
    table: str | None = None
    server: str | None = None
    reasons: Annotated[int, Field(ge=0, le=MAX_REASONS)] = 0
    cutoff: float | None = None

    # `base_score` points mean odds of `base_odds` to 1 on the favorable outcome.
    base_score: Annotated[float, Field(ge=-1e9, le=1e9)] = 600
    base_odds: Annotated[float, Field(gt=0)] = 50
    pdo: Annotated[float, Field(ge=1e-6, le=1e9)] = USUAL_PDO

    @classmethod
    def of(cls, to: str, **options: Any) -> Self:
        """An option that is None was not given."""
        given = {name: value for name, value in options.items() if value is not None}
        for name in given.keys() - cls.model_fields.keys():
            raise InputError(f"There is no option `{name}`.{did_you_mean(name, cls.model_fields)}")
        found = validated(cls, {"to": str(to).lower(), **given}, _flag)
        for target, names in ONLY_FOR.items():
            if found.to != target and given.keys() & names:
                raise InputError(f"{listed(map(_flag, names))} are for --to {target}.")
        return found


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
