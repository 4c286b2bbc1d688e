"""Pictures and pages, from results. The viewer and the studies draw with the same renderer."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
