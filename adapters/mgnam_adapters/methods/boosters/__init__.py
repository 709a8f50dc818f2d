"""Gradient-boosted trees, under one policy for all their libraries."""
