"""Lipschitz monotonic networks."""
