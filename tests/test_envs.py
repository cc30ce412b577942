"""What every registered env must meet."""

import copy
import inspect
import multiprocessing
import os
import pickle
import re
import tracemalloc
import warnings
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from conftest import SCRIPTED
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env, data_equivalence
from stable_baselines3.common import env_checker
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

import nca_gym
from nca_gym import InputError
from nca_gym.envs import ENV_IDS, FragileEnv, core_envs
from nca_gym.policies import Constant, Policy
from nca_gym.policies.sb3 import make_vec_env

pytestmark = pytest.mark.parametrize("env_id", list(ENV_IDS))
ROUGH = {"fire_rate": 0.9, "goal_dropout": 0.1, "damage_rate": 0.2}


def random_actions(space, count):
    return np.random.default_rng(0).uniform(-1, 1, (count, *space.shape)).astype(np.float32)


def harmless_actions(env, count):
    actions = random_actions(env.action_space, count)
    core = core_envs(env)[0]
    return core.model.goals["stay"] + 0.05 * actions if isinstance(core, FragileEnv) else actions


def rollout(env, seed=None, count=5):
    results = [] if seed is None else [env.reset(seed=seed)]
    return results + [env.step(action) for action in harmless_actions(env, count)]


def hurry(envs, steps):
    """Make each env's current episode end after so many steps."""
    for env, limit in zip(envs, steps, strict=True):
        env.unwrapped.time_limit = limit


@pytest.mark.parametrize("obs", ["vector", "rgb", "state"])
def test_both_checkers_pass_without_a_warning(env_id, obs):
    with warnings.catch_warnings(action="error"):
        check_env(gym.make(env_id, obs=obs).unwrapped, skip_render_check=obs != "vector")
        env_checker.check_env(gym.make(env_id, obs=obs))


def test_a_reused_env_equals_a_fresh_one(env_id):
    used = gym.make(env_id, **ROUGH)
    other = rollout(used, seed=1)
    assert data_equivalence(rollout(used, seed=2), rollout(gym.make(env_id, **ROUGH), seed=2), exact=True)
    assert not data_equivalence(rollout(used, seed=2), other)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_keeps_the_episode(env_id, duplicate):
    env = gym.make(env_id, **ROUGH)
    rollout(env, seed=0)
    assert data_equivalence(rollout(duplicate(env)), rollout(env), exact=True)


def test_a_saved_state_can_be_restored_again_and_again(env_id):
    env = gym.make(env_id, render_mode="rgb_array", **ROUGH)
    rollout(env, seed=0)
    saved = copy.deepcopy(env)

    def future():
        return rollout(env), env.render(), env.action_space.sample(), env.reset()

    env.action_space.seed(0)
    saved.action_space.seed(0)
    expected = future()
    for _ in range(2):
        env.restore(saved)
        assert data_equivalence(future(), expected, exact=True)
    with pytest.raises(InputError, match="deep copy"):
        env.restore(env.world)


def test_a_copy_shares_what_is_large(env_id):
    env = gym.make(env_id, obs="state", size=1024)
    rollout(env, seed=0)
    assert env.observe_image() in env.observation_space
    tracemalloc.start()
    copy.deepcopy(env)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 100_000


def test_only_update_episode_changes_the_episode(env_id):
    env = gym.make(env_id, render_mode="rgb_array")
    *_, (observation, reward, terminated, _, info) = rollout(env, seed=0)
    before = pickle.dumps(env)
    assert env.judge() == (reward, terminated)
    assert data_equivalence((env.observe(), env.info()), (observation, info), exact=True)
    env.render()
    assert pickle.dumps(env) == before


def test_an_episodes_state_is_in_its_declared_home(env_id):
    env = gym.make(env_id)
    env.reset(seed=0)
    before = {name: pickle.dumps(value) for name, value in vars(env).items()}
    rollout(env, seed=1)
    changed = {name for name in before if pickle.dumps(vars(env)[name]) != before[name]}
    assert changed <= {"world", "steps", "time_limit", "tracker", "episode", "_np_random", "_np_random_seed"}


def test_the_docstring_specifies_the_env(env_id):
    env = gym.make(env_id)
    text = inspect.getdoc(env)
    headings = re.findall(r"^(\w+):$", text, re.MULTILINE)
    assert headings == ["Action", "Observation", "Reward", "Ending", "Info", "Args"]
    for option in inspect.signature(type(env)).parameters:
        assert f"    {option}: " in text
    if "As in `ReachEnv`" not in text:
        observation, info = env.reset(seed=0)
        for name in [*env.read(observation), *info]:
            assert name in text


def test_actions_are_cast_and_clipped_and_nan_is_refused(env_id):
    env, other = gym.make(env_id).unwrapped, gym.make(env_id).unwrapped
    env.reset(seed=0), other.reset(seed=0)
    action = random_actions(env.action_space, 1)[0]
    for bad in (action * np.nan, action[1:], action[None]):
        with pytest.raises(InputError):
            env.step(bad)
    result = env.step(np.float64(5 * action))
    assert data_equivalence(result, other.step((5 * action).clip(-1, 1)), exact=True)
    assert list(map(type, result[1:4])) == [float, bool, bool]


def test_running_out_of_time_truncates_and_death_terminates(env_id):
    env = gym.make(env_id)
    env.reset(seed=0)
    hurry([env], [2])
    assert [result[2:4] for result in rollout(env, count=2)] == [(False, False), (False, True)]
    env.reset(seed=0)
    env.unwrapped.world.damage(0, 0, 10_000)
    observation, reward, terminated, truncated, info = rollout(env, count=1)[0]
    assert (terminated, truncated, info["is_success"], reward <= 0.5) == (True, False, False, True)
    assert observation in env.observation_space


