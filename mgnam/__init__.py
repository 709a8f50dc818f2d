"""Monotonic groves of neural additive models, and the means to verify any model's monotonicity."""

import lazy_loader

from mgnam.compat import register_old_modules

# The public names are listed in __init__.pyi, and imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

register_old_modules()
