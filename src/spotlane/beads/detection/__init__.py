"""Finding the beads in one picture, and teaching the detector a lab's own beads."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
