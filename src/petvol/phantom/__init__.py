"""Phantoms with known truth: their shapes, a scanner to image them, and a locator for real ones."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
