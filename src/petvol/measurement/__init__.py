"""Measures masks: a lesion's figures, agreement between two masks, and whole-body burden."""

from petvol.public_names import load_on_first_use

__getattr__, __dir__, __all__ = load_on_first_use(__file__)
