"""A generalized linear model with a ridge, whose coefficients can be held to signs."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array

from mgnam_adapters.contract import Training
from mgnam_adapters.shared.targets import row_weights, standardized

SIGN_BOUNDS = {1: (0, None), 0: (None, None), -1: (None, 0)}
SPARSE_SHARE = 0.2  # of cells that are not 0, as where most columns mark a level


def fit_glm(
    matrix: np.ndarray, training: Training, signs: Sequence[int], C: float
) -> tuple[np.ndarray, float]:
    """The coefficients and the intercept. Scikit-learn's objective, but its solvers take no signs.

    `C` is the inverse of the ridge, for a standardized target and weights that average 1.
    """
    plain, unit = standardized(training)
    loss, y = training.objective, plain.y
    shares, ridge = row_weights(plain) / len(y), 1 / (C * len(y))
    offset = 0.0 if plain.offset is None else plain.offset
    design = csr_array(matrix) if np.count_nonzero(matrix) < SPARSE_SHARE * matrix.size else matrix

    def objective(solution: np.ndarray) -> tuple[float, np.ndarray]:
        coefficients = solution[1:]
        scores = design @ coefficients + solution[0] + offset
        slopes = shares * loss.gradient(y, scores)
        value = shares @ loss.value(y, scores) + ridge * (coefficients @ coefficients) / 2
        return value, np.append(slopes.sum(), slopes @ design + ridge * coefficients)

    bounds = [SIGN_BOUNDS[sign] for sign in (0, *signs)]
    options = {"ftol": 1e-14, "gtol": 1e-8, "maxiter": 2000, "maxcor": 30}
    start = np.zeros(len(bounds))
    fitted = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return unit.scale * fitted.x[1:], float(unit.score(fitted.x[0]))
