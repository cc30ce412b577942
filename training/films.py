"""The GIF of each env.

python training/films.py [NAME ...]
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

import nca_gym
from nca_gym import policies
from nca_gym.policies.evaluation import FIRST_SEED, run_episode

IMAGES = Path(__file__).parents[1] / "docs" / "images"
PAUSE = 15  # frames for which an episode's end is held
NOISE_GROWTH = 0.002  # of the deviation, in each step


class Unsteady(policies.Policy):
    """The expert's actions, with noise that grows."""

    def __init__(self, env: gym.Env) -> None:
        self.env = env
        self.expert = policies.expert(env)
        self.rng = np.random.default_rng(0)

    def act(self, observation: Any) -> np.ndarray:
        return self.rng.normal(self.expert.act(observation), NOISE_GROWTH * self.env.steps)


@dataclass(frozen=True)
class Film:
    env_id: str
    options: dict[str, Any] = field(default_factory=dict)
    every: int = 2  # env steps between frames
    episodes: int = 1
    steps: int | None = None  # of each episode, at most
    fps: float = 25
    make_policy: Callable[[gym.Env], policies.Policy] = policies.expert

    def frames(self) -> Iterator[np.ndarray]:
        env = gym.make(self.env_id, render_mode="rgb_array", **self.options)
        policy = self.make_policy(env)
        for seed in range(FIRST_SEED, FIRST_SEED + self.episodes):
            for _ in islice(run_episode(policy, env, seed), 0, self.steps, self.every):
                yield env.render()
            yield from [env.render()] * PAUSE


FILMS = {
    "squeeze": Film("GoalNCA-Squeeze-v0", fps=15),
    "divide": Film("GoalNCA-Divide-v0", every=1, fps=12),
    "merge": Film("GoalNCA-Merge-v0", every=1, fps=12),
    "sculpt": Film("GoalNCA-Sculpt-v0", every=1, episodes=4, fps=10),
    "course": Film("GoalNCA-Course-v0", every=3, episodes=2, fps=12),
    "chimera": Film("GoalNCA-Chimera-v0", {"size": 56, "steps_per_action": 2}, every=1, episodes=3, fps=15),
    "fragile": Film("GoalNCA-Fragile-v0", {"size": 80, "path": "circle"}, make_policy=Unsteady),
    "locomotion": Film("GoalNCA-Locomotion-v0", {"size": 96, "path": "zigzag"}, every=3),
    "reach": Film("GoalNCA-Reach-v0", every=1, episodes=3, steps=30),
    "morph": Film("GoalNCA-Morph-v0", every=1),
    "scene": Film("GoalNCA-Scene-v0"),
    "crowd": Film("GoalNCA-Crowd-v0"),
    "detour": Film("GoalNCA-Detour-v1", steps=140),
}

if __name__ == "__main__":
    for name in sys.argv[1:] or FILMS:
        nca_gym.save_gif(FILMS[name].frames(), IMAGES / f"{name}.gif", FILMS[name].fps)
