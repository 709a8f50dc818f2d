"""A verdict on any fitted model."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from mgnam.constraints import Constraints
from mgnam.errors import InputError
from mgnam.importers.columns import NoPlainForm
from mgnam.importers.forms import Weights
from mgnam.importers.inputs import Outside
from mgnam.importers.models import read_model
from mgnam.importers.wrappers import unwrap
from mgnam.model.fitted import FittedModel
from mgnam.parameters import check_params, number
from mgnam.schema.reading import frame_of, numbered, with_text_labels
from mgnam.schema.special import Codes, SpecialValues, codes_by_feature
from mgnam.verify.certificate import Certificate, unproved
from mgnam.verify.counterexample import Counterexample
from mgnam.verify.own_models import prove, read_own
from mgnam.verify.plain.agreement import agreed_scores, differs_in_float32
from mgnam.verify.plain.prover import PlainProver
from mgnam.verify.plain.rounding import inexact_sums
from mgnam.verify.search.space import Space

IN_FLOAT32 = (
    "The model scores these float32 rows otherwise than the same numbers in float64, which a "
    "search covers. Fit it and call it on float64."
)
TWO_READINGS = (
    "The file holds rounds after an early stop. XGBoost's estimators leave those out, and the "
    "constraints then hold; `Booster.predict` uses them, and they are not proved. Certify the "
    "object that you call, or save the booster without those rounds."
)


def certify(
    model: Any,
    constraints: Constraints,
    X: Any,
    time_limit: float = 60,
    *,
    special_values: SpecialValues = None,
    tolerance: float = 1e-6,
    known: Iterable[Counterexample] = (),
) -> Certificate:
    """Prove that a fitted model obeys the constraints, or refute it with two rows.

    Parameters
    ----------
    model
        A booster of XGBoost, LightGBM or CatBoost or the path of its file; a tree, forest, booster
        or linear model of scikit-learn; an EBM; a TensorFlow Lattice model; one of our estimators;
        a pipeline that ends in one of those, after scalers, imputers, encoders or `DominanceSums`;
        a method's fitted model, or a loaded model folder. Any other is "unknown", with the reason
        in the certificate's notes. So is a subclass or an object that scores in its own way.
    constraints
        They bind the score before the link: for a classifier, the log-odds of its second class,
        or for one of ours, of its `positive_`.
    X
        Raw features as the model takes them. They give the names and types, the bounds that
        `constraints` does not state, the levels, and which features may be missing.
    time_limit
        In seconds. Verdicts come first, and the time that remains goes to the worst gaps.
    special_values
        Codes that are no amounts, as a list or by feature. By default, those of the model.
    tolerance
        How far a score may fall before that counts. It shrinks for scores that span less than 1.
    known
        Counterexamples from an audit of this model, for the search to start from.

    Returns
    -------
    Certificate
        Each of its `findings` has a `status`, the `worst_gap` found and a `gap_bound`.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> X = pd.DataFrame({"felonies": [0, 1, 0], "misdemeanors": [0, 0, 1]})
    >>> model = LinearRegression().fit(X, [0, 1, 3])
    >>> certificate = certify(model, Constraints(strong=[("felonies", "misdemeanors")]), X)
    >>> certificate.status, round(certificate.counterexample.gap, 6)
    ('refuted', 2.0)
    """
    started = time.monotonic()
    limits = {"time_limit": time_limit, "tolerance": tolerance}
    check_params("certify", limits, {"time_limit": number(0), "tolerance": number(0)})
    if not isinstance(constraints, Constraints):
        raise InputError(
            "certify takes a model, its `Constraints` and the features, in that order."
        )
    X, deadline = with_text_labels(frame_of(X)), started + time_limit
    try:
        model, X = unwrap(model, X)
        special = codes_by_feature(special_values, X)
        if isinstance(model, FittedModel):
            return _of_our_own(model, constraints, X, special, deadline)
        outside = read_model(model, X, read_own)
        plain = outside.plain()
        space = Space.of(X, constraints, plain.special_values | special, outside.closed)
        inexact = inexact_sums(plain.columns, X, is_continuous=isinstance(plain.body, Weights))
        space = replace(space, inexact=inexact)
        prover = PlainProver(
            plain, outside.score, space, agreed_scores(plain, outside, space, X), tolerance
        )
    except NoPlainForm as reason:
        space = Space.of(X, constraints, codes_by_feature(special_values, X))
        return unproved(space.bounding(constraints), str(reason))
    certificate = prover.certify(constraints, deadline, known)
    doubt = outside.doubt
    if certificate.status == "proved":
        if not certificate.everywhere and differs_in_float32(plain, outside, X):
            doubt = IN_FLOAT32
        elif outside.other_reading:
            left = max(deadline - time.monotonic(), 0)
            settings: dict[str, Any] = {"special_values": special_values, "tolerance": tolerance}
            if certify(outside.other_reading, constraints, X, left, **settings).status != "proved":
                doubt = TWO_READINGS
    if doubt and certificate.status != "refuted":
        return unproved(space.bounding(constraints), doubt)
    notes = (*_assumed(outside), *_left_out(certificate, constraints, space), *certificate.notes)
    return replace(certificate, notes=notes)


def _assumed(outside: Outside) -> Iterator[str]:
    if not outside.named and outside.features != numbered(len(outside.features)):
        yield f"The model names no features. They are taken as {', '.join(outside.features)}."
    yield from outside.notes
    if outside.doubt:
        yield outside.doubt


def _left_out(certificate: Certificate, constraints: Constraints, space: Space) -> Iterator[str]:
    """What the domain alone does not tell a reader."""
    if codes := {name: own for name in constraints.signs if (own := space.special.get(name))}:
        listed = (f"{name} ({', '.join(f'{c:g}' for c in own)})" for name, own in codes.items())
        yield f"No step starts from or lands on a special value: {', '.join(listed)}."
    constant = [name for name in constraints.signs if not space.ranges[name].room]
    if constant and not certificate.everywhere:
        yield f"There is one value of {', '.join(constant)}, and so no step. State wider bounds."


def _of_our_own(
    model: FittedModel, constraints: Constraints, X: pd.DataFrame, special: Codes, deadline: float
) -> Certificate:
    """Its prover takes the special codes and the order of levels from the model."""
    features = {feature.name: feature for feature in model.features}
    for name in constraints.signs:
        if name not in features:
            raise NoPlainForm(f"The model has no feature named {name!r}.")
        levels = X[name].cat.categories if name in X and X[name].dtype == "category" else ()
        if tuple(map(str, levels)) != (features[name].levels or ()):
            raise NoPlainForm(f"The model has other levels of {name!r}, or another order.")
    known = {name: feature.special for name, feature in features.items() if feature.special}
    if any(name in features and {*own} - {*known.get(name, ())} for name, own in special.items()):
        raise NoPlainForm("The model was fitted with other special values.")
    space = Space.of(X, constraints, {name: own for name, own in known.items() if name in X})
    certificate = prove(model, space.bounding(constraints), deadline=deadline)
    notes = [*_left_out(certificate, constraints, space), *certificate.notes]
    if any(finding.status == "unknown" for finding in certificate.findings):
        notes.append(
            "The time limit ended the search."
            if time.monotonic() > deadline
            else "The model's terms do not show it, and no counterexample was found."
        )
    return replace(certificate, notes=tuple(notes))
