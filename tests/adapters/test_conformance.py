from dataclasses import dataclass

import numpy as np
import pytest

from mgnam_adapters import Adapter, Claims, Encoder, Enforcement, Model, Unsupported, check_adapter
from mgnam_adapters.registry import BUILT_IN_METHODS


@pytest.mark.slow
@pytest.mark.parametrize("name", BUILT_IN_METHODS)
def test_every_built_in_method_keeps_the_whole_contract(name, quick):
    assert check_adapter(quick(name)) == {}


@dataclass
class Plane(Model):
    encoder: Encoder
    slopes: np.ndarray
    fault: str

    def score(self, X):
        scores = self.encoder.transform(X) @ self.slopes
        if self.fault == "centres each batch":
            return scores - scores.mean()
        if self.fault == "reads codes":
            return scores + X["region"].cat.codes.to_numpy() / 100
        return scores.astype(np.float32) if self.fault == "float32" else scores

    def contributions(self, X):
        return X[["income"]].fillna(0) if self.fault == "wrong terms" else None


class LeastSquares(Adapter):
    def fit(self, training):
        fault = self.params.get("fault")
        if fault == "no weights" and training.weights is not None:
            raise Unsupported("It takes no weights.")
        ignores = fault == "ignores weights" or training.weights is None
        root = np.ones(len(training.y)) if ignores else np.sqrt(training.weights)
        encoder = Encoder.fit(training.X)
        matrix = encoder.transform(training.X) * root[:, None]
        slopes = np.linalg.lstsq(matrix, training.y * root)[0]
        if fault == "unseeded":
            slopes += np.random.default_rng().normal(0, 1e-6, len(slopes))
        if fault == "edits rows":
            training.X["income"] = 0.0
        return Plane(encoder, slopes, fault)


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [
        ("centres each batch", "depends on the rows"),
        ("reads codes", "levels by number"),
        ("float32", "one float64 per row"),
        ("wrong terms", "must add up"),
        ("ignores weights", "must use the weights"),
        ("unseeded", "Two fits with one"),
        ("edits rows", "changed the training rows"),
    ],
)
def test_each_fault_is_caught(fault, complaint):
    with pytest.raises(AssertionError, match=complaint):
        check_adapter(LeastSquares, fault=fault)


@pytest.mark.parametrize("kind", ["individual", "weak", "strong"])
def test_a_false_claim_is_caught(kind):
    adapter = LeastSquares()
    adapter.claims = Claims(**{kind: Enforcement.CONSTRUCTION})
    with pytest.raises(AssertionError, match=f"claims {kind} monotonicity, and breaks it"):
        check_adapter(adapter)


def test_what_a_method_declines_is_returned_with_its_reason():
    declined = check_adapter(LeastSquares, fault="no weights")
    assert declined.keys() == {"weights", "saving"}
    assert declined["weights"] == "It takes no weights."


@pytest.mark.parametrize(
    ("stated", "complaint"),
    [
        ({"losses": ("log", "squared", "gamma")}, "must be before the link"),
        ({"takes_special_values": True}, "Each special value"),
    ],
)
def test_a_loss_or_special_values_that_are_listed_but_ignored_are_caught(stated, complaint):
    adapter = LeastSquares()
    vars(adapter).update(stated)
    with pytest.raises(AssertionError, match=complaint):
        check_adapter(adapter)
