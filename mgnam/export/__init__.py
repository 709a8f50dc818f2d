"""A fitted model as one formula, and that formula as SQL, ONNX or a fast Python function."""
