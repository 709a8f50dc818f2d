"""What data and fitted models show: separability, diminishing effects, shapes and plots."""
