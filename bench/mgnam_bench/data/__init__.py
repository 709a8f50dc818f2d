"""Documented names whose code lives in `mgnam_bench.datasets`."""
