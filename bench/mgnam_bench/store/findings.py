"""What is known of a fitted model, as the plain data that trials and model folders store."""

from typing import Any

import numpy as np
import pandas as pd

from mgnam.verify.audit.auditing import AuditResult
from mgnam_bench.store.certificates import Counterexample
from mgnam_bench.store.records import AuditLine

STORED_COUNTEREXAMPLES = 20


def findings(found: AuditResult) -> dict[str, Any]:
    lines = map(_cells, found.table.to_dict("records"))
    examples = [
        vars(example) | {"lower": _cells(example.lower), "higher": _cells(example.higher)}
        for example in found.counterexamples[:STORED_COUNTEREXAMPLES]
    ]
    return {
        "audit": [AuditLine(**line) for line in lines],
        "rows_affected": found.rows_affected,
        "counterexamples": [Counterexample(**example) for example in examples],
    }


def _cells(row: dict[str, Any]) -> dict[str, Any]:
    return {name: None if pd.isna(value) else value for name, value in row.items()}


def storable(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, list | tuple):
        return [storable(part) for part in value]
    if isinstance(value, dict):
        return {str(name): storable(part) for name, part in value.items()}
    return value if isinstance(value, str | int | float | None) else repr(value)
