"""The prover of the adaptive model: least slopes, read from its stored values."""
