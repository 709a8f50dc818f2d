"""Models of format 1, from a file or a pickle: one flat list of weights, and no loss."""

from dataclasses import asdict
from itertools import islice, pairwise
from typing import Any

Document = dict[str, Any]
_IDLE_IN_RELEASE_0_1 = {  # by structure
    "paper": ("max_order", "max_interactions"),
    "adaptive": ("enforcement", "interactions", "width", "depth", "ridge", "max_rounds"),
}


class _Pickled:
    """Receives the attributes of an object whose class is gone."""


class FittedModel(_Pickled): ...


class Term(_Pickled): ...


class Groves(_Pickled): ...


class Network(_Pickled): ...


def upgraded_file(stored: Document, version: int) -> Document:
    """The `model` entry of a model file, in today's format."""
    stored = stored | {"settings": upgraded_settings(stored["settings"])}
    if version > 1:  # format 3 added only a kind of term, and fields with defaults
        return stored
    model = _upgraded(stored["fit"]["model"], classifies=stored["classes"] is not None)
    labels = [feature["name"] for feature in model["features"]] if stored["named"] else None
    return stored | {"labels": labels, "fit": stored["fit"] | {"model": model}}


def upgraded_settings(settings: Document) -> Document:
    """Without those that an MGNAM from before `caps` stored to no effect. `fit` refuses them."""
    if "structure" not in settings or "caps" in settings:
        return settings
    idle = _IDLE_IN_RELEASE_0_1.get(settings["structure"], ())
    return {name: value for name, value in settings.items() if name not in idle}


def pickled_fit(state: Document) -> Document | None:
    """The `fit` entry of today's model file, if this is the state of an old fitted estimator."""
    if not isinstance(old := state.get("model_"), FittedModel):
        return None
    model = vars(old)
    terms = [vars(term) for term in model["terms"]]
    plain = model | {
        "features": [asdict(feature) for feature in model["features"]],
        "terms": [term | {"inputs": [asdict(read) for read in term["inputs"]]} for term in terms],
    }
    return {
        "model": _upgraded(plain, classifies="classes_" in state),
        "iterations": state["n_iter_"],
        "rounds": state["n_rounds_"],
    }


def _upgraded(model: Document, classifies: bool) -> Document:
    weights = iter(model["weights"])
    bias, terms = next(weights), []
    for term in model["terms"]:
        first, widths = term["inputs"][0], (len(term["inputs"]), *term["hidden"])
        size = sum((before + 1) * units for before, units in pairwise(widths)) + widths[-1]
        own = {"features": term["features"], "weights": list(islice(weights, size))}
        if first["kind"] == "level" and not term["hidden"]:
            terms.append(own | {"kind": "levels", "category": first["feature"]})
        else:
            terms.append(term | own | {"kind": "network"})
    return model | {"terms": terms, "bias": bias, "loss_name": "log" if classifies else "squared"}
