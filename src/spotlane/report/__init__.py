"""The one-file HTML report: what it shows, and how each assay fills it."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
