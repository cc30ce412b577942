"""Every row of the scoreboard. The results are kept in training/results/scoreboard, a file for each id.

python training/scoreboard.py [--only ID ...] [--rows NAME ...] [--seeds 0 1 2]

Each trained network is left in `runs/NAME-SEED/policy.safetensors`. Finished runs of recipes there are reused, and the
rows of other seeds are kept.
"""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import imitation
from cyclopts import App

from nca_gym import evaluate_policy, policies
from nca_gym.cli import FLAGS
from nca_gym.formats import settings
from nca_gym.formats.files import write_atomically
from nca_gym.policies import coursing, squeezing
from nca_gym.scoreboard import AGENTS, PointMasses, Row, Run, Trainer, score_agent, score_recipe, table
from nca_gym.scoreboard.agents import fitted, untrained
from nca_gym.scoreboard.rigid_lizards import RigidDivide, RigidMerge
from nca_gym.scoreboard.rows import markdown

RESULTS = Path(__file__).parent / "results" / "scoreboard"
PAGE = Path(__file__).parents[1] / "docs" / "scoreboard.md"
POINT_MASS = "expert, on point masses"
IMITATION = "-imitation"  # ends the name of such a row
CONSTANT_SHARE = 3  # a constant has few numbers to find, so its search gets one part in so many of the steps


@dataclass(frozen=True)
class Entry:
    """The rows of one id."""

    simple: tuple[str, ...]  # keys of AGENTS or of `own`, or POINT_MASS. Each has one run.
    learned: tuple[str, ...]  # recipes of `nca-gym rl`, or imitation. Each has a run for each seed.
    own: dict[str, Trainer] = field(default_factory=dict)  # such as a rigid body's policy
    search_steps: int = 30_000  # the budget of the linear policies


def pushing(pushes: dict[str, squeezing.Push]) -> Trainer:
    return untrained(partial(policies.PushThrough, pushes=pushes))


NAIVE = ("idle", "random", "constant")
SIMPLE = (*NAIVE, "linear-fitted", "linear", "late-start")
WALKING = ("random", "linear", "expert", POINT_MASS)
STRAIGHT = {"straight": untrained(policies.GoToPoint)}
ENTRIES = {
    "GoalNCA-Squeeze-v0": Entry(
        (*SIMPLE, "rigid", "rigid-head-on", "rigid-shortest", "expert"),
        ("squeeze-ppo", "squeeze-imitation"),
        {
            "rigid": pushing(squeezing.LEAST_CONTACT),
            "rigid-head-on": pushing(squeezing.LEAST_CONTACT_HEAD_ON),
            "rigid-shortest": pushing(squeezing.SHORTEST),
        },
    ),
    "GoalNCA-Divide-v0": Entry(
        (*SIMPLE, "rigid", "expert"), ("divide-ppo", "divide-imitation"), {"rigid": untrained(RigidDivide)}
    ),
    "GoalNCA-Merge-v0": Entry(
        (*SIMPLE, "rigid", "sweep", "expert"),
        ("merge-ppo", "merge-imitation"),
        {"rigid": untrained(RigidMerge), "sweep": untrained(policies.Sweep)},
    ),
    "GoalNCA-Sculpt-v0": Entry(
        (*SIMPLE, "linear-hidden", "rigid", "expert"),
        ("sculpt-ppo", "sculpt-gradients"),
        {
            "linear-hidden": partial(fitted, make_teacher=policies.HiddenField),
            "rigid": untrained(partial(policies.MatchPose, rigid=True)),
        },
    ),
    "GoalNCA-Course-v0": Entry(
        (*SIMPLE, "rigid", "script", "expert"),
        ("course-ppo", "course-imitation"),
        {
            "rigid": untrained(partial(policies.RunCourse, dives=coursing.LEAST_CONTACT)),
            "script": untrained(policies.RunCourse),
        },
        search_steps=15_000,
    ),
    "GoalNCA-Chimera-v0": Entry((*NAIVE, "linear-fitted", "late-start", "expert"), ("chimera-ppo",), search_steps=6000),
    "GoalNCA-Fragile-v0": Entry((*NAIVE, "linear-fitted", "expert"), ("fragile-ppo",)),
    "GoalNCA-Locomotion-v0": Entry(
        WALKING, ("locomotion-ppo", "locomotion-dqn", "locomotion-rgb-ppo"), search_steps=15_000
    ),
    "GoalNCA-Reach-v0": Entry(WALKING, ("reach-sac",), search_steps=15_000),
    "GoalNCA-Morph-v0": Entry(("random", "expert"), ("morph-sac", "morph-dqn")),
    "GoalNCA-Scene-v0": Entry(WALKING, ("scene-ppo", "scene-sac"), search_steps=15_000),
    "GoalNCA-Crowd-v0": Entry(("straight", *WALKING), ("crowd-sac",), STRAIGHT, search_steps=15_000),
    "GoalNCA-Detour-v1": Entry(("straight", *WALKING), ("detour-ppo",), STRAIGHT, search_steps=20_000),
}
OVERVIEW = [f"GoalNCA-{task}-v0" for task in ("Squeeze", "Divide", "Merge", "Sculpt", "Course", "Fragile", "Chimera")]
KINDS = {  # the overview's columns, and how their rows' names begin
    "Expert": ("expert",),
    "Naive": NAIVE,
    "Rigid": ("rigid",),
    "Linear": ("linear",),
    "Late start": ("late-start",),
}


