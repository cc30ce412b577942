"""A scripted controller for several walking bodies."""

from typing import Any

import numpy as np

from nca_gym.envs import SceneEnv
from nca_gym.envs.scene import UNIT
from nca_gym.policies.base import Policy, core_of, steer

CLEARANCE, NOTICE = 1.3, 1.6  # in target sizes: the distance to keep, and that at which giving way begins


class AvoidCollisions(Policy):
    """Each body heads for its destination and passes the others on the same side, as on a roundabout."""

    def __init__(self, env: Any) -> None:
        self.env = core_of(env, SceneEnv)

    def act(self, observation: Any) -> np.ndarray:
        env, batch = self.env, np.shape(observation)[:-1]
        rows = UNIT * np.reshape(observation, (*batch, env.organisms, -1))
        way, others = rows[..., 0:1] + 1j * rows[..., 1:2], rows[..., 5::2] + 1j * rows[..., 6::2]
        velocity = way / np.maximum(np.abs(way), 2 * max(env.moves, 1))
        towards = others / np.maximum(np.abs(others), 1e-6)
        urgency = np.maximum(NOTICE - np.abs(others) / env.shape.size, 0) / (NOTICE - CLEARANCE)
        closing = np.maximum((velocity * towards.conj()).real, 0)
        dodge = -towards * (closing * np.minimum(urgency, 1) * (1 + 1j) + 3 * np.maximum(urgency - 1, 0))
        velocity = velocity + dodge.sum(axis=-1, keepdims=True)
        return steer(env.model, np.concatenate([velocity.real, velocity.imag], axis=-1)).reshape(*batch, -1)
