"""A `Layout`, built from TensorFlow Lattice's models and layers."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from mgnam_adapters.methods.lattice.layout import MISSING, Category, Grid, Input, Layout, Number
from mgnam_adapters.methods.lattice.runtime import DTYPE, float64_layers, tf, tfl, without_autograph

GRID_KEYPOINTS = 5


class Network:
    """The library's premade model. A grid's own lattice feeds it as one increasing feature."""

    def __init__(self, layout: Layout, smoothing: float = 0.0) -> None:
        self.premade = _premade(layout, smoothing)
        self.grids = {
            position: (part, _grid_lattice(part))
            for position, part in enumerate(layout.inputs)
            if isinstance(part, Grid)
        }
        self.categories = {
            position: _category_calibrator(part)
            for position, part in enumerate(layout.inputs)
            if isinstance(part, Category)
        }
        # The premade model averages its lattices, which would dilute each feature of a wide table.
        self.gain = len(layout.lattices) / sum(0 in lattice for lattice in layout.lattices)
        self.variables = {
            **{variable.name: variable for variable in self.premade.weights},
            **{f"grid_{at}": lattice.kernel for at, (_, lattice) in self.grids.items()},
            **{f"category_{at}": layer.kernel for at, layer in self.categories.items()},
        }

    def set_rates(self, calibrator_rate: float, lattice_rate: float) -> None:
        calibrators = [weights for name, weights in self.variables.items() if "calib" in name]
        others = [weights for name, weights in self.variables.items() if "calib" not in name]
        self.rates = [(calibrator_rate, calibrators), (lattice_rate, others)]

    def __call__(self, inputs: list[Any]) -> Any:
        features = list(inputs)
        for position, (_, lattice) in self.grids.items():
            features[position] = (GRID_KEYPOINTS - 1) * tf.sigmoid(lattice(inputs[position]))
        for position, calibrator in self.categories.items():
            features[position] = tf.cast(calibrator(tf.cast(inputs[position], tf.int32)), DTYPE)
        return self.gain * self.premade(features)[:, 0]

    def penalty(self) -> Any:
        return sum(self.premade.losses)

    def after_step(self) -> float:
        """Move each grid towards its constraints, and return the largest move."""
        largest = 0.0
        for grid, lattice in self.grids.values():
            before = lattice.kernel.value()
            after = _projection(grid.sizes, grid.dominances, grid.projections)(before)
            lattice.kernel.assign(after)
            largest = max(largest, np.abs(after.numpy() - before.numpy()).max())
        return largest


@without_autograph
def _premade(layout: Layout, smoothing: float) -> Any:
    # Positions stand in for names, which TensorFlow restricts to a few characters.
    features = [_feature(str(position), part) for position, part in enumerate(layout.inputs)]
    for greater, lesser in layout.dominances:
        earlier = features[greater].dominates or []
        features[greater].dominates = [*earlier, tfl.configs.DominanceConfig(str(lesser))]
    smoother = tfl.configs.RegularizerConfig("calib_hessian", l2=smoothing)
    shared = {
        "feature_configs": features,
        "output_initialization": [-1.0, 1.0],
        "regularizer_configs": [smoother] if smoothing else [],
    }
    with float64_layers():
        if len(layout.lattices) == 1:
            config = tfl.configs.CalibratedLatticeConfig(**shared)
            return tfl.premade.CalibratedLattice(config, dtype=DTYPE)
        lattices = [list(map(str, lattice)) for lattice in layout.lattices]
        config = tfl.configs.CalibratedLatticeEnsembleConfig(lattices=lattices, **shared)
        return tfl.premade.CalibratedLatticeEnsemble(config, dtype=DTYPE)


def _feature(name: str, part: Input) -> Any:
    if isinstance(part, Number):
        keypoints, monotone = len(part.keypoints), part.sign != 0
    elif isinstance(part, Grid):
        keypoints, monotone = GRID_KEYPOINTS, True
    else:
        # A lattice starts flat along a free input, and a category's levels start equal, so
        # neither would ever get a gradient. The levels' own order stays free.
        keypoints, monotone = 2, isinstance(part, Category)
    return tfl.configs.FeatureConfig(
        name,
        monotonicity="increasing" if monotone else "none",
        pwl_calibration_input_keypoints=[float(point) for point in range(keypoints)],
        default_value=MISSING if isinstance(part, Number) and part.fill is None else None,
    )


def _category_calibrator(category: Category) -> Any:
    """This layer works only in float32, so it stands before the premade model and not in it."""
    layer = tfl.layers.CategoricalCalibration(
        category.levels + 1,
        output_min=0.0,
        output_max=1.0,
        kernel_initializer="constant",  # the random start takes no seed
        dtype="float32",
    )
    layer.build(tf.TensorShape([None, 1]))
    return layer


def _grid_lattice(grid: Grid) -> Any:
    """The layer declares no constraints: `after_step` applies them."""
    sizes = list(grid.sizes)
    start = tfl.lattice_layer.LinearInitializer(sizes, [1] * len(sizes), -1.0, 1.0)
    lattice = tfl.layers.Lattice(sizes, kernel_initializer=start, dtype=DTYPE)
    lattice.build(tf.TensorShape([None, len(sizes)]))
    return lattice


@functools.lru_cache(maxsize=16)
def _projection(
    sizes: tuple[int, ...], dominances: tuple[tuple[int, int], ...], iterations: int
) -> Callable[[Any], Any]:
    """The library's projection for a grid. Tracing it takes seconds, so fits share it."""
    constraints = tfl.lattice_layer.LatticeConstraints(
        list(sizes),
        monotonicities=[1] * len(sizes),
        monotonic_dominances=list(dominances),
        num_projection_iterations=iterations,
    )
    return tf.function(constraints.__call__, autograph=False)
