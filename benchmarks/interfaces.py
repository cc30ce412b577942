"""What each call that users make costs. Use a quiet machine.

python benchmarks/interfaces.py [--only start envs batches scenes training]
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from unittest import mock

import gymnasium as gym
import numpy as np
import torch
from cyclopts import App
from timing import machine, seconds

import nca_gym
from nca_gym.cli import FLAGS
from nca_gym.engine import Cells, rule
from nca_gym.envs import ENV_IDS
from nca_gym.scenes import Performance, Scene, Seed
from nca_gym.targets import load_targets
from nca_gym.train import DenseRule, Trainer, load_recipe
from nca_gym.train.long_run import one_torch_thread

LOCOMOTION = "GoalNCA-Locomotion-v0"
FIRST_STEP = "import nca_gym; w = nca_gym.World(nca_gym.load_model('locomotion')); w.plant(32, 32); w.step('up')"

Rows = Iterator[tuple[str, str]]


def ms(duration: float) -> str:
    return f"{1e3 * duration:.3g} ms"


def start() -> Rows:
    with tempfile.TemporaryDirectory() as cache:
        run = partial(
            subprocess.run, [sys.executable, "-c", FIRST_STEP], check=True, env=os.environ | {"NUMBA_CACHE_DIR": cache}
        )
        started = time.perf_counter()
        run()
        yield "Start to first step, first run", f"{time.perf_counter() - started:.1f} s"
        yield "Start to first step, later runs", f"{seconds(run, 3):.2f} s"


def stepper(env: gym.Env) -> partial:
    """Steps with a body that stays whole and an episode that never ends."""
    env.reset(seed=0)
    return partial(env.step, np.tile(next(iter(env.model.goals.values())), env.organisms))


def envs() -> Rows:
    for env_id in ENV_IDS:
        modes = [gym.make(env_id, obs=obs, render_mode="rgb_array") for obs in ("vector", "rgb", "state")]
        steps = " / ".join(ms(seconds(stepper(env), 0.3)) for env in modes)
        yield f"{env_id}: step (vector / rgb / state)", steps
        yield f"{env_id}: reset, render", f"{ms(seconds(modes[0].reset, 0.3))}, {ms(seconds(modes[0].render, 0.2))}"

    step, forward, inside = stepper(env := gym.make(LOCOMOTION)), rule.forward, []

    def timed(*arguments: object) -> int:
        started = time.perf_counter()
        count = forward(*arguments)
        inside.append(time.perf_counter() - started)
        return count

    with mock.patch.object(rule, "forward", timed):
        whole = seconds(step)
    yield "Share of a locomotion step outside the kernel", f"{1 - np.median(inside) / whole:.0%}"

    dense = DenseRule.from_model(env.model)

    @torch.no_grad()
    def dense_step(_: object, cells: Cells, conditions: object, goals: np.ndarray, steps: int) -> Cells:
        state = torch.from_numpy(cells.window(0, 0, env.size, env.size)).permute(2, 0, 1)[None]
        for _ in range(steps):
            state = dense(state, torch.from_numpy(goals).view(1, -1, 1, 1))
        return Cells.from_grid(state[0].numpy(), state[0, 3].numpy() != 0)

    with mock.patch.object(rule.Rule, "step", dense_step):
        yield "The same step on the dense rule (eager, all cores)", f"{seconds(step) / whole:.0f}× as long"


def batches() -> Rows:
    for count in (32, 320):
        rates = []
        for mode in ("vector_entry_point", "sync"):
            batch = gym.make_vec(LOCOMOTION, count, mode)
            batch.reset(seed=0)
            rates.append(count / seconds(partial(batch.step, np.zeros(batch.action_space.shape, np.float32))))
        yield f"{count} locomotion envs", f"{rates[0]:,.0f} steps/s, {rates[0] / rates[1]:.2f}× `SyncVectorEnv`"


def scenes() -> Rows:
    for count in (2, 50):
        seeds = tuple(Seed(x=40 + 50 * (i % 10), y=40 + 50 * (i // 10)) for i in range(count))
        performance = Performance(Scene(height=600, width=600, steps=10**9, seeds=seeds)).advance(96)
        step = seconds(partial(performance.advance, 8)) / 8
        yield f"Scene of {count} organisms on 600²: step, census", f"{ms(step)}, {ms(seconds(performance.census, 0.3))}"
    env = gym.make(LOCOMOTION, render_mode="rgb_array")
    step = stepper(env)
    frames = [env.render() for _ in range(50) if step()]
    with tempfile.TemporaryDirectory() as folder:
        yield (
            "Writing a 576² GIF, per frame",
            ms(seconds(lambda: nca_gym.save_gif(frames, f"{folder}/a.gif")) / len(frames)),
        )


def training() -> Rows:
    for name in ("locomotion", "morphing", "identity-c"):
        recipe, model = load_recipe(name, updates=10**9), nca_gym.load_model(name)
        trainer = Trainer(recipe, load_targets(recipe.targets, recipe.size))
        trainer.start_from(model)
        with one_torch_thread():
            rate = 20 / seconds(lambda trainer=trainer: [trainer.iterate() for _ in range(20)], 2)
        yield f"Training `{name}`, from the shipped weights", f"{rate:.0f} updates/s"


GROUPS = {group.__name__: group for group in (start, envs, batches, scenes, training)}


def main(*, only: tuple[str, ...] = tuple(GROUPS)) -> None:
    print(f"{machine()}\n\n| | |\n| --- | --- |")
    for name in only:
        for description, result in GROUPS[name]():
            print(f"| {description} | {result} |", flush=True)


if __name__ == "__main__":
    App(default_command=main, default_parameter=FLAGS)()
