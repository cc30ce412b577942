"""A network that learns a task by imitating a script (DAgger: Ross, Gordon and Bagnell, 2011).

nca-gym score training/imitation.py --env GoalNCA-Divide-v0
"""

from collections.abc import Callable
from itertools import pairwise

import gymnasium as gym
import numpy as np
import torch

from nca_gym import policies
from nca_gym.policies.controls import Controls
from nca_gym.policies.experts import script
from nca_gym.policies.network import Layer, NetworkPolicy, PolicyHeader, input_shapes
from nca_gym.policies.rivals import FIRST_SEARCH_SEED, SEEDS_APART
from nca_gym.train.long_run import one_torch_thread

ACCESS = "a script's actions"

STEPS = 30_000
ROUNDS = 3  # the teacher acts in the first, and the network in the others
UPDATES = 2500  # after each round
BATCH = 256
HIDDEN = (256, 256)
RATE = 3e-3


def train(make_env: Callable[[], gym.Env], steps: int, seed: int) -> NetworkPolicy:
    env = make_env()
    env.reset(seed=FIRST_SEARCH_SEED + SEEDS_APART * seed)
    teacher = script(env)
    torch.manual_seed(seed)
    widths = (*env.observation_space.shape, *HIDDEN, *env.action_space.shape)
    layers = torch.nn.ModuleList(torch.nn.Linear(*pair) for pair in pairwise(widths))

    policy = teacher
    observations = []
    for _ in range(ROUNDS):
        observations += played(env, policy, min(steps, STEPS) // ROUNDS)
        seen = np.array(observations)
        with one_torch_thread():
            fit(layers, torch.tensor(seen), torch.tensor(teacher.predict(seen)[0]))
        policy = exported(layers, env, {"algorithm": "dagger", "seed": seed, "steps": len(seen), "access": ACCESS})
    policy.access = ACCESS
    return policy


def played(env: gym.Env, policy: policies.Policy, steps: int) -> list[np.ndarray]:
    """What the policy sees in so many steps of new episodes."""
    observations = []
    observation, _ = env.reset()
    for _ in range(steps):
        observations.append(observation)
        observation, _, terminated, truncated, _ = env.step(policy.predict(observation)[0])
        if terminated or truncated:
            observation, _ = env.reset()
    return observations


def fit(layers: torch.nn.ModuleList, observations: torch.Tensor, actions: torch.Tensor) -> None:
    """Lower the squared error, in place. Outputs are clipped, so going beyond an action of ±1 is no error."""
    optimiser = torch.optim.Adam(layers.parameters(), RATE, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, total_steps=UPDATES, pct_start=0.1)
    for rows in torch.randint(len(actions), (UPDATES, BATCH)):
        values = observations[rows]
        for layer in layers[:-1]:
            values = layer(values).relu()
        wanted = actions[rows]
        errors = layers[-1](values) - wanted
        is_harmless = (wanted.abs() > 0.999) & (errors * wanted > 0)
        optimiser.zero_grad()
        errors.masked_fill(is_harmless, 0).square().mean().backward()
        optimiser.step()
        schedule.step()


def exported(layers: torch.nn.ModuleList, env: gym.Env, training: dict) -> NetworkPolicy:
    core = env.unwrapped
    header = PolicyHeader(
        env_id=core.spec.id,
        env_options={},
        model_hash=core.model.hash,
        controls=Controls.of(core.model),
        inputs=input_shapes(env.observation_space),
        layers=[Layer("relu")] * len(HIDDEN) + [Layer("none")],
        training=training,
    )
    return NetworkPolicy(
        header, {f"layers.{name}": value.numpy().copy() for name, value in layers.state_dict().items()}
    )
