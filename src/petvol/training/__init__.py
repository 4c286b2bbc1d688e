"""Trains the localiser, and adapts it to a user's contours. It needs the extra `train`."""

from petvol.public_names import load_on_first_use

__getattr__, __dir__, __all__ = load_on_first_use(__file__)
