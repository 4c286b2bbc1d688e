"""Delineation: the localiser finds the lesion that a click means, and a method draws its edge."""

from petvol.public_names import load_on_first_use

__getattr__, __dir__, __all__ = load_on_first_use(__file__)
