"""From stored trials to scores, statistics and decisions. Frames in, frames out."""
