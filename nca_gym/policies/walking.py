"""Scripted controllers that walk straight at what they want."""

from typing import Any

import numpy as np

from nca_gym.envs import LocomotionEnv, ReachEnv, SceneEnv
from nca_gym.policies.base import Policy, core_of, steer


class FollowPath(Policy):
    """Heads for the point one step further along the path."""

    def __init__(self, env: Any) -> None:
        self.env = core_of(env, LocomotionEnv)

    def act(self, observation: Any) -> np.ndarray:
        return steer(self.env.model, np.asarray(observation)[..., 2:4])


class GoToPoint(Policy):
    """Each body heads straight for its destination, whatever is in the way, and slows as it arrives."""

    def __init__(self, env: Any) -> None:
        self.env = core_of(env, ReachEnv, SceneEnv)

    def act(self, observation: Any) -> np.ndarray:
        ways = self.env.ways(observation)
        return steer(self.env.model, ways / (2 * max(self.env.moves, 1))).reshape(*ways.shape[:-2], -1)
