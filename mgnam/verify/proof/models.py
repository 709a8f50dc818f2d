"""The certificate of one of our own fitted models."""

from dataclasses import replace

import numpy as np

from mgnam.constraints import Constraints
from mgnam.model.fitted import FittedModel
from mgnam.model.networks import NetworkTerm
from mgnam.model.tables import ShapeTerm, TableTerm
from mgnam.verify.proof.certificate import Certificate
from mgnam.verify.proof.lookups import prove_lookups
from mgnam.verify.proof.prover import Prover
from mgnam.verify.proof.slopes import Summand


def prove(model: FittedModel, constraints: Constraints) -> Certificate:
    """`constraints` must state the bounds of every monotone feature."""
    if any(isinstance(term, ShapeTerm | TableTerm) for term in model.terms):
        return prove_lookups(model, constraints)
    monotone = constraints.signs.keys()
    networks = (term for term in model.terms if isinstance(term, NetworkTerm))
    summands = [_summand(term) for term in networks if monotone & term.positions]
    prover = Prover(summands, model.features, model.score, constraints, model.slack)
    certificate = prover.certify(model.constructed)
    return replace(certificate, notes=model.notes + certificate.notes)


def _summand(term: NetworkTerm) -> Summand:
    [(w, b)] = term.layers or [(np.empty(0), np.empty(0))]
    return Summand(term, w, b, term.output)
