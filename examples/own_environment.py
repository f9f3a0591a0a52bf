"""An environment of your own: a shop that orders stock each day, for a demand that follows the week."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

import bowstring

SHELF = 20
MEAN_DEMAND = (3, 3, 4, 4, 7, 10, 2)
PRICE, COST, DELIVERY, STORAGE = 5.0, 2.0, 8.0, 0.3


class Shop(gym.Env):
    observation_space = spaces.Dict(stock=spaces.Box(0, SHELF, (1,)), weekday=spaces.Discrete(7))
    action_space = spaces.Discrete(SHELF + 1)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        super().reset(seed=seed)
        self.stock = self.day = 0
        return self.observe(), {}

    def step(self, order: int) -> tuple[dict, float, bool, bool, dict]:
        self.stock += order
        sold = min(self.stock, self.np_random.poisson(MEAN_DEMAND[self.day % 7]))
        self.stock, self.day = self.stock - sold, self.day + 1
        cost = COST * order + DELIVERY * (order > 0) + STORAGE * self.stock
        # The shop never closes for good, so four weeks truncate an episode and do not terminate it.
        return self.observe(), PRICE * sold - cost, False, self.day == 28, {"cost": cost}

    def observe(self) -> dict[str, Any]:
        return {"stock": np.array([self.stock], np.float32), "weekday": self.day % 7}

    def action_masks(self) -> np.ndarray:
        """No order may overfill the shelf."""
        return np.arange(SHELF + 1) <= SHELF - self.stock


if __name__ == "__main__":
    run = bowstring.train("dueling-dqn", Shop, steps=30_000, gamma=0.9)
    print(bowstring.evaluate(run.policy, Shop))
    friday = {"stock": [2], "weekday": 4}
    print(
        "With 2 in stock on a Friday, order", run.policy.act(friday, mask=np.arange(SHELF + 1) <= SHELF - 2)
    )
