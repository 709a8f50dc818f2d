"""The `reasons` key of a study: groups under a code, words for special values, and who gets any."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from mgnam.errors import InputError, did_you_mean
from mgnam.explain.reason_rules import MISSING, Cause, ReasonRules
from mgnam.model.losses import Link
from mgnam.schema.columns import ColumnSchema
from mgnam.schema.text import number_in

Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
_STRICT = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


class ReasonGroup(BaseModel):
    model_config = _STRICT

    wording: Words
    features: Annotated[list[str], Field(min_length=1)]


class ReasonSettings(BaseModel):
    """This is stored in a model's manifest, so a new field needs a default."""

    model_config = _STRICT

    groups: dict[Words, ReasonGroup] = {}  # by code
    # Words for a value in every feature that can hold it, or by feature a table of those.
    values: dict[str, Words | dict[str, Words]] = {}
    least_effect: Annotated[float, Field(ge=0)] | None = None  # in score; by default, the link's
    declined_only: bool = False

    def rules(
        self,
        columns: Sequence[ColumnSchema],
        favorable: int,
        link: Link,
        cutoff: float | None = None,
    ) -> ReasonRules:
        """For a model of these columns. Only rows that are declined at a `cutoff` get reasons."""
        if cutoff is not None:
            link.require_mean(cutoff, "The cutoff")
        labels = {column.name: column.label for column in columns if column.label}
        plain = ReasonRules.plain([column.name for column in columns], favorable, link, labels)
        grouped = self._grouped(columns)
        return replace(
            plain,
            causes=tuple(dict.fromkeys(grouped.get(c.features[0], c) for c in plain.causes)),
            value_words=self._value_words(columns),
            least_effect=plain.least_effect if self.least_effect is None else self.least_effect,
            cutoff=cutoff,
        )

    def check(self, columns: Sequence[ColumnSchema], states_cutoff: bool) -> None:
        """Refuse what does not fit a dataset, before anything is trained on it."""
        self._grouped(columns)
        self._value_words(columns)
        if self.declined_only and not states_cutoff:
            raise InputError(
                "`reasons.declined_only` needs a classifier's cutoff, to know who is declined. "
                "State `fairness.threshold` or `fairness.approval_rate`."
            )

    def among(self, columns: Sequence[ColumnSchema]) -> Self:
        """What still applies once every other feature is left out."""
        names, groups = {column.name for column in columns}, {}
        for code, group in self.groups.items():
            if features := [name for name in group.features if name in names]:
                groups[code] = ReasonGroup(wording=group.wording, features=features)

        def applies(key: str) -> bool:
            if isinstance(self.values[key], dict):
                return key in names
            return any(_value(column, key) is not None for column in columns)

        values = {key: words for key, words in self.values.items() if applies(key)}
        return self.model_copy(update={"groups": groups, "values": values})

    def _grouped(self, columns: Sequence[ColumnSchema]) -> dict[str, Cause]:
        """The group of each feature that has one."""
        grouped: dict[str, Cause] = {}
        for code, group in self.groups.items():
            for name in group.features:
                _column(name, columns, f"groups.{code}")
                if name in grouped and grouped[name].code != code:
                    raise InputError(
                        f"`reasons.groups` has {name!r} under both {grouped[name].code} and "
                        f"{code}. A feature can be in one group."
                    )
                grouped[name] = Cause(tuple(dict.fromkeys(group.features)), group.wording, code)
        return grouped

    def _value_words(self, columns: Sequence[ColumnSchema]) -> dict[str, dict[float | str, str]]:
        words: dict[str, dict[float | str, str]] = {}
        for among, written, text in self._worded(columns):
            found = [(column.name, _value(column, written)) for column in among]
            if not (holders := [(name, value) for name, value in found if value is not None]):
                whose = repr(among[0].name) if len(among) == 1 else "any feature"
                raise InputError(
                    f"`reasons.values` words {written!r}, which is no level and no special value "
                    f"of {whose}. List a code under `special_values`. A missing value, and any "
                    f"code under `missing_values`, is worded as `{MISSING}`."
                )
            for name, value in holders:
                words.setdefault(name, {})[value] = text
        return words

    def _worded(
        self, columns: Sequence[ColumnSchema]
    ) -> Iterator[tuple[Sequence[ColumnSchema], str, str]]:
        """Columns, a value and its words. A feature's own come last, and replace the general."""
        for written, text in self.values.items():
            if isinstance(text, str):
                yield columns, written, text
        for name, own in self.values.items():
            if isinstance(own, dict):
                column = _column(name, columns, "values")
                yield from (([column], written, text) for written, text in own.items())


def _column(name: str, columns: Sequence[ColumnSchema], key: str) -> ColumnSchema:
    known = {column.name: column for column in columns}
    if name not in known:
        hint = did_you_mean(name, known)
        raise InputError(f"`reasons.{key}` names {name!r}, which is not a feature.{hint}")
    return known[name]


def _value(column: ColumnSchema, written: str) -> float | str | None:
    """The level, special value or MISSING that this text stands for in the column, if any."""
    if column.levels is not None and (position := column.known.position(written)) >= 0:
        return column.levels[position]
    if written == MISSING:
        return MISSING
    number = number_in(written)
    return float(number) if number is not None and float(number) in column.special_values else None
