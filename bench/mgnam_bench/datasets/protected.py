"""The columns that are named like a trait which the law usually protects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from mgnam.schema.text import label
from mgnam_bench.files.cells import words

_TRAITS = {
    "age", "asian", "black", "caste", "citizen", "citizenship", "disability", "disabled", "ethnic",
    "ethnicity", "female", "foreign", "gender", "hispanic", "latino", "male", "marital", "marriage",
    "married", "minority", "nationality", "orientation", "pregnancy", "pregnant", "race",
    "religion", "sex", "veteran", "white",
}  # fmt: skip
# What else has an age.
_THINGS = {
    "account", "acct", "building", "car", "credit", "file", "home", "house", "housing", "licence",
    "license", "lic", "line", "loan", "policy", "property", "roof", "trade", "veh", "vehicle",
}  # fmt: skip
_AGE_CUTS = (25, 62)
_MOST_GROUPS = 12


@dataclass(frozen=True)
class Suggestion:
    references: dict[str, str] = field(default_factory=dict)  # each column's commonest value
    bands: dict[str, list[int]] = field(default_factory=dict)

    @property
    def columns(self) -> list[str]:
        return [*self.references, *self.bands]


def suggest_groups(
    columns: Mapping[str, pd.Series], codes: Mapping[str, Sequence[int]]
) -> Suggestion:
    """`codes` are those numbers of a column that are no amounts."""
    found = Suggestion()
    for name, column in columns.items():
        named = set(words(name))
        if not named & _TRAITS or (named & _TRAITS == {"age"} and named & _THINGS):
            continue
        if 2 <= column.nunique() <= _MOST_GROUPS:
            found.references[name] = label(column.value_counts().index[0])
        elif "age" in named and column.dtype.kind == "f":
            ages = column[~column.isin(codes.get(name, ()))]
            cuts = [cut for cut in _AGE_CUTS if ages.min() < cut <= ages.max()]
            if cuts and 18 <= ages.median() <= 90:
                found.bands[name] = cuts
    return found
