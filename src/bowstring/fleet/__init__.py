"""Bridge inventories, deterioration, exact solvers, planners and risk.

`summary`, `fit` and `plan` are the calls behind `bowstring fleet`. Each is imported when it is first used.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
