"""Global Shapley importance: how far each feature moves a score from the average, on average."""

import contextlib
import functools
from collections.abc import Iterator

import numpy as np
import pandas as pd

from mgnam.explain.terms import Terms
from mgnam.explain.terms import importance as term_importance
from mgnam.model.terms import Names
from mgnam_adapters.contract import Library, Model, Training

SHAP = Library("shap", "shap", "explain")
EXACT_ROWS = 400
SAMPLED_ROWS = 64
BACKGROUND_ROWS = 24
CELLS_PER_CALL = 2_000_000
# Coalitions and the width of a row both grow with the features, so the work grows as the square.
MAX_SAMPLED_FEATURES = 100


def importance(
    model: Model, training: Training, X_test: pd.DataFrame
) -> tuple[dict[Names, float], str]:
    """Each term's size, largest first, and the source. Empty where neither source applies."""
    rows = sample_rows(X_test, EXACT_ROWS, training.seed)
    terms, source = model.terms(rows), "model"
    if terms is None:
        terms, source = _sampled_shapley_values(model, training, rows[:SAMPLED_ROWS]), "shap"
    return term_importance(terms), source


def sample_rows(X: pd.DataFrame, count: int, seed: int) -> pd.DataFrame:
    """At most `count` rows, in random order."""
    return X.iloc[np.random.default_rng(seed).permutation(len(X))[:count]].reset_index(drop=True)


def _sampled_shapley_values(model: Model, training: Training, rows: pd.DataFrame) -> Terms:
    """Kernel SHAP. The library's other explainers for any model first compile for many seconds."""
    if SHAP.version is None or rows.shape[1] > MAX_SAMPLED_FEATURES:
        return {}
    import shap

    # Every row plays the same coalitions, as the outputs of one game. The model is then called
    # a few times on many rows, where explaining row by row would call it hundreds of times.
    background = sample_rows(training.X, BACKGROUND_ROWS, training.seed)
    game = functools.partial(_coalition_values, model, rows, background)
    everyone = np.ones(rows.shape[1])
    with _seeded_global_generator(training.seed):
        values = shap.KernelExplainer(game, np.zeros((1, len(everyone)))).shap_values(
            everyone,
            nsamples=4 * len(everyone) + 16,
            l1_reg=False,  # the default sets all but ten features to zero
        )
    by_feature = zip(rows.columns, values.reshape(len(everyone), -1), strict=True)
    return {(name,): column for name, column in by_feature}


def _coalition_values(
    model: Model, rows: pd.DataFrame, background: pd.DataFrame, coalitions: np.ndarray
) -> np.ndarray:
    """Each row's mean score when the features outside a coalition come from the background."""
    table = pd.concat([rows, background], ignore_index=True)
    own, other = np.meshgrid(range(len(rows)), range(len(rows), len(table)), indexing="ij")
    per_call = max(1, CELLS_PER_CALL // (own.size * table.shape[1]))
    scores = []
    for start in range(0, len(coalitions), per_call):
        members = coalitions[start : start + per_call].T[..., None, None]
        mixed = {
            name: table[name].array.take(np.where(member, own, other).ravel())
            for name, member in zip(table, members, strict=True)
        }
        scores.append(model.score(pd.DataFrame(mixed)))
    return np.concatenate(scores).reshape(len(coalitions), *own.shape).mean(axis=2)


@contextlib.contextmanager
def _seeded_global_generator(seed: int) -> Iterator[None]:
    """Kernel SHAP takes no seed, and draws from NumPy's global generator."""
    before = np.random.get_state()  # noqa: NPY002
    np.random.seed(np.random.SeedSequence(seed).generate_state(1))  # noqa: NPY002
    try:
        yield
    finally:
        np.random.set_state(before)  # noqa: NPY002
