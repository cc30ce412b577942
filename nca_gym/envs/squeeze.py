"""GoalNCA-Squeeze-v0."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from nca_gym.engine.kernel.layout import MAX_SIDE
from nca_gym.envs.base import Verdict
from nca_gym.envs.canvas import BLUE, GREY, Canvas
from nca_gym.envs.observations import NamedVector, Reading
from nca_gym.envs.views import View
from nca_gym.envs.walker import WalkerEnv
from nca_gym.envs.walking import time_to_walk
from nca_gym.errors import checked_int
from nca_gym.formats.files import FileName
from nca_gym.model import Model

GAPS = 3
THICKNESS = 4  # of the walls, in cells

# In target sizes.
ROOM_SIDE = 1.625  # at least
SCATTER = (0.7, 1.0)  # how far the gaps and the start are from a wall that they are not in
ROUTE = 3.6  # the distance for which time is allowed
CLEAR = 0.55  # this far from the middle of a wall, a body is clear of it

SPECK = 0.1  # of the body's greatest mass: so little tissue does not regrow

# In cells.
OFFSET_UNIT = 16.0
NEAR = 6.0

GAP_WORTH = 20.0
REGROWTH_WORTH = 10.0
DISTANCE_COST = 0.1  # for each cell


class Gap(NamedTuple):
    middle: np.ndarray  # (x, y)
    way: np.ndarray  # the unit vector through it
    room: np.ndarray  # behind it, as the signs of its x and y from the point where the walls cross


@dataclass
class Tour:
    """The episode of a `SqueezeEnv`."""

    gaps: list[Gap]
    greatest_mass: float  # of the body so far
    passed: int = 0  # gaps
    mass_through: float = 0.0  # of the tissue in the room behind the next gap
    regrown: float = 0.0  # 1 less that tissue's shape error
    worth: float = 0.0
    gain: float = 0.0  # of worth in the last step

    @property
    def next_gap(self) -> Gap:
        """After the last, that one."""
        return self.gaps[min(self.passed, GAPS - 1)]


class SqueezeEnv(WalkerEnv):
    """Go through three gaps that are much narrower than the body, regrow behind each, and arrive whole.

    Two walls, 4 cells thick, divide the grid into four rooms. The body starts in any of them and goes round, one way or
    the other, to the fourth. The start and the places of the gaps are drawn anew for each episode. Cells that touch a
    wall die, so only a strip of the body gets through a gap, and few strips grow back into a body.

    A gap is passed when the body is in the room behind it with a shape error under 0.05, and pieces that are not part
    of it weigh at most 3% of the target. All of this is measured from RGBA.

    Action:
        An embedding, as in `LocomotionEnv`.

    Observation:
        to_gap (0, 1): (dx, dy) from the body to the middle of the next gap, in units of 16 cells.
        to_gap_near (2, 3): the same in units of 6 cells, each up to 1.
        way (4, 5): the unit vector through that gap.
        velocity (6, 7): in cells per 8 NCA steps.
        shape_error (8): up to 1.
        mass (9): total alpha, as a multiple of the target's.
        mass_through (10): that of the tissue in the room behind the gap.
        regrown (11): 1 less that tissue's shape error, and at least 0.
        passed (12): the share of the gaps that are passed.

        Images mark the gap's exit, which is 0.55 target sizes behind its middle.

    Reward:
        The change in what has been achieved: 20 for each gap passed and, while one is left, 10 × `regrown` less 0.1
        for each cell to its exit in x and in y. Time costs nothing, so ending early never pays.

    Ending:
        Success: the third gap is passed.
        Failure: the body is down to a tenth of its greatest mass, or has three times the target's.
        The time limit is 256 steps by default.

    Info:
        `position`, `shape_error`, `mass`, `passed` (0 to 3) and `is_success`.

    Args:
        model: any that controls velocity and does not turn.
        size: side of the grid. By default 104, which is just large enough.
        gap: width of each gap, in cells.
        shared: the other options of `NCAEnv`.
    """

    allows_turning = False
    episode: Tour

    def __init__(
        self, model: FileName | Model = "locomotion", *, size: int | None = None, gap: int = 7, **shared: Any
    ) -> None:
        model = self.suitable_model(model)
        least_size = 2 * math.ceil(ROOM_SIDE * model.size)
        size = least_size if size is None else checked_int("size", size, least_size, MAX_SIDE)
        super().__init__(model, size=size, **shared)
        self.gap = checked_int("gap", gap, 1, model.size)
        self.crossing = np.full(2, self.size // 2 - 0.5)  # of the walls
        farthest = self.size / OFFSET_UNIT
        readings = {
            "to_gap": Reading((2,), -farthest, farthest, OFFSET_UNIT),
            "to_gap_near": Reading((2,), -1, 1, NEAR),
            "way": Reading((2,), -1, 1),
            **self.sense_readings(),
            "mass": Reading((), 0, 2),
            "mass_through": Reading((), 0, 2),
            "regrown": Reading((), 0, 1),
            "passed": Reading((), 0, 1, GAPS),
        }
        self.named_vector = NamedVector(readings)

    def vector_space(self) -> gym.spaces.Box:
        return self.named_vector.space()

    def begin(self, options: Mapping[str, Any]) -> None:
        room = self.np_random.choice([-1, 1], 2)
        gaps = self._draw_gaps(room)
        self.world.walls = self._walls_with(gaps)
        self.add_organism(*self.crossing + room * self.model.size * self.np_random.uniform(*SCATTER, 2))
        self.time_limit = time_to_walk(self, ROUTE * self.model.size)
        self.episode = Tour(gaps, greatest_mass=self.body.mass)
        self._measure_tour()

    def update_episode(self) -> None:
        super().update_episode()
        tour = self.episode
        tour.greatest_mass = max(tour.greatest_mass, self.body.mass)
        if tour.passed < GAPS and self._is_behind(tour.next_gap, self.body.position) and self.is_whole():
            tour.passed += 1
        worth_before = tour.worth
        self._measure_tour()
        tour.gain = tour.worth - worth_before

    def judge(self) -> Verdict:
        tour = self.episode
        failed = self.body.lost or self.body.mass < SPECK * tour.greatest_mass
        return Verdict(tour.gain, failed or tour.passed == GAPS)

    def observe(self) -> np.ndarray:
        tour = self.episode
        to_gap = tour.next_gap.middle - self.body.position
        return self.named_vector.flatten(
            to_gap=to_gap,
            to_gap_near=to_gap,
            way=tour.next_gap.way,
            **self.sense(),
            mass=self.body.mass,
            mass_through=tour.mass_through,
            regrown=tour.regrown,
            passed=tour.passed,
        )

    def info(self) -> dict[str, Any]:
        passed = self.episode.passed
        return {**super().info(), "mass": self.body.mass, "passed": passed, "is_success": passed == GAPS}

    def views(self) -> list[View]:
        return [View(self.body.position, self._exit(self.episode.next_gap)[None])]

    def draw(self, canvas: Canvas) -> None:
        super().draw(canvas)
        for number, gap in enumerate(self.episode.gaps[self.episode.passed :]):
            canvas.ring(self._exit(gap), 3, GREY if number else BLUE)

    def _draw_gaps(self, room: np.ndarray) -> list[Gap]:
        """Those of a tour from this room, one way round or the other."""
        first_axis = self.np_random.integers(2)
        gaps = []
        for number in range(GAPS):
            way = -room * np.eye(2)[(first_axis + number) % 2]
            along_the_wall = room + way
            room = along_the_wall + way
            cells = round(self.model.size * self.np_random.uniform(*SCATTER))
            distance = cells + self.gap % 2 / 2  # an odd gap's middle is that of a cell
            gaps.append(Gap(self.crossing + distance * along_the_wall, way, room))
        return gaps

    def _walls_with(self, gaps: list[Gap]) -> np.ndarray:
        """The (size, size) mask of two walls that cross."""
        places = np.arange(self.size)
        in_wall = np.abs(places - self.crossing[0]) < THICKNESS / 2
        walls = in_wall | in_wall[:, None]
        for gap in gaps:
            sides = np.where(gap.way, THICKNESS, self.gap)
            columns, rows = np.abs(places - gap.middle[:, None]) < sides[:, None] / 2
            walls[np.ix_(rows, columns)] = False
        return walls

    def _exit(self, gap: Gap) -> np.ndarray:
        """The point behind a gap at which a body is clear of the wall."""
        return gap.middle + CLEAR * self.model.size * gap.way

    def _is_behind(self, gap: Gap, points: np.ndarray) -> np.ndarray:
        """Whether (..., 2) points are in the room behind a gap."""
        offsets = (points - self.crossing) * gap.room
        return (offsets[..., 0] > 0) & (offsets[..., 1] > 0)

    def _measure_tour(self) -> None:
        tour = self.episode
        cells = self.world.cells
        through = self.shape.measure(cells.where(np.flatnonzero(self._is_behind(tour.next_gap, cells.places))))
        tour.mass_through = through.mass
        tour.regrown = max(1 - through.shape_error, 0)
        tour.worth = GAP_WORTH * tour.passed
        if tour.passed < GAPS:
            distance = np.abs(self._exit(tour.next_gap) - self.body.position).sum()
            tour.worth += REGROWTH_WORTH * tour.regrown - DISTANCE_COST * distance
