"""Tables: reading them, the built-in datasets, and checks."""
