"""A scorecard: OptBinning's monotone bins under a linear model."""
