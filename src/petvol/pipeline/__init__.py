"""Turns a request into lesions and their figures, for the commands, the viewer and cohorts."""

from petvol.public_names import load_on_first_use

__getattr__, __dir__, __all__ = load_on_first_use(__file__)
