"""Dataset declarations: files that hold the keys of one `[datasets.NAME]` table.

The built-ins are those in `catalogue/`. A study names a user's own with `use`.
"""

from pathlib import Path
from typing import Any

from mgnam.errors import InputError, did_you_mean
from mgnam_adapters.usercode import is_file_reference
from mgnam_bench.study.sections import read_toml
from mgnam_bench.study.spec import DatasetSpec

BUILT_IN_DATASETS = {
    path.stem: path for path in sorted(Path(__file__).with_name("catalogue").glob("*.toml"))
}


def declaration(name: str) -> DatasetSpec:
    """All the settings of a built-in."""
    return complete(name, DatasetSpec(), Path())


def declared_in(name: str, spec: DatasetSpec) -> str | None:
    """The built-in or the file that `spec` builds on, unless it stands alone."""
    return spec.use or (name if spec.path is None and spec.source is None else None)


def complete(
    name: str, spec: DatasetSpec, folder: Path, *, users: tuple[Path, ...] = ()
) -> DatasetSpec:
    """`spec` laid over the declaration that it uses, with every path starting from its own file."""
    stated = _anchored(spec.model_dump(exclude_unset=True), folder)
    if (use := declared_in(name, spec)) is None:
        return DatasetSpec.checked(stated, "its settings")
    file = _locate(use, folder).resolve()
    if file in users:
        raise InputError(f"{file} leads back to itself. Give it a `path` or a `source`.")
    declared = DatasetSpec.checked(read_toml(file, "a dataset's declaration"), file)
    declared = complete(str(file), declared, file.parent, users=(*users, file))
    return DatasetSpec.checked(_laid_over(declared.model_dump(exclude_unset=True), stated), use)


def _locate(use: str, folder: Path) -> Path:
    if use in BUILT_IN_DATASETS:
        return BUILT_IN_DATASETS[use]
    if not use.endswith(".toml"):
        hint = did_you_mean(use, BUILT_IN_DATASETS) or " `mgnam list` shows them."
        raise InputError(f"It has no `path`, and {use!r} is not a built-in.{hint}")
    if not (file := folder / Path(use).expanduser()).is_file():
        raise InputError(f"`use` names a file that does not exist: {file}.")
    return file


def _anchored(stated: dict[str, Any], folder: Path) -> dict[str, Any]:
    for key in ("path", "test_path"):
        if stated.get(key) is not None:
            stated[key] = folder / stated[key].expanduser()
    source = stated.get("source") or {}
    if is_file_reference(source.get("prepare") or ""):
        source["prepare"] = str(folder / Path(source["prepare"]).expanduser())
    return stated


def _laid_over(declared: dict[str, Any], stated: dict[str, Any]) -> dict[str, Any]:
    """A stated key replaces the declared one, and takes along those that depend on it."""
    merged = declared | stated
    for key in ("constraints", "fairness"):
        merged[key] = declared.get(key, {}) | stated.get(key, {})
    fairness = stated.get("fairness", {})
    for key, replaced in (("threshold", "approval_rate"), ("approval_rate", "threshold")):
        if key in fairness and replaced not in fairness:
            merged["fairness"].pop(replaced, None)
    if "groups" in fairness and "bands" not in fairness:
        bands = merged["fairness"].get("bands", {})
        merged["fairness"]["bands"] = {n: bands[n] for n in bands if n in fairness["groups"]}
    if "groups" in fairness and "intersections" not in fairness:
        merged["fairness"].pop("intersections", None)
    if stated.keys() & {"path", "source"}:
        merged |= {"path": stated.get("path"), "source": stated.get("source")}
    return merged
