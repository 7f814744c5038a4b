"""Finding the grid of a spotted array. `finder` reads as the method; each step works alone."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
