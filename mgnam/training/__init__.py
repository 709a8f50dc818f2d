"""From rows to a model: the paper's `networks`, and the `adaptive` model."""
