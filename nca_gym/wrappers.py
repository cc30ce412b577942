"""Other action spaces: a choice among the named goals, or a velocity. Each has a single and a batched wrapper."""

from typing import Any

import gymnasium as gym
import numpy as np

from nca_gym.errors import InputError, finite_array


class _Named:
    def __init__(self, env: Any) -> None:
        self.names, self.table = list(env.model.goals), np.array(list(env.model.goals.values()))
        self.shape = (env.organisms,) if env.organisms > 1 else ()
        count = len(self.names)
        self.space = gym.spaces.MultiDiscrete([count] * env.organisms) if self.shape else gym.spaces.Discrete(count)

    def __call__(self, actions: Any) -> np.ndarray:
        choices = np.asarray(actions)
        if choices.dtype.kind not in "iu" or choices.min() < 0 or choices.max() >= len(self.table):
            raise InputError(f"an action must be a whole number from 0 to {len(self.table) - 1}, not {actions}")
        embeddings = self.table.take(choices, axis=0)
        return embeddings.reshape(*choices.shape[:-1], -1) if self.shape else embeddings


class _Velocity:
    def __init__(self, env: Any) -> None:
        self.model, self.space = env.model, gym.spaces.Box(-1, 1, (2 * env.organisms,), np.float32)
        self.model.embed_velocity(0, 0)  # refuses a model that is not steerable

    def __call__(self, actions: Any) -> np.ndarray:
        velocities = finite_array("the action", actions)
        if velocities.shape[-1:] != self.space.shape:
            raise InputError(f"an action must have shape {self.space.shape}, not {velocities.shape}")
        return self.model.embed_velocity(velocities[..., ::2], velocities[..., 1::2]).reshape(
            *velocities.shape[:-1], -1
        )


class _Single(gym.ActionWrapper[Any, Any, np.ndarray], gym.utils.RecordConstructorArgs):
    translator: type[_Named | _Velocity]

    def __init__(self, env: gym.Env[Any, np.ndarray]) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env)
        self._translate = self.translator(env.unwrapped)
        self.action_space = self._translate.space

    def action(self, action: Any) -> np.ndarray:
        return self._translate(action)


class _Batched(gym.vector.VectorActionWrapper):
    translator: type[_Named | _Velocity]

    def __init__(self, env: gym.vector.VectorEnv[Any, Any, Any]) -> None:
        super().__init__(env)
        self._translate = self.translator(env.unwrapped)
        self.single_action_space = self._translate.space
        self.action_space = gym.vector.utils.batch_space(self.single_action_space, self.num_envs)

    def actions(self, actions: Any) -> np.ndarray:
        return self._translate(actions)


class NamedGoals(_Single):
    """The action is the index of one of `model.goals`, for each organism: the GoalNCA paper's own interface."""

    translator = _Named


class Velocity(_Single):
    """The action is (vx, vy) for each organism, in cells per 8 steps. Needs a steerable model."""

    translator = _Velocity


class VectorNamedGoals(_Batched):
    """`NamedGoals` for the envs of `gym.make_vec`."""

    translator = _Named


class VectorVelocity(_Batched):
    """`Velocity` for the envs of `gym.make_vec`."""

    translator = _Velocity