def test_time_limit_lengthens_and_shortens_an_episode(env_id):
    for limit in (2, 1000):
        env = gym.make(env_id, time_limit=limit)
        *_, (_, _, _, truncated, _) = rollout(env, seed=0, count=2)
        assert env.time_limit == limit
        assert truncated == (limit == 2)


def test_a_spec_goes_to_json_and_back(env_id):
    for make in (gym.make, partial(gym.make_vec, num_envs=2)):
        env = make(env_id, max_episode_steps=3, fire_rate=np.float32(0.75))
        spec = EnvSpec.from_json(env.spec.to_json())
        assert spec == env.spec
        assert data_equivalence(rollout(make(spec), seed=0), rollout(env, seed=0), exact=True)


@pytest.mark.parametrize(
    "option",
    [
        {"steps_per_action": 4},
        {"start": "seed"},
        {"fire_rate": 0.8},
        {"goal_dropout": 0.3},
        {"damage_rate": 2},
        {"size": 200},
    ],
    ids=str,
)
def test_each_shared_option_takes_effect(env_id, option):
    plain, changed = gym.make(env_id), gym.make(env_id, **option)
    rollout(plain, seed=0), rollout(changed, seed=0)
    assert not np.array_equal(plain.unwrapped.world.state, changed.unwrapped.world.state)


def test_mistakes_are_named(env_id):
    with pytest.raises(InputError, match="did you mean 'fire_rate'"):
        gym.make(env_id, firerate=0.5)
    with pytest.raises(InputError, match="did you mean 'rgb'"):
        gym.make(env_id, obs="RGB")
    with pytest.raises(InputError, match=r"needs a model that controls .*, and this controls nothing"):
        gym.make(env_id, model="identity-a")
    with pytest.raises(InputError, match=r"^size must be .* to 4096"):
        gym.make(env_id, size=4097)
    with pytest.raises(InputError, match="damage_radius has no effect"):
        gym.make(env_id, damage_radius=3)
    if env_id not in ("GoalNCA-Squeeze-v0", "GoalNCA-Course-v0"):  # which always have gaps
        with pytest.raises(InputError, match=r"unknown option 'gap'|gap has no effect"):
            gym.make(env_id, gap=10)
    with pytest.raises(InputError, match="unknown reset option"):
        gym.make(env_id).reset(options={"pth": "line"})


@pytest.mark.parametrize("threads", [1, 3])
def test_the_vector_env_equals_separate_envs_through_resets(env_id, threads):
    batches = gym.make_vec(env_id, 3, threads=threads, **ROUGH), gym.make_vec(env_id, 3, "sync", **ROUGH)
    assert type(batches[0]) is nca_gym.envs.NCAVectorEnv
    assert data_equivalence(*(batch.reset(seed=5) for batch in batches), exact=True)
    for batch in batches:
        hurry(batch.envs, [1, 2, 9])
    results = [rollout(batch) for batch in batches]
    assert data_equivalence(*results, exact=True)
    assert results[0][0][3].tolist() == [True, False, False]


def test_the_sb3_vec_env_equals_separate_envs_through_resets(env_id):
    batches = make_vec_env(env_id, 3, **ROUGH).venv, DummyVecEnv([partial(gym.make, env_id, **ROUGH)] * 3)
    results = []
    for batch in batches:
        batch.seed(5)
        first = batch.reset()
        hurry(batch.envs, [1, 2, 9])
        actions = random_actions(batch.action_space, 12).reshape(4, 3, -1)
        results.append([first, *map(batch.step, actions)])
    assert data_equivalence(*results, exact=True)
    assert results[0][1][3][0]["TimeLimit.truncated"]


@pytest.mark.parametrize("context", sorted({"fork", "spawn"} & {*multiprocessing.get_all_start_methods()}))
def test_worker_processes_work_after_the_parent_has_stepped(env_id, context):
    expected = rollout(gym.make_vec(env_id, 2, threads=2), seed=0, count=2)
    workers = gym.vector.AsyncVectorEnv([partial(gym.make, f"nca_gym:{env_id}")] * 2, context=context)
    assert data_equivalence(rollout(workers, seed=0, count=2), expected, exact=True)
    workers.close()


def test_subproc_vec_env_works(env_id):
    expected, action = rollout(env := gym.make(env_id), seed=0, count=1), harmless_actions(env, 1)
    workers = SubprocVecEnv([partial(gym.make, f"nca_gym:{env_id}")], "fork" if hasattr(os, "fork") else "spawn")
    workers.seed(0)
    workers.reset()
    assert workers.step(action)[1][0] == pytest.approx(expected[1][1])
    workers.close()


class Suicide(Policy):
    def __init__(self, env):
        self.env = env

    def act(self, observation):
        self.env.unwrapped.world.damage(0, 0, 10_000)
        return np.zeros(self.env.action_space.shape)


def test_idling_dying_and_constant_actions_lose_to_the_script(env_id):
    env = gym.make(env_id)
    actions = [np.resize(goal, env.action_space.shape) for goal in env.unwrapped.model.goals.values()]
    rivals = [Suicide(env), Constant(env), *(Constant(env, action) for action in actions)]
    best = max(nca_gym.evaluate_policy(rival, env, 2).mean_return for rival in rivals)
    assert nca_gym.evaluate_policy(SCRIPTED[env_id](env), env, 2).mean_return > best + 1
