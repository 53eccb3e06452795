"""A digital twin for bat-like sonar.

`__init__.pyi` lists the public names. Each is imported on first use, so `twin --help` loads neither numba nor torch.
"""

from importlib.metadata import version

import lazy_loader

__version__ = version("echotwin")
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
