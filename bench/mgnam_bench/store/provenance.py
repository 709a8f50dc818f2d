"""What a result depends on besides its settings: the data, the code and the machine."""

import hashlib
import json
import platform
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import loky
import numpy as np
import pandas as pd
import psutil

import mgnam
import mgnam_adapters
from mgnam_adapters.contract import Library
from mgnam_bench.datasets.dataset import Dataset
from mgnam_bench.store.files import sha256

Versions = dict[str, str | None]  # None: not installed

COMMON_LIBRARIES = ("mgnam", "numpy", "pandas", "scikit-learn", "scipy")


def digest(settings: Any) -> str:
    return sha256(json.dumps(settings, sort_keys=True, default=repr).encode())


def fingerprint(dataset: Dataset) -> str:
    """Of all that a method is given. Groups are left out, so new ones need no training."""
    content = hashlib.sha256(json.dumps(list(dataset.X.columns)).encode())
    for _, column in dataset.X.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            content.update(json.dumps(list(map(str, column.cat.categories))).encode())
            column = column.cat.codes
        content.update(_canonical_bytes(column.to_numpy()))
    for values in (dataset.rates, dataset.rate_weights):
        content.update(b"" if values is None else _canonical_bytes(values))
    if dataset.offset is not None:
        content.update(b"offset" + _canonical_bytes(dataset.offset))
    return content.hexdigest()


def _canonical_bytes(values: np.ndarray) -> bytes:
    """NaN and zero each have several bit patterns."""
    return np.where(np.isnan(values), np.nan, values + 0.0).astype("<f8").tobytes()


def versions(distributions: Iterable[str]) -> Versions:
    """As installed in this process. Our own version also names its source, which may be edited."""
    return {name: _version(name) for name in sorted(distributions)}


def _version(distribution: str) -> str | None:
    version = Library(distribution, module="").version
    return f"{version}+{fitting_code()[:12]}" if distribution == "mgnam" else version


@cache
def fitting_code() -> str:
    """A digest of all source that fits, predicts or audits, to tell two installations apart."""
    packages = (Path(package.__path__[0]) for package in (mgnam, mgnam_adapters))
    files = [file for package in packages for file in sorted(package.rglob("*.py"))]
    files.append(Path(__file__).parents[1] / "run" / "trial.py")
    return digest([file.read_text(encoding="utf-8") for file in files])


def machine() -> dict[str, str]:
    """The hardware and system, with nothing that names the user or the host."""
    return {
        "system": platform.system(),
        "architecture": platform.machine(),
        "cores": str(loky.cpu_count()),
        "memory": f"{psutil.virtual_memory().total / 2**30:.0f} GB",
        "python": platform.python_version(),
    }
