"""Pictures and pages, from results. The viewer and the studies draw with the same renderer."""

from petvol.public_names import load_on_first_use

__getattr__, __dir__, __all__ = load_on_first_use(__file__)
