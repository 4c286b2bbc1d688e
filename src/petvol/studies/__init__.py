"""Tests of delineation methods: robustness, repeatability, calibration, and one phantom scan."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
