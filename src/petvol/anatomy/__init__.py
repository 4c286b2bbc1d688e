"""The body's organs, normal uptake and reference regions, and one scan on another."""

from petvol.public_names import load_on_first_use

__getattr__, __dir__, __all__ = load_on_first_use(__file__)
