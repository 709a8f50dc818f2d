"""An estimator's certificate, which never outlives a change to what it is about."""

from __future__ import annotations

import operator

from mgnam.constraints import Constraints
from mgnam.importers.wrappers import Wrapper
from mgnam.model.fitted import FittedModel
from mgnam.verify.certificate import Certificate
from mgnam.verify.own_models import prove

_THIS_PROVER = object()  # a pickle holds a copy, so what it stored is proved again


class Certified(Wrapper):
    model_: FittedModel
    constraints_: Constraints
    constraints: Constraints | None

    @property
    def certificate_(self) -> Certificate:
        """Whether the model as it is now obeys `constraints` as they are now."""
        return self._certify()

    def inner_model(self) -> FittedModel:
        return self._fitted()

    def _fitted(self) -> FittedModel:
        return self.model_

    def _certify(self) -> Certificate:
        subject = (self._fitted(), self.constraints, self.constraints_, _THIS_PROVER)
        proved_for, certificate = vars(self).get("_proof", ((), None))
        if certificate is None or not all(map(operator.is_, subject, proved_for)):
            stated = self.constraints or Constraints()
            fitted = {n: ends for n, ends in self.constraints_.bounds.items() if n in stated.signs}
            bounded = Constraints(**stated.to_dict() | {"bounds": fitted | stated.bounds})
            certificate = prove(self.model_, bounded)
            self._proof = subject, certificate
        return certificate
