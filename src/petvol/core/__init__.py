"""The values that every layer shares. They load on first use, so errors cost no NumPy import."""

from petvol.public_names import load_on_first_use

__getattr__, __dir__, __all__ = load_on_first_use(__file__)
