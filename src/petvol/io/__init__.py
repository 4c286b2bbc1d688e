"""Reading and writing images and contours. Names are in `__init__.pyi`, and load on first use."""

from petvol.public_names import load_on_first_use

__getattr__, __dir__, __all__ = load_on_first_use(__file__)
