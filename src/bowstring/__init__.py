"""Bowstring: fast deep reinforcement learning on any Gymnasium environment.

Names are imported on first use, so that the command starts without waiting for JAX.
"""

import lazy_loader

from bowstring.envs.registry import register

register()
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
