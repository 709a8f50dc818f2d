"""How long and how hard the paper's model is trained."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SolverSettings:
    ridge: float = 0.1
    max_iter: int = 100  # in each training
    max_rounds: int = 12  # of Algorithm 1
    seed: int = 0
