"""The paper's Algorithm 1: train, and raise the penalties until the constraints are proved."""

from collections.abc import Callable

from torch import Tensor

from mgnam.training.networks.trainer import Trainer
from mgnam.verify.certificate import Finding

FIRST_LAMBDA, LAMBDA_GROWTH = 1.0, 10.0
COSTLY = 0.01  # the share by which constraints may raise the loss before a second start


def algorithm_1(trainer: Trainer, unproved: Callable[[Tensor], list[Finding]]) -> bool:
    """Raise each lambda whose constraint fails and retrain, until a proof or the last round.

    The paper stops when one penalty vanishes on a grid. This stops when all are proved, between the
    grid's points too, and what refutes a proof joins the grid.
    """
    lambdas = trainer.objective.lambdas  # 0, 0, 0 at first
    for _ in range(1 + trainer.solver.max_rounds):
        trainer.train()
        failing = trainer.violated()
        if not failing.any():
            findings = unproved(trainer.theta)
            if not any(finding.witnesses for finding in findings):
                return not findings  # proved, or undecided with nothing to learn from
            failing = trainer.learn([finding for finding in findings if finding.witnesses])
        lambdas[failing] = (LAMBDA_GROWTH * lambdas[failing]).clamp(min=FIRST_LAMBDA)
    return False


def enforce(trainer: Trainer, unproved: Callable[[Tensor], list[Finding]]) -> bool:
    """Run Algorithm 1, and again from the first weights if the constraints were costly.

    Where the data oppose a constraint, free training turns units the wrong way, and the penalty
    then only silences them. With the penalties in force from the start they stay useful.
    """
    first = trainer.theta
    if not algorithm_1(trainer, unproved):
        return False
    proved, loss = trainer.theta, trainer.losses[-1]
    if loss > (1 + COSTLY) * trainer.losses[0]:
        trainer.theta = first
        trainer.objective.lambdas /= LAMBDA_GROWTH**2
        if not (algorithm_1(trainer, unproved) and trainer.losses[-1] < loss):
            trainer.theta = proved
    return True
