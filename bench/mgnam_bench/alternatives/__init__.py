"""The search for a fairer model that keeps its guarantees."""
