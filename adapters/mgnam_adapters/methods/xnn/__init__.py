"""The explainable neural network."""
