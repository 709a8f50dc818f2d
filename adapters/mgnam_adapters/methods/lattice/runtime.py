"""TensorFlow, imported quietly, and the process-wide settings that lattices need."""

import contextlib
import os
from collections.abc import Iterator

# Both are read on import. oneDNN announces itself whatever the log level.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

import tensorflow as tf
import tensorflow_lattice as tfl
import tf_keras  # the library's layers do not work with `tf.keras`

__all__ = ["tf", "tf_keras", "tfl"]

DTYPE = "float64"  # float32 rounding alone shows up as violations

# Keras would rewrite each layer's source before tracing it, for seconds. No layer here needs that.
without_autograph = tf.autograph.experimental.do_not_convert


def use_threads(threads: int) -> None:
    """TensorFlow fixes its pools at its first operation, so the first request in a process wins."""
    with contextlib.suppress(RuntimeError):
        tf.config.threading.set_intra_op_parallelism_threads(threads)
        tf.config.threading.set_inter_op_parallelism_threads(1)


@contextlib.contextmanager
def float64_layers() -> Iterator[None]:
    """The premade ensemble does not pass its dtype to the layer that averages its lattices."""
    policy = tf_keras.mixed_precision.global_policy()
    tf_keras.mixed_precision.set_global_policy(DTYPE)
    try:
        yield
    finally:
        tf_keras.mixed_precision.set_global_policy(policy)


@contextlib.contextmanager
def unoptimized_graphs() -> Iterator[None]:
    """Rewriting a graph of many small operations takes longer than a whole fit gains by it."""
    option = "disable_meta_optimizer"
    before = tf.config.optimizer.get_experimental_options().get(option, False)
    tf.config.optimizer.set_experimental_options({option: True})
    try:
        yield
    finally:
        tf.config.optimizer.set_experimental_options({option: before})
