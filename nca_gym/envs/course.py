"""GoalNCA-Course-v0."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from nca_gym.channels import ALPHA, MATURE
from nca_gym.engine.kernel.layout import MAX_SIDE
from nca_gym.envs.base import Verdict
from nca_gym.envs.canvas import BLUE, Canvas
from nca_gym.envs.observations import NamedVector, Reading
from nca_gym.envs.paths import headings_of
from nca_gym.envs.views import View
from nca_gym.envs.walker import WalkerEnv
from nca_gym.envs.walking import time_to_walk
from nca_gym.errors import checked_int
from nca_gym.formats.files import FileName
from nca_gym.measure.pose import Pose, forms_of, reach_of, turn_between
from nca_gym.measure.shape import Picture
from nca_gym.model import Model

DOORS = 4  # a gap and a gate, twice
WAYS = np.array([(1, 0), (0, 1), (-1, 0), (0, -1)])  # clockwise

# In cells.
THICKNESS = 6  # of the walls
SLACK = 2  # between the walls and the longest form, in the middle of a room
OFFSET_UNIT = 16.0
NEAR = 6.0

SCATTER = 0.15  # of a room's side: the most by which a gap is off the middle of its wall
ROUTE = 2.1  # rooms for which time is allowed at half speed

# In degrees.
FIRST_MISS = 90.0  # at most, between the first heading and the way through the first gap
FACING = 20.0

GHOST = 0.35  # the opacity of the picture of what a gate asks for

DOOR_WORTH = 20.0
LIKENESS_WORTH = 5.0
FACING_WORTH = 3.0
DISTANCE_COST = 0.1  # for each cell


class Door(NamedTuple):
    """A gap, or a gate."""

    middle: np.ndarray  # (x, y)
    way: np.ndarray  # the unit vector through it
    form: str | None  # that a gate asks for

    @property
    def heading(self) -> float:
        return float(headings_of(self.way))


@dataclass
class Passage:
    """The episode of a `CourseEnv`."""

    rooms: np.ndarray  # (4, 2): their middles
    doors: list[Door]  # the way out of each room
    passed: int = 0  # doors
    worth: float = 0.0
    gain: float = 0.0  # of worth in the last step

    @property
    def next_door(self) -> Door:
        """After the last, that one."""
        return self.doors[min(self.passed, DOORS - 1)]

    @property
    def asked(self) -> str:
        """The form that the next gate asks for."""
        return self.next_door.form or str(self.doors[self.passed + 1].form)


class CourseEnv(WalkerEnv):
    """Steer a creature along a corridor with two corners, through two gaps and two gates that each ask for a form.

    The corridor is four square rooms, of 42 cells a side with the shipped model. The doors out of them are a gap, a
    gate, a gap and a gate, and count only in that order. Each episode draws its corners, the places of the gaps, the
    two forms and the first heading anew. The body starts in the model's first form.

    A gap is a tunnel, 6 cells long and much narrower than any form. Cells that touch a wall die, so the body has to
    live on as a strip and regrow behind it. The gap is passed when the body's position is as far behind the wall as the
    longest form reaches: 19 cells.

    A gate is a whole side of its room, and is a wall until it is passed. That happens when the body is in the room,
    faces the gate to within 20°, and has the gate's form with a shape error under 0.05, and pieces that are not part of
    it weigh at most 3% of that form. All of this is measured from RGBA.

    Action:
        An embedding, as from `Model.command`: forward, sideways, turn, and a value for each form.

    Observation:
        Vectors are in the grid's frame. The indices are for a model with four forms.

        to_door (0, 1): (dx, dy) from the body to the middle of the next door, in units of 16 cells.
        to_door_near (2, 3): the same in units of 6 cells, each up to 1.
        way (4, 5): the unit vector through that door.
        is_gate (6): 1 if it is a gate, and 0 if a gap.
        asked (7 to 10): 1 for the form that the next gate asks for.
        form (11 to 14): 1 for the form that the body is most like.
        velocity (15, 16): in cells per 8 NCA steps.
        shape_error (17): against that form, up to 1.
        heading (18, 19): the unit vector that the body faces.
        mass (20): total alpha, as a multiple of that form's.
        passed (21): the share of the doors that are passed.

        Images mark the place where the next gap is passed, or the next gate's form, standing before it.

    Reward:
        The change in what has been achieved: 20 for each door passed and, while one is left, 3 × the cosine of the
        angle from the heading to its way, less 0.1 for each cell to the marked place in x and in y. Before a gate,
        also 5 × (1 less the shape error against its form, and at least 0). Time costs nothing, so ending early never
        pays.

    Ending:
        Success: the second gate is passed.
        Failure: the body is dead, or has three times the mass of the form that it is most like.
        The time limit is 263 steps by default.

    Info:
        `position`, `heading` in degrees, `form`, `shape_error`, `passed` (0 to 4) and `is_success`.

    Args:
        model: any that turns.
        size: side of the grid. By default 150, which is just large enough.
        gap: width of each gap, in cells.
        shared: the other options of `NCAEnv`.
    """

    required_control = "turn"
    episode: Passage

    def __init__(
        self, model: FileName | Model = "creature", *, size: int | None = None, gap: int = 3, **shared: Any
    ) -> None:
        model = self.suitable_model(model)
        self.clearance = reach_of(model) + THICKNESS / 2  # from the middle of a wall, for a body in any form
        self.room_side = 2 * (reach_of(model) + SLACK)
        self.pitch = self.room_side + THICKNESS  # from the middle of one room to that of the next
        least_size = 3 * self.pitch + THICKNESS
        size = least_size if size is None else checked_int("size", size, least_size, MAX_SIDE)
        super().__init__(model, size=size, **shared)
        self.gap = checked_int("gap", gap, 1, self.room_side)
        farthest = 2 * self.pitch / OFFSET_UNIT
        a_form = Reading((len(model.targets),), 0, 1)
        readings = {
            "to_door": Reading((2,), -farthest, farthest, OFFSET_UNIT),
            "to_door_near": Reading((2,), -1, 1, NEAR),
            "way": Reading((2,), -1, 1),
            "is_gate": Reading((), 0, 1),
            "asked": a_form,
            "form": a_form,
            **self.sense_readings(),
            "mass": Reading((), 0, 2),
            "passed": Reading((), 0, 1, DOORS),
        }
        self.named_vector = NamedVector(readings)

    def vector_space(self) -> gym.spaces.Box:
        return self.named_vector.space()

    def begin(self, options: Mapping[str, Any]) -> None:
        self.episode = self._draw_course()
        self.world.walls = self._walls()
        x, y = self.episode.rooms[0]
        miss = self.np_random.uniform(-FIRST_MISS, FIRST_MISS)
        self.add_organism(x, y, heading=self.episode.next_door.heading + miss)
        self.time_limit = time_to_walk(self, ROUTE * self.pitch)
        self.episode.worth = self._worth()

    def update_episode(self) -> None:
        super().update_episode()
        passage = self.episode
        if passage.passed < DOORS and self._passes(passage.next_door):
            passage.passed += 1
            self.world.walls = self._walls()
        worth = self._worth()
        passage.gain = worth - passage.worth
        passage.worth = worth

    def judge(self) -> Verdict:
        return Verdict(self.episode.gain, self.body.lost or self.episode.passed == DOORS)

    def observe(self) -> np.ndarray:
        passage = self.episode
        door = passage.next_door
        to_door = door.middle - self.body.position
        return self.named_vector.flatten(
            to_door=to_door,
            to_door_near=to_door,
            way=door.way,
            is_gate=door.form is not None,
            asked=[name == passage.asked for name in self.model.targets],
            form=[name == self.body.form for name in self.model.targets],
            **self.sense(),
            mass=self.body.mass,
            passed=passage.passed,
        )

    def info(self) -> dict[str, Any]:
        passed = self.episode.passed
        return {**super().info(), "passed": passed, "is_success": passed == DOORS}

    def views(self) -> list[View]:
        door = self.episode.next_door
        if door.form is None:
            return [View(self.body.position, self._place(door)[None])]
        image, left, top = self._ghost(door)
        marks = np.argwhere(image[..., ALPHA] > MATURE)[:, ::-1] + (left, top)
        return [View(self.body.position, marks, GHOST)]

    def draw(self, canvas: Canvas) -> None:
        for door in self.episode.doors[self.episode.passed :]:
            if door.form is not None:
                face = door.middle - door.way * THICKNESS / 2
                half = (self.room_side / 2 - 1) * door.way[::-1]
                canvas.line(np.array([face - half, face + half]), BLUE, 3)
                canvas.picture(self._ghost(door), GHOST)
        super().draw(canvas)

    def _draw_course(self) -> Passage:
        rng = self.np_random
        corners = [0, *rng.choice([-1, 1], 2), 0]  # quarter turns to the right in each room
        ways = WAYS[(rng.integers(len(WAYS)) + np.cumsum(corners)) % len(WAYS)]
        rooms = self.pitch * (ways.cumsum(axis=0) - ways)
        rooms = rooms - (rooms.min(axis=0) + rooms.max(axis=0)) / 2 + self.size // 2 - 0.5
        forms = np.resize(rng.permutation(list(self.model.targets)), 2).tolist()

        doors = []
        most_aside = min(round(SCATTER * self.room_side), (self.room_side - self.gap) // 2)
        for room, way, form in zip(rooms, ways, [None, forms[0], None, forms[1]], strict=True):
            middle = room + self.pitch / 2 * way
            if form is None:
                aside = rng.integers(-most_aside, most_aside + 1) + self.gap % 2 / 2  # an odd gap's middle is a cell's
                middle += aside * way[::-1]
            doors.append(Door(middle, way, form))
        return Passage(rooms, doors)

    def _walls(self) -> np.ndarray:
        """The (size, size) mask, with the gates that are not passed yet."""
        walls = np.zeros((self.size, self.size), bool)
        for room in self.episode.rooms:
            walls[_box(room, self.room_side + 2 * THICKNESS)] = True
            walls[_box(room, self.room_side)] = False
        for number, door in enumerate(self.episode.doors):
            if door.form is None:
                walls[_box(door.middle, np.where(door.way, THICKNESS, self.gap))] = False
            elif number < self.episode.passed:
                walls[_box(door.middle, np.where(door.way, THICKNESS, self.room_side))] = False
        return walls

    def _place(self, door: Door) -> np.ndarray:
        """Where a body passes a door: behind a gap, or in the middle of the room before a gate."""
        return door.middle + door.way * (self.clearance if door.form is None else -self.pitch / 2)

    def _ghost(self, gate: Door) -> Picture:
        x, y = self._place(gate).tolist()
        return forms_of(self.model)[str(gate.form)].placed(Pose(x, y, gate.heading))

    def _passes(self, door: Door) -> bool:
        body = self.body
        if door.form is None:
            return bool((body.position - door.middle) @ door.way >= self.clearance)
        is_in_room = np.abs(body.position - self._place(door)).max() < self.room_side / 2
        is_facing = abs(turn_between(body.heading, door.heading)) <= FACING
        return bool(is_in_room and is_facing and body.form == door.form and self.is_whole())

    def _worth(self) -> float:
        passage = self.episode
        worth = DOOR_WORTH * passage.passed
        if passage.passed == DOORS:
            return worth
        body = self.body
        door = passage.next_door
        worth += FACING_WORTH * math.cos(math.radians(body.heading - door.heading))
        worth -= DISTANCE_COST * np.abs(self._place(door) - body.position).sum()
        if door.form is not None:
            error = sum(forms_of(self.model)[door.form].errors_at(self.world.cells, body.pose))
            worth += LIKENESS_WORTH * max(1 - error, 0)
        return float(worth)


def _box(middle: np.ndarray, sides: int | np.ndarray) -> tuple[slice, slice]:
    """The rows and columns of a rectangle of cells. `sides` is its side, or (width, height)."""
    left, top = np.rint(middle - sides / 2 + 0.5).astype(int)
    right, bottom = np.rint(middle + sides / 2 + 0.5).astype(int)
    return slice(top, bottom), slice(left, right)
