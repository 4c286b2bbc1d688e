"""The basic types: grids, images, masks and errors. They load on first use, for a fast start."""

from petvol.public_names import load_on_first_use

__getattr__, __dir__, __all__ = load_on_first_use(__file__)
