"""InterpretML's explainable boosting machine."""
