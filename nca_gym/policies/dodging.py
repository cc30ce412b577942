"""Scripted controllers that go round things. Ways and velocities are complex numbers, x + iy."""

from typing import Any

import numpy as np

from nca_gym.envs import DetourEnv, SceneEnv
from nca_gym.envs.scene import UNIT
from nca_gym.envs.walker import RAY_DIRECTIONS, RAY_LENGTH, RAYS
from nca_gym.policies.base import Policy, core_of, steer

# In target sizes: the distance to keep, and that at which giving way begins.
FROM_BODIES, FROM_ROCKS = (1.3, 1.6), (0.62, 0.74)


class AvoidCollisions(Policy):
    """Each body heads for its destination and passes the others on the same side, as on a roundabout."""

    def __init__(self, env: Any) -> None:
        self.env = core_of(env, SceneEnv)

    def act(self, observation: Any) -> np.ndarray:
        rows = UNIT * np.reshape(observation, (*np.shape(observation)[:-1], self.env.organisms, -1))
        return _dodge(self.env, observation, rows[..., 5::2] + 1j * rows[..., 6::2], *FROM_BODIES)


class GoRound(Policy):
    """Heads for the destination, and slides along the nearest obstacle that its rays find."""

    def __init__(self, env: Any) -> None:
        self.env = core_of(env, DetourEnv)

    def act(self, observation: Any) -> np.ndarray:
        rays = observation["observation"][..., None, -RAYS:]
        nearest = np.take_along_axis(RAY_LENGTH * rays * RAY_DIRECTIONS, rays.argmin(axis=-1)[..., None], axis=-1)
        return _dodge(self.env, observation, nearest, *FROM_ROCKS)


def _dodge(
    env: SceneEnv | DetourEnv, observation: Any, obstacles: np.ndarray, clearance: float, notice: float
) -> np.ndarray:
    """Actions, given the (..., organisms, n) ways to obstacles."""
    way = env.ways(observation) @ np.array([[1], [1j]])
    velocity = way / np.maximum(np.abs(way), 2 * max(env.moves, 1))
    towards = obstacles / np.maximum(np.abs(obstacles), 1e-6)
    urgency = np.maximum(notice - np.abs(obstacles) / env.shape.size, 0) / (notice - clearance)
    closing = np.maximum((velocity * towards.conj()).real, 0)
    dodge = -towards * (closing * np.minimum(urgency, 1) * (1 + 1j) + 3 * np.maximum(urgency - 1, 0))
    velocity = velocity + dodge.sum(axis=-1, keepdims=True)
    return steer(env.model, np.concatenate([velocity.real, velocity.imag], axis=-1)).reshape(*way.shape[:-2], -1)
