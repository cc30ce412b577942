"""Policies that try plans out on copies of the env. They see its whole state and its future luck, unlike an agent."""

import copy
from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from nca_gym.engine import Cells, World, parallel_map
from nca_gym.envs import NCAEnv, core_envs, is_batch
from nca_gym.errors import InputError, checked_float, checked_int, require_extra
from nca_gym.policies.base import Policy

if TYPE_CHECKING:
    from torch import Tensor

    from nca_gym.autograd import DifferentiableWorld

Loss = Callable[[Any, list[Cells]], "Tensor"]
"""From the env and the cells after each step of a plan, as tensors, to a number that should be low."""


@dataclass
class _Plan:
    world: World  # a reset makes a new one
    first_step: int
    actions: np.ndarray  # [env step, number]


def rehearsal_copy(env: NCAEnv) -> NCAEnv:
    """A copy of the env that draws nothing, and gives the vector observations that scripts need."""
    twin = copy.deepcopy(env)
    twin.render_mode = None
    twin.obs = "vector"
    return twin


def played(env: NCAEnv, script: Policy) -> Iterator[tuple[np.ndarray, dict[str, Any], bool]]:
    """Step the env by a script until the episode ends. Yields each action, its info, and whether it was the last."""
    observation = env.observe()
    is_over = False
    while not is_over:
        action, _ = script.predict(observation)
        observation, _, terminated, truncated, info = env.step(action)
        is_over = terminated or truncated
        yield action, info, is_over


class Planner(Policy):
    """Makes a plan for the next steps, follows it for a while, and then improves what is left of it.

    Args:
        env: an env or a batch, whose actions no wrapper changes.
        horizon: env steps that a plan covers.
        rollouts: tries of a whole plan, each time that one is made.
        replan_every: env steps after which the next is made. By default the horizon.
    """

    access = "copies of the env"

    def __init__(self, env: Any, horizon: int, rollouts: int, replan_every: int | None) -> None:
        self.horizon = checked_int("horizon", horizon, 1)
        self.rollouts = checked_int("rollouts", rollouts, 1)
        self.replan_every = horizon if replan_every is None else checked_int("replan_every", replan_every, 1, horizon)
        self._envs = core_envs(env)
        if self._envs[0] is not core_envs(env)[0]:
            raise InputError("a planner follows the envs themselves, so they cannot be in other processes")
        self._batched = is_batch(env)
        if getattr(env, "single_action_space", env.action_space) != self._envs[0].action_space:
            raise InputError("a planner gives the env's own actions; make it without the action wrapper")
        self._plans: list[_Plan | None] = [None] * len(self._envs)

    @abstractmethod
    def improved(self, env: NCAEnv, actions: np.ndarray) -> np.ndarray:
        """A plan of the same shape that is at least as good, from the env's present state, which it leaves alone."""

    def act(self, observation: Any) -> np.ndarray:
        actions = np.array([self._next_action(number) for number in range(len(self._envs))])
        return actions if self._batched else actions[0]

    def _next_action(self, number: int) -> np.ndarray:
        env = self._envs[number]
        plan = self._plans[number]
        if plan is not None and (plan.world is not env.world or env.steps < plan.first_step):
            plan = None
        if plan is None or env.steps >= plan.first_step + self.replan_every:
            plan = _Plan(env.world, env.steps, self.improved(env, self._first_guess(env, plan)))
            self._plans[number] = plan
        return plan.actions[min(env.steps - plan.first_step, len(plan.actions) - 1)]

    def _first_guess(self, env: NCAEnv, old: _Plan | None) -> np.ndarray:
        """The rest of the old plan with its last action held, or zeros. It ends with the episode."""
        steps = min(self.horizon, max(env.time_limit - env.steps, 1))
        if old is None:
            return np.zeros((steps, env.action_length()), np.float32)
        return old.actions.take(np.arange(steps) + env.steps - old.first_step, axis=0, mode="clip")


