"""TensorFlow Lattice."""
