"""The audit: a search for violations that needs only a scoring function."""
