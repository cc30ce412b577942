"""How much of the script's gain over the best constant action each shipped Morph policy makes.

python training/morph_gains.py
"""

import gymnasium as gym
import numpy as np

import nca_gym
from nca_gym import policies

ENV, SHIPPED, EPISODES = "GoalNCA-Morph-v0", ("morph-dqn", "morph-sac"), 50
GENERATIONS, POPULATION, ELITE = 8, 24, 5


def best_constant() -> np.ndarray:
    """By the cross-entropy method, from the named goals and zero, on an episode that wants each named look once."""
    model, rng = nca_gym.load_model("morphing"), np.random.default_rng(0)
    env = gym.make(ENV, targets=list(model.goals), hold=16)

    def score(action: np.ndarray) -> float:
        return nca_gym.evaluate_policy(policies.Constant(env, action), env, 1).mean_return

    actions = [np.zeros(env.action_space.shape), *model.goals.values()]
    for _ in range(GENERATIONS):
        elite = np.array(sorted(actions, key=score)[-ELITE:])
        actions = [*elite, *rng.normal(elite.mean(0), elite.std(0), (POPULATION, elite.shape[1])).clip(-1, 1)]
    return max(actions, key=score)


def main() -> None:
    constant = best_constant()
    print("| Looks | Best constant | `MatchLook` |", *(f"`{name}` |" for name in SHIPPED))
    print("| --- " * (3 + len(SHIPPED)) + "|")
    for looks, unnamed in (("Named", 0), ("Unnamed", 1)):
        env = gym.make(ENV, unnamed=unnamed)
        agents = [policies.Constant(env, constant), policies.MatchLook(env), *map(nca_gym.load_policy, SHIPPED)]
        low, high, *learned = (nca_gym.evaluate_policy(agent, env, EPISODES).mean_return for agent in agents)
        cells = [f"{value:.1f} ({(value - low) / (high - low):.0%}) |" for value in learned]
        print(f"| {looks} | {low:.1f} | {high:.1f} |", *cells, flush=True)


if __name__ == "__main__":
    main()
