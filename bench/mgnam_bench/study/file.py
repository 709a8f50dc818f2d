"""Study files: what to compare, on which data, and how."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, PrivateAttr, field_validator, model_validator

from mgnam.errors import InputError, did_you_mean
from mgnam_adapters.wrappers.blended import BUDGET
from mgnam_bench.study.sections import Section, read_toml
from mgnam_bench.study.spec import DatasetSpec

BUILT_IN_STUDIES = {
    path.stem: path for path in sorted(Path(__file__).with_name("builtin").glob("*.toml"))
}
MAX_TRIALS = 100_000
MOST_AUTO_REPEATS = 5
Repeats = Annotated[int, Field(ge=1)] | Literal["auto"]  # "auto" follows each table's size
DEFAULT_METHODS = (
    "logistic",
    "logistic-pairwise",
    "mgnam",
    "xgboost-monotone",
    "xgboost-pairwise",
    "lightgbm-monotone",
    "lightgbm-pairwise",
)
# For a new study. One that lists no methods keeps running those that it always has.
PROPOSED_METHODS = (*DEFAULT_METHODS, "mgnam-adaptive")
# An existing score gets a line onto the study's scale, which leaves the order of its rows alone.
_CALIBRATION = {"use": "logistic", "params": {"C": 1e9, "fence": 0.0}, "regime": "default"}


class MethodSpec(Section):
    name: Annotated[str, Field(min_length=1)]
    use: str
    params: dict[str, Any] = {}
    regime: Literal["default", "tuned", "blended"] | None = None  # None: tuned if the study tunes
    column: str | None = None  # that holds an existing score, which then stands as the method

    @model_validator(mode="before")
    @classmethod
    def _name_and_use_stand_for_each_other(cls, entry: Any) -> Any:
        if isinstance(entry, str):
            entry = {"use": entry}
        if isinstance(entry, dict) and entry.get("column") is not None:
            for key in (key for key, own in _CALIBRATION.items() if entry.get(key, own) != own):
                raise ValueError(f"A `column` is judged as it stands, so it has no `{key}`.")
            return {"name": entry["column"]} | _CALIBRATION | entry
        if isinstance(entry, dict) and (given := entry.get("use", entry.get("name"))):
            return {"name": given, "use": given} | entry
        return entry


class AuditSpec(Section):
    tolerance: Annotated[float, Field(ge=0)] = 1e-6
    contexts: Annotated[int, Field(ge=1, le=10_000)] = 32
    budget: Annotated[int, Field(ge=100, le=1_000_000)] = 20_000


class ProofSpec(Section):
    time_limit: Annotated[float, Field(ge=0, le=10**6)] = 2  # seconds for each fit


class TuningSpec(Section):
    trials: Annotated[int, Field(ge=0, le=1_000)] = 0


class SelectSpec(Section):
    margin: Annotated[float, Field(ge=0, le=1)] = 0.005
    allow_violations: bool = False
    guarantee: Literal["none", "approximate", "proved", "everywhere"] = "none"
    min_air: Annotated[float, Field(ge=0, le=1)] | None = None
    min_four_fifths_ratio: Annotated[float, Field(ge=0, le=1)] | None = None
    max_fpr_ratio: Annotated[float, Field(gt=0)] | None = None
    max_microseconds_per_row: Annotated[float, Field(gt=0)] | None = None


class Study(Section):
    description: str = ""
    repeats: Repeats = 5
    max_rows: Annotated[int, Field(ge=100)] | None = None
    test_size: Annotated[float, Field(gt=0, lt=1)] = 0.25
    seed: Annotated[int, Field(ge=0)] = 0
    threads: Annotated[int, Field(ge=1)] = 1
    time_limit: Annotated[float, Field(gt=0, le=10**9)] = 3600
    explain: bool = True
    figures: bool = True
    stress: list[str] = []  # methods that are also tried on few rows, and beyond their range
    methods: Annotated[list[MethodSpec], Field(min_length=1)] = [
        MethodSpec(name=name, use=name) for name in DEFAULT_METHODS
    ]
    datasets: Annotated[dict[str, DatasetSpec], Field(min_length=1)]
    audit: AuditSpec = AuditSpec()
    proof: ProofSpec = ProofSpec()
    tuning: TuningSpec = TuningSpec()
    select: SelectSpec = SelectSpec()

    _path: Path = PrivateAttr(default=Path("study.toml"))
    _every_method: list[MethodSpec] = PrivateAttr(default=[])  # of the file, even if some are run

    @field_validator("methods")
    @classmethod
    def _names_differ(cls, methods: list[MethodSpec]) -> list[MethodSpec]:
        name, count = Counter(method.name for method in methods).most_common(1)[0]
        if count > 1:
            raise ValueError(f"{name!r} is listed {count} times. Give each entry its own `name`.")
        return methods

    @model_validator(mode="after")
    def _stresses_its_own_methods(self) -> "Study":
        listed = [method.name for method in self.methods]
        for name in self.stress:
            if name not in listed:
                hint = did_you_mean(name, listed)
                raise ValueError(f"`stress` names {name!r}, which is not in `methods`.{hint}")
        return self

    @model_validator(mode="after")
    def _within_the_limit(self) -> "Study":
        repeats = MOST_AUTO_REPEATS if self.repeats == "auto" else self.repeats
        trials = len(self.datasets) * len(self.methods) * repeats
        if trials > MAX_TRIALS:
            raise ValueError(
                f"The study plans {trials:,} trials (datasets x methods x repeats), and the limit "
                f"is {MAX_TRIALS:,}. Lower `repeats`, or split the study."
            )
        return self

    @model_validator(mode="after")
    def _gives_each_regime_the_budget(self) -> "Study":
        for method in self.methods:
            if method.regime in ("tuned", "blended") and not self.tuning.trials:
                raise ValueError(
                    f"{method.name!r} is to be {method.regime}, and `tuning.trials` is 0. "
                    "Set it to the number of candidates that each method may try."
                )
            if method.regime == "blended":
                method.params[BUDGET] = self.tuning.trials
        return self

    def tuning_trials(self, method: MethodSpec) -> int:
        """The candidates to try before the method is fitted. A blend tries its own as it is."""
        return self.tuning.trials if method.regime in (None, "tuned") else 0

    @property
    def name(self) -> str:
        return self._path.stem

    @property
    def inputs(self) -> list[Path]:
        """The study's own file, and the tables that it names."""
        tables = (path for spec in self.datasets.values() for path in (spec.path, spec.test_path))
        return [self._path, *(self.folder / path.expanduser() for path in tables if path)]

    @property
    def folder(self) -> Path:
        """What the study's paths are relative to."""
        return self._path.parent

    @property
    def score_columns(self) -> list[str]:
        """Those that stand as methods. They are no features, whichever methods are run."""
        return [method.column for method in self._every_method or self.methods if method.column]

    def method(self, name: str) -> MethodSpec:
        """The study's entry of that name, or else the method that the name itself denotes."""
        listed = (method for method in self.methods if method.name == name)
        return next(listed, MethodSpec(name=name, use=name))

    def method_to_fit(self, name: str) -> MethodSpec:
        if (method := self.method(name)).column:
            raise InputError(f"{name!r} is a score that the table holds, and no model to fit.")
        return method


def load_study(
    source: str | Path,
    *,
    datasets: Sequence[str] | None = None,
    methods: Sequence[str] | None = None,
    repeats: int | None = None,
) -> Study:
    """Read a study file or a built-in study. The other arguments replace its settings."""
    path = _locate(source)
    table = read_toml(path, "a study file")
    if datasets is not None and isinstance(stated := table.get("datasets", {}), dict):
        table["datasets"] = {name: stated.get(name, {}) for name in datasets}
    if repeats is not None:
        table["repeats"] = repeats
    study = Study.checked(table, source)
    every_method = study.methods
    if methods is not None:
        table["methods"] = [study.method(name) for name in methods]
        table["stress"] = [name for name in study.stress if name in methods]
        study = Study.checked(table, source)
    study._path, study._every_method = path.resolve(), every_method
    return study


def _locate(source: str | Path) -> Path:
    if Path(source).is_file():
        return Path(source)
    if str(source) in BUILT_IN_STUDIES:
        return BUILT_IN_STUDIES[str(source)]
    raise InputError(
        f"{str(source)!r} is neither a study file nor a built-in study "
        f"({', '.join(BUILT_IN_STUDIES)}).{did_you_mean(str(source), BUILT_IN_STUDIES)}"
    )
