"""How a model fares on rows: at fit, later, and beside another model."""
