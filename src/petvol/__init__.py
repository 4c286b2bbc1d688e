"""Outline tumours in PET images from one click, and measure them.

The public names are listed in `__init__.pyi`, and load on first use.
"""

import os

from petvol.public_names import load_on_first_use

# ONNX Runtime starts its telemetry when it is imported, unless this is set. Workers and training
# import petvol first, so it holds there too.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

__getattr__, __dir__, __all__ = load_on_first_use(__file__)
