"""Which column does what: a study's settings, matched to a table's own names."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TypeVar

from mgnam.constraints import Constraints
from mgnam.errors import InputError
from mgnam.schema.text import Cell, fold, label
from mgnam_bench.datasets.identifiers import identifies_rows
from mgnam_bench.files.table import UNNAMED, Table
from mgnam_bench.study.spec import DatasetSpec

Value = TypeVar("Value")


@dataclass(frozen=True)
class Roles:
    target: str
    weight: str | None
    exposure: str | None
    offset: str | None
    split: str | None
    scores: dict[str, str]  # existing ones: the table's name for each of the study's
    references: dict[str, Cell | None]  # by group column; None for the largest group
    bands: dict[str, list[float]]
    features: list[str]
    categorical: list[str]
    ordered: dict[str, list[str]]
    missing: dict[str, list[Cell]]  # for every column
    special: dict[str, list[float]]  # for every column
    labels: dict[str, str]
    constraints: Constraints
    rationale: dict[str, str]
    warnings: list[str]

    @property
    def columns(self) -> list[str]:
        """Every column that is used."""
        used = (
            self.target,
            self.weight,
            self.exposure,
            self.offset,
            self.split,
            *self.scores.values(),
            *self.references,
            *self.features,
        )
        return [name for name in dict.fromkeys(used) if name is not None]


def assign_roles(table: Table, spec: DatasetSpec, score_columns: Sequence[str] = ()) -> Roles:
    def find(key: str) -> str | None:
        name = getattr(spec, key)
        return None if name is None else table.find(name, f"`{key}`")

    if (target := find("target")) is None:
        raise InputError("`target` is missing. Set it to the column to predict.")
    weight, split = find("weight"), find("split_by_group") or find("split_by_time")
    exposure, offset = find("exposure"), find("offset")
    bands = _by_column(table, spec.fairness.bands, "fairness.bands")
    named = _by_column(table, spec.fairness.groups, "fairness.groups")
    references = {name: named.get(name) for name in (*named, *bands)}
    held = ((name, table.optional(name)) for name in score_columns)
    scores = {name: str(cells.name) for name, cells in held if cells is not None}
    if target in (with_roles := (weight, exposure, offset, split, *references, *scores.values())):
        raise InputError(
            f"The target {target!r} cannot also be a weight, an exposure, an offset, a group, a "
            "split or an existing score."
        )
    if exposure is not None and exposure == weight:
        raise InputError(f"`exposure` weights each row by {exposure!r} already. Remove `weight`.")

    reasons = dict.fromkeys(table.find_all(spec.drop, "`drop`"), "is listed in `drop`")
    reasons[target] = "is the target"
    # As a feature too, the offset would move the score outside every proof.
    reasons |= {offset: "is the `offset`"} if offset else {}
    missing = _codes(table, spec.missing_values, "missing_values")
    warnings = []
    if spec.features is None:
        listed = list(table.cells.columns)
        has_role = (
            "is a weight, exposure, group, split or score column, and no `features` list names it"
        )
        reasons |= {n: has_role for n in with_roles if n and n not in reasons}
        left_out = _left_out(table, spec, [n for n in listed if n not in reasons], missing)
        warnings = [f"Column {name!r} {why}." for name, why in left_out.items()]
        reasons |= left_out
    elif target in (listed := table.find_all(spec.features, "`features`")):
        raise InputError(f"`features` lists the target {target!r}. Remove it.")
    features = [name for name in dict.fromkeys(listed) if name not in reasons]
    if not features:
        message = f"No column of {table.source} is left to be a feature."
        raise InputError(" ".join([message, *warnings]))

    is_feature = set(features)

    def constrained(name: str) -> str:
        if (found := table.find(name, "A constraint")) in is_feature:
            return found
        why = reasons.get(found, "is not listed in `features`")
        raise InputError(f"A constraint names {found!r}, which is not a feature: it {why}.")

    constraints = _constraints(spec, constrained)
    signs = constraints.signs
    rationale = _by_column(table, spec.constraints.rationale, "constraints.rationale")
    return Roles(
        target=target,
        weight=weight,
        exposure=exposure,
        offset=offset,
        split=split,
        scores=scores,
        references=references,
        bands={name: sorted(set(cuts)) for name, cuts in bands.items()},
        features=features,
        categorical=table.find_all(spec.categorical, "`categorical`"),
        ordered=_ordered(table, spec, features, missing),
        missing=missing,
        special=_codes(table, spec.special_values, "special_values"),
        labels=_by_column(table, spec.labels, "labels"),
        constraints=constraints,
        rationale={name: why for name, why in rationale.items() if name in signs},
        warnings=warnings,
    )


def _left_out(
    table: Table, spec: DatasetSpec, names: list[str], missing: dict[str, list[Cell]]
) -> dict[str, str]:
    """Those columns that are no features unless the study says so, each with the reason."""
    meant, found = _named_features(table, spec), {}
    for name in names:
        if name.startswith(UNNAMED):
            found[name] = "has no name in the header, like a row number or an id, and is left out"
        elif table.cells[name].isna().all():
            found[name] = "is empty, and is left out"
        elif name not in meant and (why := identifies_rows(table, name, missing[name])):
            found[name] = f"{why}, and is left out. If it is a feature, list it in `keep`"
    return found


def _named_features(table: Table, spec: DatasetSpec) -> set[str]:
    """The columns that the study itself treats as features."""
    stated = spec.constraints
    constrained = chain(stated.increasing, stated.decreasing, *stated.weak, *stated.strong)
    return {
        *table.find_all(spec.keep, "`keep`"),
        *table.find_all(spec.categorical, "`categorical`"),
        *table.find_all(spec.ordered, "`ordered`"),
        *table.find_all(constrained, "A constraint"),
    }


def _ordered(
    table: Table, spec: DatasetSpec, features: list[str], missing: dict[str, list[Cell]]
) -> dict[str, list[str]]:
    found = {}
    for name, stated in _by_column(table, spec.ordered, "ordered").items():
        if name not in features:
            raise InputError(f"`ordered` names {name!r}, which is not a feature.")
        found[name] = list(map(label, stated))
        counts = Counter(fold(label(cell)) for cell in (*stated, "", *set(missing[name])))
        if twice := [level for level in found[name] if counts[fold(level)] > 1]:
            raise InputError(
                f"The `ordered` level {twice[0]!r} of {name!r} is listed twice, or means missing. "
                "Give each level one place."
            )
    return found


def _by_column(table: Table, stated: dict[str, Value], key: str) -> dict[str, Value]:
    return {table.find(name, f"`{key}`"): value for name, value in stated.items()}


def _codes(
    table: Table, stated: list[Value] | dict[str, list[Value]], key: str
) -> dict[str, list[Value]]:
    if isinstance(stated, list):
        return dict.fromkeys(table.cells.columns, stated)
    return {name: [] for name in table.cells.columns} | _by_column(table, stated, key)


def _constraints(spec: DatasetSpec, find: Callable[[str], str]) -> Constraints:
    stated = spec.constraints
    return Constraints(
        increasing=map(find, stated.increasing),
        decreasing=map(find, stated.decreasing),
        weak=[list(map(find, chain)) for chain in stated.weak],
        strong=[list(map(find, chain)) for chain in stated.strong],
        bounds={find(name): ends for name, ends in stated.bounds.items()},
    )
