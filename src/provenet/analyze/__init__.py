"""What can be proved about a given network. Most of it is reached through the functions of `provenet` itself."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
