"""Growing into any of several images, and from each into any other."""

from dataclasses import dataclass

import numpy as np

from nca_gym.engine import Cells
from nca_gym.metrics import MSE_AREA
from nca_gym.model import STEPS_PER_MOVE
from nca_gym.settings import Amount, PositiveCount, Share
from nca_gym.train.lessons import Check, Lesson, Outcome
from nca_gym.train.recipe import Recipe
from nca_gym.train.tasks.base import Learn, Sample, Task, between, is_alive, late_stops, wounded

HOPELESS = 1.5  # squared error, as a multiple of the heaviest target's energy, at which a sample leaves the pool
PIXEL_WEIGHT = 1 / (4 * MSE_AREA)  # makes the loss the MSE


@dataclass(frozen=True)
class MorphingSettings:
    change_steps: tuple[PositiveCount, PositiveCount]  # length of a lesson that grows or morphs
    hold_steps: tuple[PositiveCount, PositiveCount]  # length of one that keeps its goal
    fresh: Share  # of lessons start from a seed
    switch: Share  # of the others get a new goal
    blend: Share  # of new goals lie between two named ones, and ask for the same blend of their images
    explore: Share  # of new goals come after a spell of random embeddings
    damage: Share  # of lessons start with a hole
    damage_radius: tuple[Amount, Amount]


class Morphing(Task[MorphingSettings]):
    kind = "morphing"
    Settings = MorphingSettings

    def __init__(self, recipe: Recipe, targets: dict[str, np.ndarray]) -> None:
        super().__init__(recipe, targets)
        self.goal_names = list(targets)
        self._images = np.stack(list(targets.values()))
        self._guide = self.guide(self.centre, self.centre)

    def iterate(self, batch: list[Sample | None], rng: np.random.Generator, learn: Learn) -> list[Sample | None]:
        lessons, memories = zip(*(self._plan(sample, rng) for sample in batch), strict=True)
        return list(map(self._keep, learn(list(lessons)), memories))

    def _plan(self, sample: Sample | None, rng: np.random.Generator) -> tuple[Lesson, dict[str, list[float]]]:
        settings, count = self.settings, len(self.goal_names)
        if sample is None or rng.random() < settings.fresh:
            cells, mix = self.seed(), self._draw_mix(rng)
            steps, changing = between(settings.change_steps, rng), True
        else:
            cells, mix = sample.cells, np.array(sample.memory["mix"])
            changing = not mix.any() or rng.random() < settings.switch
            if changing and mix.any() and rng.random() < settings.explore:
                return self._explore(cells, rng), {"mix": [0.0] * count}
            mix = self._draw_mix(rng) if changing else mix
            steps = between(settings.change_steps if changing else settings.hold_steps, rng)
            if rng.random() < settings.damage:
                cells = wounded(cells, rng.uniform(*settings.damage_radius), rng)

        code = self.code()
        code[:count] = mix
        picture = self.centred(np.tensordot(code[:count], self._images, 1))
        stops = late_stops(steps, 1)
        checks = [Check(stop, picture, PIXEL_WEIGHT / len(stops), guide=self._guide) for stop in stops]
        return self.lesson(cells, code, checks, rng), {"mix": mix.tolist()}

    def _draw_mix(self, rng: np.random.Generator) -> np.ndarray:
        first, second = np.eye(len(self.goal_names))[rng.integers(len(self.goal_names), size=2)]
        return first + rng.random() * (second - first) if rng.random() < self.settings.blend else first

    def _explore(self, cells: Cells, rng: np.random.Generator) -> Lesson:
        """Random embeddings ask, gently, for the mean of the images: enough to keep the body alive and in place."""
        steps, length = between(self.settings.change_steps, rng), self.architecture.goal_channels
        embeddings = rng.uniform(-1, 1, (steps, length)) * rng.choice([1, 1, 3])
        codes = np.array([self.code(embedding=embedding.clip(-1, 1)) for embedding in embeddings])
        codes = codes.repeat(rng.choice([STEPS_PER_MOVE, steps]), axis=0)[:steps]
        check = Check(steps, self.centred(self._images.mean(axis=0)), PIXEL_WEIGHT / 10, guide=self._guide)
        return self.lesson(cells, codes, [check], rng)

    def _keep(self, outcome: Outcome, memory: dict[str, list[float]]) -> Sample | None:
        hopeless = outcome.error > HOPELESS * max(shape.energy for shape in self.shapes)
        return Sample(outcome.cells, memory) if is_alive(outcome.cells) and not hopeless else None
