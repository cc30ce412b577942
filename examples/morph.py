"""Play a sequence of looks with a blend in it, and film it."""

import gymnasium as gym

import nca_gym

env = gym.make("GoalNCA-Morph-v0", targets=["lizard", "butterfly", "butterfly"], hold=96, render_mode="rgb_array")
schedule = nca_gym.policies.Schedule(env, [("lizard", 96), ({"lizard": 0.5, "butterfly": 0.5}, 96), ("butterfly", 96)])
nca_gym.policies.record_episode(schedule, env, "morph.gif", every=1)
print(nca_gym.evaluate_policy(schedule, env, episodes=1))
