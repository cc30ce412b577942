"""Scripted controllers for one walking body."""

from typing import Any

import numpy as np

from nca_gym.envs import LocomotionEnv, ReachEnv
from nca_gym.envs.reach import GOAL_UNIT
from nca_gym.policies.base import Policy, core_of, steer


class FollowPath(Policy):
    """Heads for the point one step further along the path."""

    def __init__(self, env: Any) -> None:
        self.env = core_of(env, LocomotionEnv)

    def act(self, observation: Any) -> np.ndarray:
        return steer(self.env.model, np.asarray(observation)[..., 2:4])


class GoToPoint(Policy):
    """Heads straight for the destination, and slows as it arrives."""

    def __init__(self, env: Any) -> None:
        self.env = core_of(env, ReachEnv)

    def act(self, observation: Any) -> np.ndarray:
        way = GOAL_UNIT * (observation["desired_goal"] - observation["achieved_goal"])
        return steer(self.env.model, way / (2 * max(self.env.moves, 1)))
