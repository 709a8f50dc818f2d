"""From stored trials to scores, intervals and rankings. Frames in, frames out."""
