"""Walking. With the encoder "fixed" every embedding in the box is a velocity; otherwise five goals are learned."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nca_gym.errors import InputError
from nca_gym.metrics import INTACT
from nca_gym.model import DIRECTIONS, STEPS_PER_MOVE
from nca_gym.settings import Amount, PositiveAmount, PositiveCount, Share
from nca_gym.train.lessons import Check, Lesson, Outcome
from nca_gym.train.recipe import Recipe
from nca_gym.train.tasks.base import Learn, Sample, Task, between, is_alive, wounded

VELOCITIES = np.array(list(DIRECTIONS.values()), float)
SWITCH_RATES = (0.0, 0.0, 0.3, 0.3, 1.0)  # chance of a new goal each move
NOISES = (0.0, 0.0, 0.3, 0.6, 1.0, 3.0, 30.0)  # spread of an embedding round the plainest; the last gives corners


@dataclass(frozen=True)
class LocomotionSettings:
    moves: tuple[PositiveCount, PositiveCount]  # length of a lesson, in moves of 8 steps
    growth: PositiveAmount  # steps that a seed gets to grow, per pixel of the target's size
    fresh: Share  # of lessons start from a seed
    named: Share  # of goals are one of the five directions
    new_habit: Share  # of lessons draw a new switching rate; kept low, or long holds are never seen
    damage: Share  # of lessons start with a hole
    damage_radius: tuple[Amount, Amount]
    hopeless: Amount  # relative error at which a sample leaves the pool
    pull: Amount  # loss per squared cell that the centroid is off


class Locomotion(Task[LocomotionSettings]):
    kind = "locomotion"
    Settings = LocomotionSettings

    def __init__(self, recipe: Recipe, targets: dict[str, np.ndarray]) -> None:
        super().__init__(recipe, targets)
        self.goal_names, self.shape = list(DIRECTIONS), self.only_shape()
        if recipe.goals.encoder == "fixed":
            length = self.architecture.goal_channels
            if length == 0 or length % 4:
                raise InputError(f"a steerable model needs goal_channels to be a multiple of 4, not {length}")
            self._patterns = np.tile([[1, 1, -1, -1], [1, -1, 1, -1]], length // 4)
            self.velocity_axes = self._patterns * 2 / length

    def fixed_goals(self) -> np.ndarray:
        return VELOCITIES @ self._patterns / 2

    def iterate(self, batch: list[Sample | None], rng: np.random.Generator, learn: Learn) -> list[Sample | None]:
        lessons, memories = zip(*(self._plan(sample, rng) for sample in batch), strict=True)
        return list(map(self._keep, learn(list(lessons)), memories))

    def draw_goal(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """A code, and the velocity that it stands for."""
        direction = int(rng.integers(len(VELOCITIES)))
        if self.velocity_axes is None:
            return self.code(direction), VELOCITIES[direction]
        velocity = VELOCITIES[direction] if rng.random() < self.settings.named else rng.uniform(-1.15, 1.15, 2)
        noise = rng.choice(NOISES) * rng.standard_normal(self.architecture.goal_channels)
        embedding = (velocity.clip(-1, 1) @ self._patterns / 2 + noise).clip(-1, 1)
        return self.code(embedding=embedding), (self.velocity_axes @ embedding).clip(-1, 1)

    def _plan(self, sample: Sample | None, rng: np.random.Generator) -> tuple[Lesson, dict[str, Any]]:
        settings, growing = self.settings, 0
        moves = between(settings.moves, rng)
        if sample is None or rng.random() < settings.fresh:
            growing = max(round(settings.growth * self.shape.size / STEPS_PER_MOVE), 1)
            moves = growing + between((0, 2), rng)
            memory = {"position": [self.centre] * 2, "code": self.code(0), "velocity": [0, 0], "intact": False}
            sample = Sample(self.seed(), {**memory, "switch": rng.choice([0, 0, 0.3])})
        cells, (position, code, velocity, intact, switch) = sample.cells, sample.memory.values()
        if not growing and rng.random() < settings.new_habit:
            switch = rng.choice(SWITCH_RATES)
        if intact and rng.random() < settings.damage:
            cells, intact = wounded(cells, rng.uniform(*settings.damage_radius), rng), False

        codes, checks, share = [], [], 1 / (moves - max(growing - 1, 0))
        for move in range(1, moves + 1):
            if rng.random() < switch:
                code, velocity = self.draw_goal(rng)
            position = np.add(position, velocity)
            codes += [code] * STEPS_PER_MOVE
            if move >= growing:
                check = Check(len(codes), self.shape.picture(*position), share / self.shape.energy, guide=self.guide(*position))
                if intact:  # a hole moves the centroid without moving the body
                    check = check._replace(centroid=position + self.shape.offset, pull=share * settings.pull)
                checks.append(check)
        memory = {"position": position, "code": code, "velocity": velocity, "intact": intact, "switch": switch}
        return self.lesson(cells, np.array(codes, np.float32), checks, rng), memory

    def _keep(self, outcome: Outcome, memory: dict[str, Any]) -> Sample | None:
        """Re-centre the body and note where it really is, so that old position error is not learned as blur."""
        if not is_alive(outcome.cells) or outcome.error > self.settings.hopeless * self.shape.energy:
            return None
        body = self.shape.measure(outcome.cells)
        intact = body.shape_error < 2 * INTACT and abs(body.mass - 1) < INTACT
        position = np.array(body[:2] if intact else body.match)
        shift = self.centre - np.round(position).astype(int)
        memory = {**memory, "position": position + shift, "intact": intact}
        cells = outcome.cells.shifted(*shift).inside(self.height, self.width)
        return Sample(cells, {key: np.asarray(value).tolist() for key, value in memory.items()})
