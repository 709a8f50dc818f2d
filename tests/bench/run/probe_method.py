"""A user's method that starts fast, records each fit, and can misbehave on request."""

import ctypes
import os
import re
import sys
import time
from pathlib import Path

import numpy as np

from mgnam_adapters import Adapter, Model, Unsupported


class Weights(Model):
    def __init__(self, weights):
        self.weights = weights

    def score(self, X):
        return X.to_numpy() @ self.weights


class Probe(Adapter):
    def fit(self, training):
        with Path(self.params["journal"]).open("a") as journal:
            print(os.getpid(), os.environ["OMP_NUM_THREADS"], file=journal)
        time.sleep(self.params.get("seconds", 0))
        if "gate" in self.params:
            fits = len(Path(self.params["journal"]).read_text().splitlines())
            while fits > self.params["fits_before_gate"] and Path(self.params["gate"]).exists():
                time.sleep(0.01)
        weights = np.linalg.lstsq(training.X.to_numpy(), training.y - 0.5)[0]
        weights += np.random.normal(scale=0.1, size=len(weights))  # noqa: NPY002
        while_exists = Path(self.params.get("while_exists", "/"))
        if "fault" in self.params and while_exists.exists():
            print("about to misbehave")
            weights = weights * FAULTS[self.params["fault"]]()
        return Weights(weights)


def raise_error():
    sys.stdout.close()
    raise ZeroDivisionError("no rows in \udcff")  # as in the name of a file that is not UTF-8


def decline():
    raise Unsupported("It cannot do this.")


FAULTS = {
    "raise": raise_error,
    "segfault": lambda: ctypes.string_at(0),
    "exit": lambda: sys.exit(3),
    "quit": lambda: os._exit(0),
    "hang": lambda: re.match(r"(a+)+b", "a" * 99),  # holds the interpreter's lock
    "nan": lambda: np.nan,
    "decline": decline,
}
