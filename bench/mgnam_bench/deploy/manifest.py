"""`manifest.json`: what a model folder says about its model.

Stored folders must load in every later release: a new field needs a default, and any other change,
here or in a method's own files, needs a new `FORMAT` with a migration.
"""

from typing import Any, Literal

from pydantic import BaseModel

from mgnam.constraints import Kind
from mgnam_adapters.claims import Guarantee
from mgnam_adapters.contract import Task
from mgnam_bench.store.records import AuditLine, Counterexample
from mgnam_bench.tables.schema import TableSchema

FORMAT = 1


class Manifest(BaseModel):
    format: int = FORMAT
    fitted: str
    libraries: dict[str, str | None]

    method: str
    use: str
    params: dict[str, Any]  # those stated or tuned
    defaults: dict[str, Any]  # for the rest
    tuned: dict[str, Any]
    seed: int
    claims: dict[Kind, str]
    guarantees: dict[Kind, Guarantee]

    dataset: str
    fingerprint: str
    rows: int
    task: Task
    target: str
    positive: str | None
    favorable: Literal[0, 1]
    table: TableSchema
    had_missing: list[str]  # the features with missing values in training
    constraints: dict[str, Any]  # the arguments of Constraints

    audit: list[AuditLine]
    rows_affected: dict[Kind, float]
    counterexamples: list[Counterexample]
    certificate: dict[str, Any] | None

    # What reasons are measured from: each term's mean, or without terms a typical row.
    term_means: dict[str, float] | None
    typical: dict[str, float | str | None]

    files: dict[str, str] = {}  # path: SHA-256, to find a damaged folder
