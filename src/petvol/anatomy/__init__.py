"""Where things lie in the body: the liver, organs of normal uptake, and one scan on another."""

from petvol.public_names import load_on_first_use

__getattr__, __dir__, __all__ = load_on_first_use(__file__)
