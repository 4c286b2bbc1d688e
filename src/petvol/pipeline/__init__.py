"""From a request to lesions and their figures: the one path that every caller takes."""

from petvol.public_names import load_on_first_use

__getattr__, __dir__, __all__ = load_on_first_use(__file__)
