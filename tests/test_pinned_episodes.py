"""Each id's behaviour is pinned by two whole episodes, a success and a failure.

If one changes, the id needs a new version. PIN_EPISODES=1 records the episodes that have no pin yet.

Processors round differently, so the episodes are steered by feedback and avoid collisions, which are chaotic.
"""

import json
import os

import gymnasium as gym
import numpy as np
import pytest
from conftest import FIXTURES, SCRIPTED

from nca_gym.envs import ENV_IDS

PINS = FIXTURES / "episodes"
SEED = 3
OTHER_SEEDS = {"GoalNCA-Merge-v0": 6, "GoalNCA-Sculpt-v0": 0}  # their scripts fail some episodes
WOUND_STEP = 8
MISHAP_STEP = 40  # or the last, if that comes sooner
OTHER_MISHAP_STEPS = {"GoalNCA-Divide-v0": 20, "GoalNCA-Course-v0": 20}  # before it can succeed, or is in a gap
OBSERVED_STEPS = (0, WOUND_STEP + 1, -1)
# Changing the last bit of the weights moves single numbers by up to 0.04.
# It moves the mean reward by up to 0.0003, or 0.002 in Morph.
TOLERANCE = 0.1
HEADING_TOLERANCE = 2.0  # in degrees, which it moves by up to 0.4
MEAN_TOLERANCE = 0.001
WIDER_MEAN_TOLERANCES = {"GoalNCA-Morph-v0": 0.006}
OPTIONS = {  # regrowing from a strip is chaotic too
    ("GoalNCA-Squeeze-v0", "success"): {"gap": 24},
    ("GoalNCA-Course-v0", "success"): {"gap": 30},
}
# Rewards that may be further off: progress leaps when bodies part or join, and rounding can move that by a step.
LEAPS = {"GoalNCA-Divide-v0": 6, "GoalNCA-Merge-v0": 6}


def go_astray(env, action):
    return env.model.goals["right"]


def die(env, action):
    env.world.damage(0, 0, 10_000)
    return action


def take_the_wrong_look(env, action):
    return env.model.goals["fish"]


MISHAPS = {"GoalNCA-Locomotion-v0": go_astray, "GoalNCA-Morph-v0": take_the_wrong_look}  # the others die


def play(env_id, outcome, **options):
    """The script's episode. In a failure, a walker is wounded, and later the id's mishap takes over."""
    env = gym.make(env_id, **options).unwrapped
    script = SCRIPTED[env_id](env)
    observations = [env.reset(seed=OTHER_SEEDS.get(env_id, SEED))[0]]
    rewards = []
    terminated = truncated = False
    while not (terminated or truncated):
        action = script.predict(observations[-1])[0]
        if outcome == "failure" and env.steps == WOUND_STEP and "stay" in env.model.goals:
            x, y = env.world.cells.where(env.world.cells.owners == 1).mature().places.mean(axis=0).round()
            env.world.damage(x, y, 6)
        if outcome == "failure" and env.steps >= min(OTHER_MISHAP_STEPS.get(env_id, MISHAP_STEP), env.time_limit - 1):
            action = MISHAPS.get(env_id, die)(env, action)
        observation, reward, terminated, truncated, info = env.step(action)
        observations.append(observation)
        rewards.append(reward)
    numbers = {"rewards": rewards}
    for step in OBSERVED_STEPS:
        numbers[f"observation {step}"] = gym.spaces.flatten(env.observation_space, observations[min(step, env.steps)])
    facts = {"model": env.metadata["model_hash"], "time_limit": env.time_limit, "terminated": terminated}
    for key, value in info.items():
        value = np.asarray(value)
        if value.dtype.kind == "f":
            numbers[key] = value.ravel()
        else:
            facts[key] = value.tolist()
    return {"facts": facts, **{key: np.round(np.float64(values), 4).tolist() for key, values in numbers.items()}}


def write_pin(file, episode):
    lines = [f'"{key}": {json.dumps(value)}' for key, value in episode.items()]
    file.write_text("{\n" + ",\n".join(lines) + "\n}\n")


@pytest.mark.parametrize("outcome", ["success", "failure"])
@pytest.mark.parametrize("env_id", list(ENV_IDS))
def test_an_episode_is_as_pinned(env_id, outcome):
    found = play(env_id, outcome, **OPTIONS.get((env_id, outcome), {}))
    file = PINS / f"{env_id}-{outcome}.json"
    if os.environ.get("PIN_EPISODES") and not file.exists():
        write_pin(file, found)
    pinned = json.loads(file.read_text())

    assert found.keys() == pinned.keys()
    assert found["facts"]["is_success"] == (outcome == "success")
    assert found.pop("facts") == pinned["facts"]
    for key, values in found.items():
        assert len(values) == len(pinned[key]), key
        is_close = np.isclose(values, pinned[key], rtol=0, atol=HEADING_TOLERANCE if key == "heading" else TOLERANCE)
        assert np.count_nonzero(~is_close) <= (LEAPS.get(env_id, 0) if key == "rewards" else 0), key
    tolerance = WIDER_MEAN_TOLERANCES.get(env_id, MEAN_TOLERANCE)
    assert np.mean(found["rewards"]) == pytest.approx(np.mean(pinned["rewards"]), abs=tolerance)
