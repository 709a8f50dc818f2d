"""The prover of other libraries' models, from their plain form."""
