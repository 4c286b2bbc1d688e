"""From a request to lesions and their figures: the one path that every caller takes."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
