"""Walk a figure-eight with the scripted controller, then with the shipped PPO policy, and film both."""

import gymnasium as gym

import nca_gym

env = gym.make("GoalNCA-Locomotion-v0", path="figure-eight", size=128, render_mode="rgb_array")
for name, policy in [("scripted", nca_gym.policies.FollowPath(env)), ("ppo", nca_gym.load_policy("locomotion-ppo"))]:
    print(name, nca_gym.evaluate_policy(policy, env, episodes=1))
    nca_gym.policies.record_episode(policy, env, f"{name}.gif", every=4)
