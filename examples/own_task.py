"""A task of one's own: run as far from the start as possible. It gets the vector env and rendering for free."""

import gymnasium as gym
import numpy as np

import nca_gym
from nca_gym.envs import NCAEnv, Verdict


class Flee(NCAEnv):
    time_limit = 40

    def vector_space(self):
        return gym.spaces.Box(-1, 1, (2,), np.float32)

    def begin(self, options):
        self.shape, self.offset = nca_gym.Shape(self.model.target), np.zeros(2)
        self.add_organism(self.size / 2, self.size / 2)

    def judge(self):
        body, before = self.shape.measure(self.world.cells), np.hypot(*self.offset)
        if not body.mass:
            return Verdict(reward=0, terminated=True)
        self.offset = np.array([body.x, body.y]) - self.size / 2
        return Verdict(reward=np.hypot(*self.offset) - before)

    def observe(self):
        return np.float32(self.offset / self.size)


nca_gym.envs.register("Flee-v0", Flee, size=128)

envs = nca_gym.wrappers.VectorVelocity(gym.make_vec("Flee-v0", 2, render_mode="rgb_array"))
envs.reset(seed=0)
returns = sum(envs.step(np.array([[1, 0], [1, 1]]))[1] for _ in range(Flee.time_limit))
print(f"Straight: {returns[0]:.0f} cells. Diagonal: {returns[1]:.0f} cells. Frames: {envs.render()[0].shape}")
