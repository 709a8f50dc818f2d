"""The certificate of one of our own fitted models."""

import math
from dataclasses import replace

from mgnam.constraints import Constraints
from mgnam.model.fitted import FittedModel
from mgnam.model.tables import ShapeTerm, TableTerm
from mgnam.verify.certificate import Certificate, Finding
from mgnam.verify.networks.prover import NetworkProver
from mgnam.verify.tables.prover import prove_lookups


def prove(model: FittedModel, constraints: Constraints, deadline: float = math.inf) -> Certificate:
    """`constraints` must state the bounds of every monotone feature, and need not be its own.

    Past `deadline`, by `time.monotonic`, whatever needs a search stays unknown.
    """
    if any(isinstance(term, ShapeTerm | TableTerm) for term in model.terms):
        certificate = prove_lookups(model, constraints)
    else:
        certificate = NetworkProver(model, constraints, deadline).certify()
    return replace(certificate, findings=tuple(map(_with_gap, certificate.findings)))


def _with_gap(finding: Finding) -> Finding:
    if finding.status == "proved":
        return replace(finding, worst_gap=0.0, gap_bound=0.0)
    return replace(
        finding, worst_gap=finding.counterexample.gap if finding.counterexample else None
    )
