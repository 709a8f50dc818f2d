"""Smooth min-max monotonic networks."""
