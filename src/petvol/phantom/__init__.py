"""Phantoms with known truth: their shapes, a scanner to image them, and a locator for real ones."""

from petvol.public_names import load_on_first_use

__getattr__, __dir__, __all__ = load_on_first_use(__file__)
