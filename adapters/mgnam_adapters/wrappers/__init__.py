"""Methods made from other methods, such as one that is fitted on dominance sums."""