def simple_row(env_id: str, name: str, episodes: int) -> Row:
    if name == POINT_MASS:
        return on_point_masses(env_id, episodes)
    entry = ENTRIES[env_id]
    steps = entry.search_steps // (CONSTANT_SHARE if name == "constant" else 1)
    return score_agent((AGENTS | entry.own)[name], env_id, name=name, seeds=[0], steps=steps, episodes=episodes)


def on_point_masses(env_id: str, episodes: int) -> Row:
    env = PointMasses(gym.make(env_id))
    evaluation = evaluate_policy(policies.expert(env), env, episodes)
    run = Run.of(evaluation, seed=0, env_steps=0, planning_steps=0, wrecked=None)
    return Row(env_id=env_id, model_hash=evaluation.model_hash, agent=POINT_MASS, access="no automaton", runs=[run])


def imitate(folder: Path, make_env: Callable[[], gym.Env], steps: int, seed: int) -> Any:
    """Also saves the network, in `folder` with the seed added to its name."""
    policy = imitation.train(make_env, steps, seed)
    policy.save(Path(f"{folder}-{seed}") / "policy.safetensors")
    return policy


def stored_rows(env_id: str) -> dict[str, Row]:
    file = RESULTS / f"{env_id}.json"
    rows = [settings.convert(row, Row) for row in json.loads(file.read_text())] if file.exists() else []
    return {row.agent: row for row in rows}


def store(row: Row) -> None:
    rows = stored_rows(row.env_id)
    earlier = rows[row.agent].runs if row.agent in rows else []
    runs = {run.seed: run for run in [*earlier, *row.runs]}
    rows[row.agent] = replace(row, runs=[runs[seed] for seed in sorted(runs)])
    lines = ",\n".join(json.dumps(settings.plain(row)) for row in rows.values())
    write_atomically(RESULTS / f"{row.env_id}.json", f"[\n{lines}\n]\n".encode())


def table_for(env_id: str) -> str:
    rows = stored_rows(env_id)
    entry = ENTRIES[env_id]
    return table(rows[name] for name in (*entry.simple, *entry.learned) if name in rows)


def best_success(env_id: str, beginnings: tuple[str, ...]) -> float | None:
    """Of the stored rows whose names begin so, if there are any."""
    rows = stored_rows(env_id)
    return max((rows[name].success.mean for name in rows if name.startswith(beginnings)), default=None)


def best_failure(env_id: str) -> float:
    """The highest return of any stored episode that was no success."""
    runs = [run for row in stored_rows(env_id).values() for run in row.runs]
    return max(run.best_failure for run in runs if run.best_failure is not None)


def overview() -> str:
    lines = []
    for env_id in OVERVIEW:
        task = env_id.split("-")[1]
        kinds = [*KINDS.values(), (f"{task.lower()}-ppo",), ENTRIES[env_id].learned]
        rates = [best_success(env_id, kind) for kind in kinds]
        returns = [stored_rows(env_id)["expert"].total_reward.mean, best_failure(env_id)]
        cells = ["" if rate is None else f"{rate:.0%}" for rate in rates] + [f"{value:.1f}" for value in returns]
        lines.append([f"[{task}](#{task.lower()})", *cells])
    return markdown(["Task", *KINDS, "PPO", "Best learned", "Expert's return", "Best failure's"], lines)


def with_tables(page: str) -> str:
    """The page, with the stored results in the table that follows each marker."""

    def filled(found: re.Match[str]) -> str:
        return f"{found[1]}{overview() if found[2] == 'overview' else table_for(found[2])}\n"

    return re.sub(r"(<!-- (GoalNCA-\S+|overview) -->\n\n)(?:\|.*\n)*", filled, page)


def main(
    *,
    only: tuple[str, ...] = tuple(ENTRIES),
    rows: tuple[str, ...] | None = None,
    seeds: tuple[int, ...] = (0, 1, 2),
    episodes: int = 100,
    runs: Path = Path("runs"),
    threads: int | None = None,
    page: bool = False,
) -> None:
    """Args:
    only: env ids.
    rows: by name. By default all; "none" runs nothing.
    seeds: of the learned rows. The others have one.
    episodes: of each evaluation.
    runs: the folder for the learned rows' runs.
    threads: by default one per core.
    page: also put the tables into docs/scoreboard.md.
    """
    for env_id in only:
        entry = ENTRIES[env_id]
        for name in (*entry.simple, *entry.learned):
            if rows is not None and name not in rows:
                continue
            if name in entry.simple:
                store(simple_row(env_id, name, episodes))
            elif name.endswith(IMITATION):
                store(score_agent(partial(imitate, runs / name), env_id, name=name, seeds=seeds, episodes=episodes))
            else:
                store(score_recipe(name, runs, seeds=seeds, episodes=episodes, threads=threads))
        print(f"{env_id}\n\n{table_for(env_id)}\n", flush=True)
    if page:
        write_atomically(PAGE, with_tables(PAGE.read_text("utf-8")).encode())


if __name__ == "__main__":
    App(default_command=main, default_parameter=FLAGS)()
