"""The base of the environments with one walking body."""

import math
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from nca_gym.envs.base import NCAEnv
from nca_gym.envs.canvas import ORANGE, Canvas
from nca_gym.envs.observations import Reading
from nca_gym.envs.paths import Bounds, Polyline, directions
from nca_gym.envs.views import View
from nca_gym.envs.walking import HALF_TURN, body_readings, time_to_walk
from nca_gym.envs.walls import RAY_LENGTH, RAYS, Walls, cast_rays
from nca_gym.measure.bodies import pieces, relative_masses
from nca_gym.measure.pose import forms_of, reach_of
from nca_gym.measure.shape import Shape, shape_of
from nca_gym.measure.tracking import Track, Tracker, tracker_for
from nca_gym.model import Control

BODY_RADIUS = 0.75  # in target sizes: a whole body lies within this of its position
MOST_DEBRIS = 0.03  # of the target's mass


class WalkerEnv(NCAEnv):
    """One walking body. It has no options of its own, and adds `tracker` to an episode's state.

    A task's `begin` calls `set_out` or `add_organism`. From then on `body` is up to date at each step, images are
    centred on it, frames show its trail, and `info` has its `position` and `shape_error`. A body that turns is
    measured by a `PoseTracker`. It also senses its `heading`, and `info` has that and its `form`.
    """

    required_control: ClassVar[Control | None] = "velocity"
    tracker: Tracker

    @cached_property
    def walls(self) -> Walls:
        """None, unless the task's `__init__` assigns others."""
        return Walls(self.size)

    @cached_property
    def shape(self) -> Shape:
        return shape_of(self.model)

    @property
    def body_radius(self) -> float:
        return BODY_RADIUS * self.model.size

    @property
    def extent(self) -> Bounds:
        """The whole cells from its position within which the body shows, at any heading and in any form."""
        if not self.model.turns:
            return Bounds(self.shape.visible.min(axis=0), self.shape.visible.max(axis=0))
        reach = reach_of(self.model)
        return Bounds(np.full(2, -reach), np.full(2, reach))

    @property
    def bounds(self) -> Bounds:
        """The positions at which the whole body fits on the grid."""
        margin = (reach_of(self.model) if self.model.turns else self.model.size / 2) + 2
        return Bounds(np.full(2, margin), np.full(2, self.size - 1 - margin))

    @property
    def body(self) -> Track:
        """All of the world's cells, measured as one body."""
        return self.tracker.tracks[0]

    def is_whole(self) -> bool:
        """Whether the body is intact, with hardly any tissue outside its heaviest piece."""
        if not self.body.intact:
            return False
        look = forms_of(self.model)[self.body.form] if self.model.turns else self.shape
        heaviest = max(relative_masses(piece, look).sum() for piece in pieces(self.world.cells))
        return bool(self.body.mass - heaviest <= MOST_DEBRIS)

    def add_organism(
        self, x: float, y: float, goal: str | None = None, identity: float | None = None, heading: float = 0.0
    ) -> int:
        owner = super().add_organism(x, y, goal, identity, heading)
        if not self._begun:
            self.tracker = tracker_for(self.model, [self.world.cells], [(x, y)], [heading], self.moves)
        return owner

    def set_out(self, route: Polyline, distance: float | None = None, heading: float | None = None) -> None:
        """Build the walls, put the body on the route's first point, and allow time for `distance`, or the route.

        A body that turns has this `heading`, or faces along the route.
        """
        self.world.walls = self.walls.for_route(route, self.body_radius)
        headings = route.headings if self.model.turns else np.zeros(1)
        x, y = route.points[0]
        self.add_organism(x, y, heading=headings[0] if heading is None else heading)
        turning = HALF_TURN + np.abs(np.diff(headings)).sum()
        self.time_limit = time_to_walk(self, route.length if distance is None else distance, self.walls.count, turning)

    def sense_readings(self) -> dict[str, Reading]:
        """The readings that `sense` gives values for."""
        if self.walls.present:
            return {**body_readings(self.model), "rays": Reading((RAYS,), 0, 1, unit=RAY_LENGTH)}
        return body_readings(self.model)

    def sense(self) -> dict[str, Any]:
        """Velocity, shape error, the heading of a body that turns and, with walls, the distances to them."""
        body = self.body
        values: dict[str, Any] = {"velocity": body.velocity, "shape_error": body.shape_error}
        if self.model.turns:
            values["heading"] = directions(math.radians(body.heading))
        if self.walls.present:
            values["rays"] = cast_rays(self.world, body.position)
        return values

    def update_episode(self) -> None:
        self.tracker.update([self.world.cells])

    def info(self) -> dict[str, Any]:
        body = self.body
        info = {"position": body.position.copy(), "shape_error": body.shape_error}
        return {**info, "heading": body.heading, "form": body.form} if self.model.turns else info

    def views(self) -> list[View]:
        return [View(self.body.position)]

    def draw(self, canvas: Canvas) -> None:
        canvas.line(self.tracker.trails[0], ORANGE, 0.7)
