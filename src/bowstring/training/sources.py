"""Whatever a user names as an environment, as one thing that can be compiled or instantiated."""

import copy
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from typing import Any

import gymnasium as gym

from bowstring.core.env import Env
from bowstring.core.errors import UsageError, suggestion
from bowstring.envs.adapter import GymnasiumAdapter
from bowstring.envs.registry import COMPILED_IDS, compiled_twin

EnvLike = str | gym.Env | Env | Callable[..., gym.Env | Env]
EXTRAS = {"box2d": "box2d", "mujoco": "mujoco", "pygame": "watch"}


class Source:
    def __init__(self, env: EnvLike, kwargs: Mapping[str, Any] | None = None) -> None:
        self.kwargs = dict(kwargs or {})
        if isinstance(env, type) and issubclass(env, Env):
            env, self.kwargs = env(**self.kwargs), {}
        self.given: Any = env
        self._in_use: set[int] = set()
        self.id = env if isinstance(env, str) else None
        self.is_instance = isinstance(env, gym.Env)
        if not (self.id or self.is_instance or isinstance(env, Env) or callable(env)):
            raise UsageError(_not_an_environment(env))
        if self.kwargs and isinstance(env, gym.Env | Env):
            raise UsageError("env_kwargs are for an id or a function; this environment is already made.")

    @cached_property
    def compiled(self) -> Env | None:
        if self.id:
            return compiled_twin(self.id, self.kwargs)
        return self.given if isinstance(self.given, Env) else None

    @property
    def factory(self) -> Callable[..., gym.Env]:
        """A function that makes a new environment, here or in a worker process."""
        if self.id:
            return partial(_make, self.id, gym.registry.get(self.id), **self.kwargs)
        if isinstance(self.given, gym.Env):
            return partial(_copy, self.given)
        if isinstance(self.given, Env):
            return partial(GymnasiumAdapter, self.given)
        return partial(_call, self.given, **self.kwargs)

    def spare(self) -> "Source":
        """The same environment, but never the instance that is in the middle of training."""
        return Source(self.factory) if self.is_instance else self

    @property
    def name(self) -> str:
        if isinstance(self.given, gym.Env):
            return self.given.spec.id if self.given.spec else type(self.given.unwrapped).__name__
        return self.id or getattr(self.given, "__name__", type(self.given).__name__).strip("<>")

    @contextmanager
    def opened(self, count: int = 1, **kwargs: Any) -> Iterator[list[gym.Env]]:
        """Environments that are closed afterwards, except for the user's own instance, which comes first."""
        with ExitStack() as stack:
            envs = [self.given] if isinstance(self.given, gym.Env) else []
            while len(envs) < count:
                envs.append(env := self.factory(**kwargs))
                if id(env.unwrapped) in self._in_use:
                    raise UsageError(
                        "The function returns the same environment each time, and more than one is needed. "
                        "Make a new one in each call, or pass the environment itself."
                    )
                self._in_use.add(id(env.unwrapped))
                stack.callback(self._in_use.discard, id(env.unwrapped))
                stack.callback(env.close)
            yield envs


def _make(env_id: str, spec: Any, **kwargs: Any) -> gym.Env:
    """`spec` carries a registration made in the user's script to worker processes."""
    try:
        # Gymnasium's checker only warns, at a cost for every step; the run makes its own checks.
        return _call(partial(gym.make, spec or env_id, disable_env_checker=True), **kwargs)
    except gym.error.DependencyNotInstalled as error:
        extra = next((extra for word, extra in EXTRAS.items() if word in str(error).lower()), None)
        remedy = f'Run this in the Bowstring folder: pip install ".[{extra}]"' if extra else str(error)
        raise UsageError(f"{env_id} needs a package that is not installed. {remedy}") from error
    except gym.error.DeprecatedEnv as error:
        raise UsageError(f"There is no environment '{env_id}'. {error}") from error
    except gym.error.Error as error:
        if spec is not None:
            raise
        raise UsageError(
            f"There is no environment '{env_id}'.{suggestion(env_id, gym.registry)}\n"
            f"Any Gymnasium id works, such as {', '.join(list(COMPILED_IDS)[:5])}; see bowstring list. "
            "For one that a package registers, write module:Name-v0."
        ) from error
    except ModuleNotFoundError as error:
        if not env_id.startswith(f"{getattr(error.__cause__, 'name', None)}"):
            raise
        raise UsageError(f"Cannot import the module named in '{env_id}'. Is it installed?") from error


def _call(function: Callable[..., Any], **kwargs: Any) -> gym.Env:
    try:
        env = function(**kwargs)
    except TypeError as error:
        unknown = [name for name in kwargs if f"unexpected keyword argument '{name}'" in str(error)]
        if not unknown:
            raise
        raise UsageError(f"The environment takes no argument '{unknown[0]}'. Check env_kwargs.") from error
    if isinstance(env, Env):
        return GymnasiumAdapter(env)
    if not isinstance(env, gym.Env):
        raise UsageError(_not_an_environment(env))
    return env


def _copy(env: gym.Env) -> gym.Env:
    try:
        return copy.deepcopy(env)
    except Exception as error:
        raise UsageError(
            f"This needs more than one environment, and yours cannot be copied ({error}). "
            "Pass a function that makes one."
        ) from error


def _not_an_environment(value: Any) -> str:
    advice = (
        " Pass a function that makes one, and set n_envs." if isinstance(value, gym.vector.VectorEnv) else ""
    )
    return (
        f"{value!r:.60} is not an environment. Give a Gymnasium id, a gymnasium.Env, a function that "
        f"returns one, or a bowstring.Env.{advice}"
    )
