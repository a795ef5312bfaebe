"""Measure, predict and budget for disagreement among human raters of text.

`__init__.pyi` lists the public names; the modules `losses` and `sklearn` are public too.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
