"""The scripted controller for Course."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from nca_gym.envs import CourseEnv
from nca_gym.model import DIRECTIONS
from nca_gym.policies.base import Policy, core_of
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


class Dive(NamedTuple):
    """A straight run at a gap, head first."""

    form: str
    lane: float = 0.0  # cells to the right of the gap's middle
    speed: float = 1.0


WAYS = ("up", "down", "left", "right")

# For the `creature` model and gaps of 4. They were found by trying forms, lanes and speeds.
FOR_TISSUE = dict.fromkeys(WAYS, Dive("fish"))

# What would be best for a rigid body: the form of which least meets the wall, through the middle at full speed.
LEAST_CONTACT = dict.fromkeys(WAYS, Dive("ladybug"))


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
        self._diving_goals = np.array([model.embed(dive.form) for dive in dives.values()])
        self._lanes = np.array([[dive.lane] for dive in dives.values()])
        self._speeds = np.array([[dive.speed] for dive in dives.values()])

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

        diving = self._speeds[dive] * way + LANE_GAIN * to_lane
        velocity = np.where(is_diving, diving, to_place / braking_distance(self.env))
        velocity = np.where(is_blind, self._speeds[dive] * heading, velocity)
        facing = TURN_IN * way + np.where(is_diving, 0, to_place)
        return walk_facing(velocity, np.where(is_blind, heading, facing), heading, form, self.env.moves)


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first * second).sum(axis=-1, keepdims=True)
