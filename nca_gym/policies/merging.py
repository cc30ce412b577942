"""The script for Merge, and the planner that chooses its settings."""

from typing import Any

import numpy as np

from nca_gym.envs import MergeEnv, NCAEnv
from nca_gym.errors import checked_float
from nca_gym.policies.dishes import FieldScript, Parts, towards
from nca_gym.policies.planning import Planner, played, rehearsal_copy

FIT_TO_WALK = 0.3  # with a larger shape error, a body is left in the dark to heal
DIAGONAL = 4  # a pull is at full speed in both x and y, unless one is this many times the other


class Sweep(FieldScript):
    """Lights the regions whose tissue most needs moving, until a lizard's mass is left. That then heals and walks.

    Args:
        meeting: where the tissue is swept to, from 0 for the middle of the grid to 1 for the destination.
        upright: how much a distance in y counts beside one in x.
        enough: the mass at which sweeping stops, in lizards.
    """

    task = MergeEnv

    def __init__(self, env: Any, meeting: float = 0.5, upright: float = 0.6, enough: float = 1.2) -> None:
        super().__init__(env)
        self.meeting = checked_float("meeting", meeting, 0, 1)
        self.upright = checked_float("upright", upright, 0)
        self.enough = checked_float("enough", enough, 0)

    def velocities(self, seen: Parts) -> np.ndarray:
        if seen["masses"].sum() <= self.enough:
            return self.walk(seen)
        meeting_place = self.meeting * seen["destinations"][0]
        hauls = seen["region_masses"][..., None] * (meeting_place - self.centres) - seen["region_moments"]
        return self.haul(hauls * (1, self.upright))

    def haul(self, hauls: np.ndarray) -> np.ndarray:
        """The field that does most of these (rows, columns, 2) sums of mass × the way that it has to go."""
        sizes = np.abs(hauls)
        velocities = DIAGONAL * hauls / (sizes.max(axis=-1, keepdims=True) + 1e-6)
        return self._only_the_largest(sizes.sum(axis=-1), velocities.clip(-1, 1))

    def walk(self, seen: Parts) -> np.ndarray:
        """The field that takes the heaviest body to the destination."""
        row = seen["masses"].argmax()
        if seen["shape_errors"][row] > FIT_TO_WALK:
            return np.zeros(2)
        return self._only_the_largest(seen["region_masses"], towards(seen["destinations"][0] - seen["positions"][row]))

    def _only_the_largest(self, merits: np.ndarray, velocities: np.ndarray) -> np.ndarray:
        ranks = np.argsort(-merits, axis=None).argsort().reshape(merits.shape)
        return velocities * (ranks < self.env.lit)[..., None]


class BestSweep(Planner):
    """Plays `Sweep` to the end on copies of the env, with other settings each time, until one succeeds.

    Args:
        rollouts: tries, at most. If none succeeds, it follows the one that got furthest.
    """

    def __init__(self, env: Any, rollouts: int = 32) -> None:
        super().__init__(env, horizon=10_000, rollouts=rollouts, replan_every=None)

    def improved(self, env: NCAEnv, actions: np.ndarray) -> np.ndarray:
        rng = np.random.default_rng(0)
        settings: dict[str, float] = {}
        best_progress = -np.inf
        for _ in range(self.rollouts):
            plan, info = _play(env, settings)
            self.simulated_steps += len(plan)
            if info["is_success"]:
                return plan
            if info["progress"] > best_progress:
                best_progress = info["progress"]
                actions = plan
            settings = {"meeting": rng.uniform(0.3, 1), "upright": rng.uniform(0.2, 1), "enough": rng.uniform(1.1, 1.4)}
        return actions


def _play(env: NCAEnv, settings: dict[str, float]) -> tuple[np.ndarray, dict[str, Any]]:
    """The actions of a `Sweep` on a copy of the env, from now to the end, and the last info."""
    twin = rehearsal_copy(env)
    actions, infos, _ = zip(*played(twin, Sweep(twin, **settings)), strict=True)
    return np.array(actions), infos[-1]
