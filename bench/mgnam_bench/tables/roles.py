"""Which column does what: a study's settings, matched to a table's own names."""

from collections.abc import Callable
from dataclasses import dataclass

from mgnam.constraints import Constraints
from mgnam.errors import InputError
from mgnam_bench.tables.limits import MAX_GROUP_SIZE, require_within
from mgnam_bench.tables.spec import Cell, DatasetSpec
from mgnam_bench.tables.table import UNNAMED, Table


@dataclass(frozen=True)
class Roles:
    target: str
    weight: str | None
    split: str | None
    references: dict[str, Cell]  # by group column
    features: list[str]
    categorical: list[str]
    missing: dict[str, list[Cell]]  # for every column
    constraints: Constraints
    warnings: list[str]

    @property
    def columns(self) -> list[str]:
        """Every column that is used."""
        used = (self.target, self.weight, self.split, *self.references, *self.features)
        return [name for name in dict.fromkeys(used) if name is not None]


def assign_roles(table: Table, spec: DatasetSpec) -> Roles:
    def find(key: str) -> str | None:
        name = getattr(spec, key)
        return None if name is None else table.find(name, f"`{key}`")

    if (target := find("target")) is None:
        raise InputError("`target` is missing. Set it to the column to predict.")
    weight, split = find("weight"), find("split_by_group") or find("split_by_time")
    references = {
        table.find(name, "`fairness.groups`"): value for name, value in spec.fairness.groups.items()
    }
    if target in (weight, split, *references):
        raise InputError(f"The target {target!r} cannot also be a weight, a group or a split.")

    reasons = dict.fromkeys(table.find_all(spec.drop, "`drop`"), "is listed in `drop`")
    reasons[target] = "is the target"
    warnings = []
    if spec.features is None:
        listed = list(table.cells.columns)
        has_role = "is a weight, group or split column, and no `features` list names it"
        reasons |= {n: has_role for n in (weight, split, *references) if n and n not in reasons}
        unusable = {n: why for n in listed if n not in reasons and (why := _unusable(table, n))}
        warnings = [f"Column {name!r} {why}, and is left out." for name, why in unusable.items()]
        reasons |= unusable
    elif target in (listed := table.find_all(spec.features, "`features`")):
        raise InputError(f"`features` lists the target {target!r}. Remove it.")
    features = [name for name in dict.fromkeys(listed) if name not in reasons]
    if not features:
        raise InputError(f"No column of {table.source} is left to be a feature.")

    def constrained(name: str) -> str:
        if (found := table.find(name, "A constraint")) in features:
            return found
        why = reasons.get(found, "is not listed in `features`")
        raise InputError(f"A constraint names {found!r}, which is not a feature: it {why}.")

    return Roles(
        target=target,
        weight=weight,
        split=split,
        references=references,
        features=features,
        categorical=table.find_all(spec.categorical, "`categorical`"),
        missing=_missing_codes(table, spec),
        constraints=_constraints(spec, constrained),
        warnings=warnings,
    )


def _unusable(table: Table, name: str) -> str | None:
    if name.startswith(UNNAMED):
        return "has no name in the header, like a row number or an id"
    return "is empty" if table.cells[name].isna().all() else None


def _missing_codes(table: Table, spec: DatasetSpec) -> dict[str, list[Cell]]:
    if isinstance(spec.missing_values, list):
        return dict.fromkeys(table.cells.columns, spec.missing_values)
    stated = {table.find(n, "`missing_values`"): codes for n, codes in spec.missing_values.items()}
    return {name: stated.get(name, []) for name in table.cells.columns}


def _constraints(spec: DatasetSpec, find: Callable[[str], str]) -> Constraints:
    stated = spec.constraints
    constraints = Constraints(
        increasing=map(find, stated.increasing),
        decreasing=map(find, stated.decreasing),
        weak=[list(map(find, chain)) for chain in stated.weak],
        strong=[list(map(find, chain)) for chain in stated.strong],
        bounds={find(name): ends for name, ends in stated.bounds.items()},
    )
    for group in constraints.groups:
        subject = f"The group that pairs link to {group.features[0]!r}"
        require_within(MAX_GROUP_SIZE, len(group.features), subject, "features", "Split it.")
    return constraints
