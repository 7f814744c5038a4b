"""An analysis with its files: inputs and settings in, a run folder out, and back again."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
