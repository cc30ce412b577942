"""A script for Course, and a planner that rehearses it."""

import copy
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from nca_gym.envs import CourseEnv, NCAEnv
from nca_gym.model import DIRECTIONS
from nca_gym.policies.base import Policy, core_of
from nca_gym.policies.planning import Planner, played, rehearsal_copy
from nca_gym.policies.turning import walk_facing
from nca_gym.policies.walking import braking_distance

# In cells.
TURN_IN = 10.0  # this far from its place before a door, a body has turned half way to the door
IN_LANE = 0.5
COMMITTED = 3.0  # past that place, from where a body no longer goes back to it
WIDE_LANE = 10.0  # unless it is this far aside

LINED_UP = np.cos(np.radians(4))
LANE_GAIN = 0.3  # speed sideways on the way to a gap, for each cell off the lane
BLIND = 0.15  # the shape error from which on a body's measured pose is too rough to steer by

LANE_CHANGE = 1.0  # cells: the deviation by which a planner moves a lane after a failed rehearsal


class Dive(NamedTuple):
    """A straight run at a gap, head first and at full speed."""

    form: str  # a model without it dives in its first form
    lane: float = 0.0  # cells to the right of the gap's middle


# For the `creature` model and gaps of 3. They were found by trying forms and lanes.
FOR_TISSUE = {
    "up": Dive("lizard", 1.2),
    "down": Dive("butterfly", 1),
    "left": Dive("butterfly", 0.5),
    "right": Dive("lizard"),
}

# What would be best for a rigid body: the form of which least meets the wall, through the middle.
LEAST_CONTACT = dict.fromkeys(FOR_TISSUE, Dive("ladybug"))


class RunCourse(Policy):
    """Goes to the place before each door and faces it. It waits at a gate in the gate's form, and dives through a gap.

    Args:
        dives: for each way through a gap: "up", "down", "left" and "right".
    """

    def __init__(self, env: Any, dives: Mapping[str, Dive] = FOR_TISSUE) -> None:
        self.env = core_of(env, CourseEnv)
        model = self.env.model
        self._goals = np.array([model.embed(name) for name in model.targets])
        self._ways = np.array([DIRECTIONS[name] for name in dives])
        forms = [dive.form if dive.form in model.targets else model.resting_goal for dive in dives.values()]
        self._diving_goals = np.array([model.embed(form) for form in forms])
        self._lanes = np.array([[dive.lane] for dive in dives.values()])

    def act(self, observation: Any) -> np.ndarray:
        seen = self.env.read(observation)
        way = seen["way"]
        heading = seen["heading"]
        dive = (way @ self._ways.T).argmax(axis=-1)
        is_gap = seen["is_gate"][..., None] == 0
        form = np.where(is_gap, self._diving_goals[dive], seen["asked"] @ self._goals)

        rightwards = way[..., ::-1] * (-1, 1)
        to_place = seen["to_door"] - self.env.pitch / 2 * way + is_gap * self._lanes[dive] * rightwards
        ahead = _dot(to_place, way)
        to_lane = to_place - ahead * way
        aside = np.linalg.norm(to_lane, axis=-1, keepdims=True)

        has_form = _dot(seen["form"] @ self._goals, form) > 0
        is_lined_up = has_form & (_dot(heading, way) > LINED_UP) & (aside < IN_LANE)
        is_committed = (ahead < -COMMITTED) & (aside < WIDE_LANE)
        is_diving = is_gap & (is_lined_up | is_committed)
        is_blind = is_gap & is_committed & (seen["shape_error"][..., None] > BLIND)

        velocity = np.where(is_diving, way + LANE_GAIN * to_lane, to_place / braking_distance(self.env))
        velocity = np.where(is_blind, heading, velocity)
        facing = TURN_IN * way + np.where(is_diving, 0, to_place)
        return walk_facing(velocity, np.where(is_blind, heading, facing), heading, form, self.env.moves)


class RehearseCourse(Planner):
    """Plays `RunCourse` on copies of the env, as far as the next gate, in other lanes each time until it gets there.

    Args:
        rollouts: tries for each gate, at most. If none succeeds, it follows the last.
    """

    def __init__(self, env: Any, rollouts: int = 8) -> None:
        super().__init__(env, horizon=10_000, rollouts=rollouts, replan_every=None)

    def improved(self, env: NCAEnv, actions: np.ndarray) -> np.ndarray:
        rng = np.random.default_rng(0)
        twin = rehearsal_copy(env)
        plan: list[np.ndarray] = []
        is_over = False
        while not is_over:
            start = copy.deepcopy(twin)
            dives = FOR_TISSUE
            for _ in range(self.rollouts):
                twin.restore(start)
                leg, has_passed, is_over = _play_to_a_gate(twin, dives)
                self.simulated_steps += len(leg)
                if has_passed:
                    break
                dives = {way: Dive(form, rng.normal(lane, LANE_CHANGE)) for way, (form, lane) in FOR_TISSUE.items()}
            plan += leg
        return np.array(plan)


def _play_to_a_gate(env: NCAEnv, dives: Mapping[str, Dive]) -> tuple[list[np.ndarray], bool, bool]:
    """Step the env by the script. Returns the actions, whether a gate was passed, and whether the episode is over."""
    passage = env.episode
    gates = [number for number, door in enumerate(passage.doors) if door.form is not None]
    next_gate = min(number for number in gates if number >= passage.passed)
    actions = []
    for action, info, is_over in played(env, RunCourse(env, dives)):
        actions.append(action)
        if info["passed"] > next_gate:
            return actions, True, is_over
    return actions, False, True


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first * second).sum(axis=-1, keepdims=True)
