"""Where things lie in the body: the liver, organs of normal uptake, and one scan on another."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
