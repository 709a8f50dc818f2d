"""How a cell becomes a value: levels, missing values and codes. The only place that knows."""
