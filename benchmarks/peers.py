"""The same network on a full grid: dense torch, and CAX if it is installed."""

from collections.abc import Callable

import numpy as np
import torch

from nca_gym import Model
from nca_gym.train import DenseRule

Run = Callable[[], object]


def torch_run(model: Model, states: np.ndarray, steps: int, *, backward: bool, compiled: bool) -> Run:
    rule = DenseRule.from_model(model)
    step = torch.compile(rule, dynamic=False) if compiled else rule
    start = torch.tensor(states).contiguous(memory_format=torch.channels_last).requires_grad_(backward)
    goal = torch.tensor(model.goals["up"] * model.goal_scale).view(1, -1, 1, 1).requires_grad_(backward)

    def run() -> None:
        with torch.set_grad_enabled(backward):
            state = start
            for _ in range(steps):
                state = step(state, goal)
            if backward:
                state[:, :4].square().sum().backward()

    return run


def cax_run(model: Model, states: np.ndarray, steps: int, *, backward: bool) -> Run:
    """CAX's own NCA at the same size. It has no goals and its weights are new, which does not change its cost."""
    import jax
    from cax.core import ComplexSystem
    from cax.core.perceive import ConvPerceive
    from cax.core.update import NCAUpdate
    from flax import nnx

    channels, rngs = model.architecture.channels, nnx.Rngs(0)

    class Automaton(ComplexSystem):
        def __init__(self) -> None:
            self.perceive = ConvPerceive(channels, 3 * channels, feature_group_count=channels, rngs=rngs)
            self.update = NCAUpdate(channels, 3 * channels, model.architecture.hidden, zeros_init=True, rngs=rngs)

        def _step(self, state: jax.Array, input: None = None, *, sow: bool = False) -> jax.Array:
            return self.update(state, self.perceive(state))

    def loss(automaton: Automaton, state: jax.Array) -> jax.Array:
        return (automaton(state, num_steps=steps)[..., -4:] ** 2).sum()

    automaton, start = Automaton(), jax.numpy.asarray(np.roll(states.transpose(0, 2, 3, 1), -4, axis=-1))
    function = nnx.jit(nnx.grad(loss) if backward else loss)
    return lambda: jax.block_until_ready(function(automaton, start))
