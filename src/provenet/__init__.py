"""Neural networks with proofs attached.

>>> import provenet as pn
>>> built = pn.build("exp(-x^2)", on={"x": (-2, 2)}, tol=1e-6)
>>> pn.check(built).upper <= 1e-6
True
"""

import lazy_loader

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
