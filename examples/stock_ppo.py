"""Train Stable-Baselines3's PPO with no tuning, and score it on unseen paths.

python examples/stock_ppo.py [STEPS [EPISODES]]
"""

import sys

import gymnasium as gym
from stable_baselines3 import PPO

import nca_gym

steps = int(sys.argv[1]) if sys.argv[1:] else 100_000
episodes = int(sys.argv[2]) if sys.argv[2:] else 100

env = gym.make("GoalNCA-Locomotion-v0")
agent = PPO("MlpPolicy", env, seed=0).learn(steps)
print(nca_gym.evaluate_policy(agent, env, episodes))
