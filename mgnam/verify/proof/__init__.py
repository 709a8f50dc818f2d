"""Proofs and refutations from what a model is made of."""
