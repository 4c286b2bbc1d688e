"""Draw slices, projections and HTML pages, for the reports, the viewer and notebooks."""

from petvol.public_names import load_on_first_use

__getattr__, __dir__, __all__ = load_on_first_use(__file__)