class SamplingPlanner(Planner):
    """The cross-entropy method on the env's own rewards: draw plans, keep the best quarter, and draw again round those.

    Args:
        population: plans drawn in each round. They are tried on all cores.
        hold: env steps for which one random change lasts. By default the horizon, which leaves the least to search.
        spread: standard deviation of the first round's changes.
        seed: of the draws.
    """

    def __init__(
        self,
        env: Any,
        *,
        horizon: int = 12,
        rollouts: int = 240,
        replan_every: int | None = None,
        population: int = 24,
        hold: int | None = None,
        spread: float = 0.4,
        seed: int = 0,
    ) -> None:
        super().__init__(env, horizon, rollouts, replan_every)
        self.population = checked_int("population", population, 2)
        self.hold = horizon if hold is None else checked_int("hold", hold, 1)
        self.spread = checked_float("spread", spread, 0)
        self._rng = np.random.default_rng(seed)

    def improved(self, env: NCAEnv, actions: np.ndarray) -> np.ndarray:
        spell_of_step = np.arange(len(actions)) // self.hold
        mean = np.zeros((spell_of_step[-1] + 1, actions.shape[1]))
        spread = np.full_like(mean, self.spread)
        best_return = -np.inf
        best_plan = actions
        for done in range(0, self.rollouts, self.population):
            count = min(self.population, self.rollouts - done)
            changes = self._rng.normal(mean, spread, (count, *mean.shape))
            changes[0] = mean  # so the first round tries the plan as it came
            plans = (actions + changes[:, spell_of_step]).clip(-1, 1).astype(np.float32)
            returns, lengths = np.transpose(parallel_map(lambda plan: _try_out(env, plan), plans))
            self.simulated_steps += int(lengths.sum())
            if returns.max() > best_return:
                best_return = returns.max()
                best_plan = plans[returns.argmax()]
            elite = changes[np.argsort(-returns)[: max(count // 4, 1)]]
            mean += 0.7 * (elite.mean(axis=0) - mean)
            spread += 0.3 * (elite.std(axis=0) - spread)
        return best_plan


class GradientPlanner(Planner):
    """Descends the gradient of a loss through the automaton. Needs torch, and an `env.goal` that passes tensors on.

    A reward has no gradient, so the loss stands in for it. Holes that the env makes at random are not foreseen.

    Args:
        loss: `loss(env, states)`, where `states` has the cells after each env step; see `nca_gym.autograd`.
        rate: how far a number of the plan moves in the first try. It falls to nearly nothing by the last.
    """

    access = "gradients"

    def __init__(
        self,
        env: Any,
        loss: Loss,
        *,
        horizon: int = 12,
        rollouts: int = 40,
        replan_every: int | None = None,
        rate: float = 0.2,
    ) -> None:
        super().__init__(env, horizon, rollouts, replan_every)
        self.loss = loss
        self.rate = checked_float("rate", rate, 0)

    def improved(self, env: NCAEnv, actions: np.ndarray) -> np.ndarray:
        require_extra("train", "torch")
        import torch

        from nca_gym.autograd import DifferentiableWorld

        start = DifferentiableWorld(env.world).requires_grad_(False)
        plan = torch.tensor(actions, requires_grad=True)
        optimiser = torch.optim.Adam([plan], betas=(0.7, 0.95), eps=1e-4)
        best_loss = np.inf
        best_plan = actions
        for done in range(self.rollouts):
            with torch.enable_grad():
                loss = self.loss(env, _states(env, start.copy(), plan))
                (gradient,) = torch.autograd.grad(loss, plan)
            self.simulated_steps += len(plan)
            if loss.item() < best_loss:
                best_loss = loss.item()
                best_plan = plan.numpy(force=True).copy()
            # A few cells at the edge of life can make a gradient huge, so only its direction is used.
            plan.grad = (gradient / gradient.norm()).nan_to_num()
            optimiser.param_groups[0]["lr"] = self.rate * (1 - done / self.rollouts)
            optimiser.step()
            plan.data.clamp_(-1, 1)
        return best_plan


def _states(env: NCAEnv, twin: "DifferentiableWorld", plan: Any) -> list[Cells]:
    """The cells after each action, as the env would step them."""
    states = []
    for action in plan:
        twin.step(env.goal(action), env.steps_per_action, fire_rate=env.fire_rate, goal_dropout=env.goal_dropout)
        states.append(twin.cells)
    return states


def _try_out(env: NCAEnv, plan: np.ndarray) -> tuple[float, int]:
    """The rewards that a copy of the env gives for the plan, and how many steps it lasts."""
    twin = copy.deepcopy(env)
    twin.render_mode = None
    total = 0.0
    for action in plan:
        _, reward, terminated, truncated, _ = twin.step(action)
        total += reward
        if terminated or truncated:
            break
    return total, twin.steps - env.steps
