"""The catalogue of built-in datasets, and their sources."""
