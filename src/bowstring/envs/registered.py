"""Our own environments as the classes that `gymnasium.make` builds."""

import inspect
from collections.abc import Callable
from typing import Any

from bowstring.core.env import Env
from bowstring.core.errors import UsageError
from bowstring.envs import banana, banana_picture, bridge_fleet, deep_sea
from bowstring.envs.adapter import GymnasiumAdapter


class BridgeFleetEnv(GymnasiumAdapter):
    metadata = {**GymnasiumAdapter.metadata, "render_fps": 4}

    def __init__(self, render_mode: str | None = None, **kwargs: Any) -> None:
        compiled = _build("BridgeFleet-v0", bridge_fleet.bridge_fleet, kwargs)
        super().__init__(compiled, render_mode, bridge_fleet.render)


class BananaEnv(GymnasiumAdapter):
    def __init__(self, render_mode: str | None = None, **kwargs: Any) -> None:
        super().__init__(_build("Banana-v0", banana.Banana, kwargs), render_mode, banana_picture.render)
        # The limit is registered with Gymnasium instead, so that `max_episode_steps` can lengthen it too.
        self.time_limit = None


class DeepSeaEnv(GymnasiumAdapter):
    def __init__(self, render_mode: str | None = None, **kwargs: Any) -> None:
        super().__init__(_build("DeepSea-v0", deep_sea.deep_sea, kwargs), render_mode, deep_sea.render)


def _build(env_id: str, factory: Callable[..., Env], kwargs: dict[str, Any]) -> Env:
    known = inspect.signature(factory).parameters
    for name in kwargs:
        if name not in known:
            raise UsageError(f"{env_id} has no argument '{name}'. It takes {', '.join(known) or 'none'}.")
    return factory(**kwargs)
