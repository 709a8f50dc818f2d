"""The documented address of `friedman_signal`."""

from mgnam_bench.datasets.simulated import friedman_signal

__all__ = ["friedman_signal"]
