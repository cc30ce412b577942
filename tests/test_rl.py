import json

import gymnasium as gym
import numpy as np
import pytest
from PIL import Image
from stable_baselines3 import DQN, PPO, SAC

import nca_gym
from nca_gym import InputError
from nca_gym.files import shipped_names
from nca_gym.policies.network import SHIPPED
from nca_gym.policies.sb3 import export_policy
from nca_gym.train.rl import train_agent
from nca_gym.wrappers import NamedGoals, Velocity

LOCOMOTION = "GoalNCA-Locomotion-v0"


@pytest.mark.parametrize(
    ("algorithm", "network", "env_id", "obs"),
    [
        (PPO, "MlpPolicy", LOCOMOTION, "vector"),
        (PPO, "CnnPolicy", LOCOMOTION, "rgb"),
        (PPO, "CnnPolicy", LOCOMOTION, "state"),
        (SAC, "MultiInputPolicy", "GoalNCA-Reach-v0", "vector"),
        (DQN, "MlpPolicy", LOCOMOTION, "vector"),
    ],
)
def test_plain_weights_act_as_the_agent_does(tmp_path, algorithm, network, env_id, obs):
    env = gym.make(env_id, obs=obs)
    wrapped = NamedGoals(env) if algorithm is DQN else env
    agent = algorithm(network, wrapped, seed=0, **({} if algorithm is PPO else {"buffer_size": 10}))
    export_policy(agent, env).save(tmp_path / "p.safetensors")
    policy = nca_gym.load_policy(tmp_path / "p.safetensors", env)
    for seed in range(5):
        observation, _ = env.reset(seed=seed)
        action = agent.predict(observation, deterministic=True)[0]
        expected = wrapped.action(action) if algorithm is DQN else action
        np.testing.assert_allclose(policy.predict(observation)[0], expected, atol=1e-6)


def test_an_agent_with_another_action_space_is_not_exported():
    env = Velocity(gym.make(LOCOMOTION))
    with pytest.raises(InputError, match="act on embeddings"):
        export_policy(PPO("MlpPolicy", env), env)


def test_ppo_learns_to_follow_paths(tmp_path):
    _, result = train_agent("locomotion-ppo", tmp_path, steps=10_000, episodes=4, hyperparameters={"n_steps": 32})
    assert result.success_rate == 1
    assert json.loads((tmp_path / "result.json").read_text())["evaluation"]["mean_return"] == result.mean_return
    assert (Image.open(tmp_path / "episode.gif").n_frames > 20, Image.open(tmp_path / "curve.png").width) == (True, 800)


@pytest.mark.parametrize(
    ("recipe", "hyperparameters"),
    [
        ("locomotion-ppo", {"n_steps": 16, "batch_size": 16}),
        ("locomotion-dqn", {"learning_starts": 20}),
        ("reach-sac", {"learning_starts": 20}),
    ],
)
def test_a_run_resumes_with_its_weights(tmp_path, recipe, hyperparameters):
    options = {"envs": 1, "options": {"steps_per_action": 48, "size": 64}, "hyperparameters": hyperparameters}
    first, _ = train_agent(recipe, tmp_path, steps=40, episodes=1, **options)
    with pytest.raises(InputError, match="already holds a run"):
        train_agent(recipe, tmp_path, steps=40, **options)
    same, _ = train_agent(recipe, tmp_path, resume=True, episodes=1)
    later, _ = train_agent(recipe, tmp_path, resume=True, steps=80, episodes=1)
    assert [policy.header.training["steps"] for policy in (first, same, later)] == [40, 40, 80]
    assert np.array_equal(first.weights["layers.0.weight"], same.weights["layers.0.weight"])
    assert not np.array_equal(first.weights["layers.0.weight"], later.weights["layers.0.weight"])


@pytest.mark.parametrize("name", shipped_names(SHIPPED, ".safetensors"))
def test_each_shipped_policy_suits_its_env_and_beats_random(name):
    policy = nca_gym.load_policy(name)
    env = gym.make(policy.header.env_id, **policy.header.env_options)
    learned, random = (nca_gym.evaluate_policy(agent, env, 5) for agent in (policy, nca_gym.policies.Random(env)))
    assert learned.mean_return > random.mean_return + 5
