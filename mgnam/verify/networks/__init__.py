"""The prover of the paper's networks: bounds on their slopes, over ever smaller boxes."""
