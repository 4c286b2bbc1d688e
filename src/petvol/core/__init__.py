"""The values that every layer shares. They load on first use, so errors cost no NumPy import."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
