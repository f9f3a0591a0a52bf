"""States that a greedy policy meets, with the return that it predicts from each and the one that follows."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np

from bowstring.core.actions import Choices
from bowstring.core.errors import UsageError
from bowstring.core.keys import Purpose, gymnasium_seed
from bowstring.core.task import Codec
from bowstring.maths.risk import ReturnDistribution
from bowstring.reports.playing import Moment, Thinned, greedily, play
from bowstring.training.evaluation import DEFAULT_MAX_STEPS, codec_for
from bowstring.training.interfaces import time_limit_of
from bowstring.training.runtime import running_on
from bowstring.training.sources import Source
from bowstring.training.trained_policy import TrainedPolicy, Weights

MOST_EPISODES, ENOUGH_STEPS = 100, 10_000
MOST_STATES, MOST_OF_ONE_EPISODE = 1000, 300
ROWS_AT_ONCE = 64
# Where the agent's own estimate makes up less of a return than this, the return counts as observed.
NEGLIGIBLE_SHARE = 0.05


class Prediction(NamedTuple):
    """What a policy makes of a batch of states. With several branches, this describes the first."""

    columns: Any
    """The newest observation's numbers, without its images."""
    value: Any = None
    action: Any = None
    allowed: Any = None
    returns: ReturnDistribution | None = None
    """`[states, actions, atoms]`."""

    @property
    def chosen(self) -> ReturnDistribution:
        """The return of the action that the policy takes, `[states, atoms]`."""
        assert self.returns is not None
        return ReturnDistribution(*(each[np.arange(len(each)), self.action] for each in self.returns))


@dataclass(frozen=True)
class States:
    episode: np.ndarray
    step: np.ndarray
    predicted: Prediction
    realised: np.ndarray
    """The discounted return from here on. Agents learn it as if time limits did not exist, so an episode
    that was cut off is completed with the agent's value of its last state."""
    estimated_share: np.ndarray
    """The discount on that completion, or 0 if the episode ended by itself."""


@dataclass(frozen=True)
class Experience:
    returns: np.ndarray
    """Each episode's undiscounted return."""
    is_capped: bool
    """Whether any was stopped only because the environment has no time limit."""
    states: States | None = None
    """A random sample, in the order of play. None for an agent that learns no values."""
    first_episode: States | None = None
    comparable: np.ndarray | None = None
    """Which of `states` are far enough from the time limit to judge a prediction by. They are chosen by
    their step alone: choosing by how their episode ended would bias the comparison."""


class _Visit(NamedTuple):
    episode: int
    step: int
    entity: int
    frames: list[np.ndarray]


def gather_experience(policy: TrainedPolicy, source: Source, gamma: float, seed: int = 0) -> Experience:
    # The states with the highest random tickets. Even spacing could fall in step with the episodes.
    lottery: list[tuple[float, _Visit]] = []
    opening: Thinned[_Visit] = Thinned(MOST_OF_ONE_EPISODE)
    rewards: list[np.ndarray] = []
    endings: list[Moment] = []
    random = np.random.default_rng(seed)
    with source.opened() as (env,):
        codec, own_limit = codec_for(policy, env), time_limit_of(env)
        limit = own_limit or DEFAULT_MAX_STEPS
        while len(rewards) < MOST_EPISODES and sum(map(len, rewards)) < ENOUGH_STEPS:
            episode, earned = len(rewards), []
            episode_seed = gymnasium_seed(seed, Purpose.EVALUATE, episode)
            for moment in play(env, codec, greedily(policy), episode_seed, limit):
                earned.append(moment.rewards)
                if not moment.is_last:
                    entry = random.random(), _visit(codec, episode, moment, int(random.integers(codec.rows)))
                    (heapq.heappush if len(lottery) < MOST_STATES else heapq.heappushpop)(lottery, entry)
                    if episode == 0:
                        opening.offer(_visit(codec, episode, moment, 0))
            rewards.append(np.array(earned[1:], float))
            endings.append(moment)
    returns = np.array([each.sum() for each in rewards])
    is_capped = not own_limit and any(end.step == limit and not end.terminated for end in endings)

    def states(visits: list[_Visit]) -> States:
        episode, step = (np.array([visit[field] for visit in visits]) for field in (0, 1))
        ends = [_visit(codec, each.episode, endings[each.episode], each.entity) for each in visits]
        both = _predict(policy, codec, visits + ends)
        share = np.array(
            [0 if endings[e].terminated else gamma ** (len(rewards[e]) - s) for e, s, *_ in visits]
        )
        observed = [gamma ** np.arange(len(rewards[e]) - s) @ rewards[e][s:, row] for e, s, row, _ in visits]
        predicted = jax.tree.map(lambda array: array[: len(visits)], both)
        return States(episode, step, predicted, observed + share * both.value[len(visits) :], share)

    if not _offers(Weights.value, policy, codec, opening.items[0].frames):
        return Experience(returns, is_capped)
    sampled = states(sorted(visit for _, visit in lottery))
    # Some environments cut their own episodes off, without declaring a limit.
    limit = min((end.step for end in endings if not end.terminated), default=limit)
    comparable = (sampled.step <= limit / 2) | (gamma ** (limit - sampled.step).clip(0) <= NEGLIGIBLE_SHARE)
    return Experience(returns, is_capped, sampled, states(opening.items), comparable)


def _visit(codec: Codec, episode: int, moment: Moment, entity: int) -> _Visit:
    frames = [array[:, :, [entity]] for array in moment.frames] if codec.interface.entities else moment.frames
    return _Visit(episode, moment.step, entity, frames)


def _offers(method: Callable[..., Any], policy: TrainedPolicy, codec: Codec, frames: list[Any]) -> bool:
    """A policy that has no values, or no distribution, says so as soon as it is asked."""
    try:
        jax.eval_shape(lambda weights, frames: method(weights, codec, frames), policy.weights, frames)
    except UsageError:
        return False
    return True


def _predict(policy: TrainedPolicy, codec: Codec, visits: list[_Visit]) -> Prediction:
    """In batches of one size, so that one small program serves however large the observations are."""
    has_distribution = _offers(Weights.distribution, policy, codec, visits[0].frames)
    padded, parts = visits + visits[:1] * (-len(visits) % ROWS_AT_ONCE), []
    with running_on("cpu"):
        for start in range(0, len(padded), ROWS_AT_ONCE):
            batch = zip(*(visit.frames for visit in padded[start : start + ROWS_AT_ONCE]), strict=True)
            parts.append(
                _prediction(policy.weights, codec, list(map(np.concatenate, batch)), has_distribution)
            )
    return jax.tree.map(lambda *arrays: np.concatenate(arrays)[: len(visits)], *parts)


@jax.jit(static_argnums=(1, 3))
def _prediction(weights: Weights, codec: Codec, frames: list[Any], has_distribution: bool) -> Prediction:
    observation, actions = codec.observation.join(frames), codec.action.actions
    older = len(codec.observation.layout.categories) // codec.frame_stack * (codec.frame_stack - 1)
    prediction = Prediction(observation.values[:, older:], weights.value(codec, frames))
    if not (has_distribution and isinstance(actions, Choices)):
        return prediction
    returns = ReturnDistribution(*(each[:, 0] for each in weights.distribution(codec, frames)))
    allowed = jax.numpy.broadcast_to(actions.allowed(observation.mask)[..., 0, :], returns.mean.shape)
    return prediction._replace(action=weights.act(codec, frames)[:, 0], allowed=allowed, returns=returns)
