"""Finding and assessing the spheres of a phantom scan, and the public names of the simulator."""

from petvol.public_names import load_on_first_use

__getattr__, __dir__, __all__ = load_on_first_use(__file__)
