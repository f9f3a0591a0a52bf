"""The settings of a run that are not the agent's."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from bowstring.core.validation import MAX_COUNT, Count, Settings, Whole

DEFAULT_STEPS = 100_000
LOG_ROWS = 100
Seed = Annotated[int, Field(ge=0, lt=2**64)]


def _yes_or_no(value: Any) -> Any:
    """YAML reads `no` as text, which an environment would take for true."""
    return {"yes": True, "no": False}.get(value.lower(), value) if isinstance(value, str) else value


class RunOptions(Settings):
    steps: Count | None = None
    """Environment steps to train for, rounded up to a whole block. By default the preset's, or 100,000."""
    episodes: Count | None = None
    """Episodes to train for, in place of steps."""
    until_solved: bool = False
    """Stop once the mean return of the last 100 episodes reaches the threshold."""
    threshold: float | None = None
    """The return that counts as solved. By default the environment's reward_threshold."""
    seed: Seed = 0
    """Every random draw follows from it."""
    backend: Literal["auto", "compiled", "gymnasium"] = "auto"
    """auto takes the compiled twin of an environment if it has one, and else steps Gymnasium."""
    env_kwargs: dict[str, Annotated[Any, BeforeValidator(_yes_or_no)]] = {}
    """Arguments for the environment, as in --env-kwargs n_urban=40 n_rural=160."""
    action_mask: bool | None = None
    """Obey info["action_mask"]. By default only action_masks() or an "action_mask" observation is obeyed."""
    workers: Annotated[Whole, Field(le=1024)] | None = None
    """Processes that step Gymnasium environments. By default none, unless a step takes over a millisecond."""
    log_every: Count | None = None
    """Steps between rows of the log, and calls of the callback. By default a hundredth of the run."""
    eval_every: Count | None = None
    """Steps between evaluations of the greedy policy."""
    eval_episodes: Count = 10
    """Episodes in each of those."""
    snapshot_every: Count | None = None
    """Steps between numbered copies of the policy."""
    tensorboard: bool = False
    """Also write the log for TensorBoard."""

    @property
    def step_budget(self) -> int:
        return self.steps or MAX_COUNT

    @property
    def episode_budget(self) -> int:
        return self.episodes or MAX_COUNT

    def log_period(self, block_steps: int) -> int:
        """Steps between rows of the log, in whole blocks."""
        wanted = self.log_every or max(1, (self.steps or DEFAULT_STEPS) // LOG_ROWS)
        return min(-(-wanted // block_steps) * block_steps, MAX_COUNT)
