"""Adam with cosine decay, projecting onto the constraints after every step."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np

from mgnam_adapters.methods.lattice.runtime import (
    DTYPE,
    tf,
    tf_keras,
    unoptimized_graphs,
    without_autograph,
)
from mgnam_adapters.shared.descent import Objective, batches, count_steps


class Trainable(Protocol):
    """A calibrator's weights are the rises between its keypoints, and their steps add up.

    At the lattices' rate one step would cross its whole range, so each kind has its own rate.
    """

    rates: list[tuple[float, list[Any]]]  # each with its variables

    def __call__(self, inputs: list[Any]) -> Any: ...

    def penalty(self) -> Any: ...

    def after_step(self) -> Any: ...


def descend(
    network: Trainable,
    inputs: list[np.ndarray],
    objective: Objective,
    params: Mapping[str, Any],
    seed: int,
) -> None:
    adam, cosine = tf_keras.optimizers.legacy.Adam, tf_keras.optimizers.schedules.CosineDecay
    count = len(objective.y)
    optimizers = [adam(cosine(rate, count_steps(count, params))) for rate, _ in network.rates]
    variables = [own for _, own in network.rates]
    # A function that creates variables is traced twice, and tracing is most of a small fit.
    for optimizer, own in zip(optimizers, variables, strict=True):
        optimizer._create_all_weights(own)

    @tf.function(autograph=False)
    @without_autograph
    def step(batch: list[Any], rows: Any) -> None:
        with tf.GradientTape() as tape:
            loss = _batch_loss(objective, rows, network(batch)) + network.penalty()
        gradients = tape.gradient(loss, variables)
        for optimizer, found, own in zip(optimizers, gradients, variables, strict=True):
            optimizer.apply_gradients(zip(found, own, strict=True))

    with unoptimized_graphs():
        for rows in batches(count, params, seed):
            step([values[rows] for values in inputs], rows)
            network.after_step()


def _batch_loss(objective: Objective, rows: Any, outputs: Any) -> Any:
    """The mean loss of these rows, or a stand-in with the same gradient.

    The projections amplify the last digit of a gradient into the second digit of a score. So two
    classes keep TensorFlow's own arithmetic, with which stored results were computed.
    """
    if objective.loss.classifies:
        y, weights = (
            tf.gather(tf.constant(values, outputs.dtype), rows)
            for values in (objective.y, objective.weights)
        )
        losses = tf.nn.sigmoid_cross_entropy_with_logits(y, objective.start + outputs)
        return tf.reduce_mean(weights * losses)
    slopes = tf.numpy_function(objective.slopes, [rows, tf.stop_gradient(outputs)], DTYPE)
    slopes = tf.cast(tf.reshape(tf.stop_gradient(slopes), outputs.shape), outputs.dtype)
    return tf.reduce_sum(slopes * outputs)
