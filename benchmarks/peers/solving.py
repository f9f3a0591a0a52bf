"""What counts as solved, for every library alike: a greedy mean at the threshold in a periodic check."""

from typing import NamedTuple

CHECK_EPISODES = 10


class Task(NamedTuple):
    threshold: float
    check_every: int
    most_steps: int


TASKS = {
    "CartPole-v1": Task(475, 4096, 200_000),
    "Acrobot-v1": Task(-100, 8192, 400_000),
    "Pendulum-v1": Task(-200, 1024, 20_000),
}
