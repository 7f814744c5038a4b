"""From signals to concentrations, through a standard curve for each analyte."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
