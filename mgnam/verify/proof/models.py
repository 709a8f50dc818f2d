"""The certificate of one of our own fitted models."""

import math

from mgnam.constraints import Constraints
from mgnam.model.fitted import FittedModel
from mgnam.model.tables import ShapeTerm, TableTerm
from mgnam.verify.proof.certificate import Certificate
from mgnam.verify.proof.lookups import prove_lookups
from mgnam.verify.proof.prover import Prover


def prove(model: FittedModel, constraints: Constraints, deadline: float = math.inf) -> Certificate:
    """`constraints` must state the bounds of every monotone feature, and need not be its own.

    Past `deadline`, by `time.monotonic`, whatever needs a search stays unknown.
    """
    if any(isinstance(term, ShapeTerm | TableTerm) for term in model.terms):
        return prove_lookups(model, constraints)
    return Prover(model, constraints, deadline).certify()
