"""Many samples in one command, on local workers or a cluster, gathered into one study."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
