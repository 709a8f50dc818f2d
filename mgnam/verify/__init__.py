"""Judging a model: the black-box audit and the certificate. No torch, and no penalty code."""
