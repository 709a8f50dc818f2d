"""Where pickles made with release 0.1.0 look for the encoder."""

from mgnam_adapters.shared.encoding import Column, Encoder

__all__ = ["Column", "Encoder"]
