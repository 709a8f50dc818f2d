"""An estimator's certificate, which never outlives a change to what it is about."""

from __future__ import annotations

import operator
import warnings
from typing import Any

from mgnam.constraints import Bounds, Constraints
from mgnam.estimators.predictors import Predictor
from mgnam.importers.columns import NoPlainForm
from mgnam.importers.wrappers import unwrap
from mgnam.schema.features import Columns
from mgnam.schema.special import is_special
from mgnam.verify.certificate import Certificate, OutsideDomainWarning, unproved
from mgnam.verify.own_models import has_tables, prove

_THIS_PROVER = object()  # a pickle holds a copy, so what it stored is proved again


class Certified(Predictor):
    constraints: Constraints | None

    @property
    def certificate_(self) -> Certificate:
        """Whether the model as it is now obeys `constraints` as they are now."""
        try:
            unwrap(self)
        except NoPlainForm as reason:  # a subclass scores in its own way
            return unproved(self.constraints_, str(reason))
        return self._proof_of_terms()

    def _proof_of_terms(self) -> Certificate:
        subject = (self._fitted(), self.constraints, self.constraints_, _THIS_PROVER)
        proved_for, certificate = vars(self).get("_proof", ((), None))
        if certificate is None or not all(map(operator.is_, subject, proved_for)):
            stated = self.constraints or Constraints()
            fitted = {n: ends for n, ends in self.constraints_.bounds.items() if n in stated.signs}
            certificate = prove(self.model_, stated.with_bounds(fitted | stated.bounds))
            self._proof = subject, certificate
        return certificate

    def _adopt(self, *fitted: Any, **more: Any) -> None:
        super()._adopt(*fitted, **more)
        self._proved_domain()  # now, since scikit-learn wants `predict` to change nothing

    def _proved_domain(self) -> Bounds:
        """Tables are proved everywhere or nowhere, so scoring them waits for no prover."""
        if has_tables(self.model_) or (proof := self._proof_of_terms()).status != "proved":
            return {}
        return proof.domain

    def _warn_outside_domain(self, columns: Columns) -> None:
        special = {feature.name: feature.special for feature in self.model_.features}
        outside = []
        for name, (low, high) in self._proved_domain().items():
            beyond = columns[name][(columns[name] < low) | (columns[name] > high)]
            if len(beyond) and not is_special(beyond, special[name]).all():
                outside.append(f"{name} from {low:g} to {high:g}")
        if outside:
            warnings.warn(
                f"Some rows lie outside the proved domain ({', '.join(outside)}), where the "
                "constraints may fail. Refit with wider `bounds`, or by construction.",
                OutsideDomainWarning,
                stacklevel=4,
            )
