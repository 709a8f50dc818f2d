"""From the object that a user holds to the model that does its scoring."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

    from mgnam.model.fitted import FittedModel


class Wrapper:
    """An object that scores through another model: an estimator, a method's model or a folder.

    Proofs and exports reach that model by these two methods, and by nothing else.
    """

    def inner_model(self) -> Any:
        """The model that gives its scores."""
        raise NotImplementedError

    def inner_rows(self, X: pd.DataFrame) -> pd.DataFrame:
        """The rows `X`, as it hands them to that model."""
        return X


def unwrap(model: Any, X: Any = None) -> tuple[Any, Any]:
    """The innermost model, with the rows as it gets them.

    Raises `NoPlainForm` if code of the user's may change the score on its way out.
    """
    from mgnam.importers.inputs import Outside
    from mgnam.importers.overrides import require_as_shipped

    while isinstance(model, Wrapper):
        inner = model.inner_model()
        require_as_shipped(model, reads_plain=isinstance(inner, Outside))
        model, X = inner, X if X is None else model.inner_rows(X)
    return model, X


def own_model(model: Any) -> FittedModel | None:
    """Ours, if that is what this object scores by."""
    from mgnam.importers.columns import NoPlainForm
    from mgnam.model.fitted import FittedModel

    try:
        inner, _ = unwrap(model)
    except NoPlainForm:
        return None
    return inner if isinstance(inner, FittedModel) else None
