"""What the trainer needs from a task, and the tools that tasks share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Generic, NamedTuple

import msgspec
import numpy as np
from typing_extensions import TypeVar

from nca_gym.channels import ALPHA, MATURE, Layout, planned_layout
from nca_gym.engine import Cells
from nca_gym.errors import InputError
from nca_gym.formats import settings
from nca_gym.measure.shape import Picture, Shape
from nca_gym.model import Control
from nca_gym.train.lessons import Check, Lesson, Outcome
from nca_gym.train.recipe import Recipe
from nca_gym.train.terms import Guide

SettingsType = TypeVar("SettingsType", default=Any)
NotesType = TypeVar("NotesType", default=Any)

CHECK_EVERY = 8  # steps


class Sample(NamedTuple, Generic[NotesType]):
    """An organism in the pool."""

    cells: Cells
    memory: NotesType
    """The task's notes on it; see `Task.Notes`."""


Learn = Callable[[list[Lesson]], list[Outcome]]


class Task(ABC, Generic[SettingsType, NotesType]):
    """Says how to seed a sample, draw its goals and make its targets.

    A task keeps no state and draws only from the `rng` that it is given, so that a run resumes exactly.
    """

    kind: ClassVar[str]
    """Becomes `Model.task`."""
    controls: ClassVar[tuple[Control, ...] | None] = None
    """Becomes `Model.controls`. By default, what is usual for the kind."""
    guided: ClassVar[bool] = True
    """Whether its checks have a `guide`. If not, a recipe that gives weight to one is refused."""
    Settings: type[SettingsType]
    """The dataclass of the recipe's [lessons]."""
    Notes: ClassVar[type] = dict
    """The type of `Sample.memory`: a dataclass, whose fields may be arrays, or a dict of numbers and lists."""
    goal_names: list[str]
    """The model's named goals. The first is the resting one."""
    velocity_axes: np.ndarray | None = None
    """Becomes `Model.velocity_axes`."""

    def __init__(self, recipe: Recipe, targets: dict[str, np.ndarray]) -> None:
        self.settings = settings.convert(recipe.lessons, self.Settings)
        self.architecture = recipe.architecture
        self.waves = recipe.loss.waves
        self.targets = targets
        self.shapes = [Shape(target) for target in targets.values()]
        self.height = self.width = recipe.size + 2 * recipe.margin
        self.centre = self.height // 2
        try:
            self.layout = self.plan_layout(recipe)
        except InputError:  # `Trainer.new` refuses such a recipe, but a checkpoint that holds one must open
            self.layout = planned_layout(self.architecture.channels, identity=self.architecture.identity_channel)

    @abstractmethod
    def iterate(
        self, batch: list[Sample[NotesType] | None], rng: np.random.Generator, learn: Learn
    ) -> list[Sample[NotesType] | None]:
        """Teach a batch from the pool and return what takes its place. None is an empty slot.

        Each call of `learn` makes one update of the weights.
        """

    def plan_layout(self, recipe: Recipe) -> Layout:
        """Which channel holds what. A task that teaches further channels adds them with `Layout.with_run`."""
        if recipe.loss.guide and not self.guided:
            raise InputError(f"the task {recipe.task} has no guided channels, so loss.guide must be 0")
        return planned_layout(
            recipe.architecture.channels,
            identity=recipe.architecture.identity_channel,
            guided=recipe.loss.guide > 0,
            waves=len(recipe.loss.waves),
            quiet=recipe.quiet_count,
        )

    def fixed_goals(self) -> np.ndarray:
        """The embeddings of `goal_names`, (goals, goal_channels), for the encoder "fixed"."""
        if self.goal_names:
            raise InputError(f"{self.kind} has no fixed goals; choose an encoder that learns them")
        return np.zeros((0, self.architecture.goal_channels))

    def read_notes(self, stored: dict[str, Any]) -> NotesType:
        """A sample's notes, from what `plain_notes` made of them."""
        return typed_notes(stored, self.Notes)

    def code(self, goal: int | None = None, embedding: np.ndarray | None = None) -> np.ndarray:
        """A goal as lessons hold it: a weight for each named goal, then an embedding that is added as it is."""
        code = np.zeros(len(self.goal_names) + self.architecture.goal_channels, np.float32)
        if goal is not None:
            code[goal] = 1
        if embedding is not None:
            code[len(self.goal_names) :] = embedding
        return code

    def seed(self, identity: float = 1.0) -> Cells:
        """One cell in the middle of the training grid."""
        return Cells.seed(self.architecture, self.centre, self.centre, identity=identity)

    def lesson(
        self,
        cells: Cells,
        codes: np.ndarray,
        checks: list[Check],
        rng: np.random.Generator,
        walls: np.ndarray | None = None,
    ) -> Lesson:
        """`codes` is one code for the whole lesson, [step, code], or [step, owner - 1, code]."""
        if codes.ndim < 3:
            steps = max(check.step for check in checks)
            codes = np.broadcast_to(codes, (steps, codes.shape[-1]))[:, None]
        return Lesson(cells, codes, checks, int(rng.integers(2**62)), fresh=len(cells.owners) == 1, walls=walls)

    def centred(self, image: np.ndarray) -> Picture:
        """A square image, with its seed cell on the grid's."""
        corner = self.centre - len(image) // 2
        return Picture(image, corner, corner)

    def first_step(self, weight: float) -> Check:
        """A seed's first step should leave it and its neighbours opaque. One that dies has no gradient."""
        opaque = self.centred(np.ones((3, 3, 1), np.float32))
        return Check(1, opaque, weight, [ALPHA])

    def shift_to_centre(self, position: np.ndarray) -> np.ndarray:
        """The whole cells (x, y) that take a position to the middle of the grid."""
        return self.centre - np.round(position).astype(int)

    def moved(self, cells: Cells, shift: np.ndarray) -> Cells:
        """The cells shifted by (x, y), without those that leave the grid."""
        return cells.shifted(*shift).inside(self.height, self.width)

    def guide(self, x: float, y: float) -> Guide:
        """What the channels "place" and "waves" should hold in a body at (x, y).

        The place runs from -1 to 1 across the target. Cells that know where they are learn their colours far sooner.
        """
        origin = np.array([x, y], np.float32)
        radius = self.shapes[0].size / 2
        return lambda places: self.with_waves((places.astype(np.float32) - origin) / radius)

    def with_waves(self, place: np.ndarray) -> np.ndarray:
        """(n, 2) places in a body, followed by their sines and cosines for each of the recipe's `loss.waves`."""
        columns = [place]
        for periods in self.waves:
            angle = np.pi * periods * place
            columns += [np.sin(angle), np.cos(angle)]
        return np.hstack(columns) if self.waves else place

    def believed_position(self, cells: Cells) -> np.ndarray:
        """Where a living body's cells say that it is. Unlike the centroid, a missing part does not move it.

        Cells that are not taught their place say nothing, so for them it is the centroid's position after all.
        """
        shape = self.shapes[0]
        if "place" not in self.layout:
            return shape.position(cells)
        cells = cells.mature()
        origins = cells.places - cells.values[:, self.layout["place"]] * shape.size / 2
        return np.median(origins, axis=0).clip(0, self.width)

    def only_shape(self) -> Shape:
        """The Shape of the target, for a task that takes just one."""
        if len(self.shapes) != 1:
            raise InputError(f"{self.kind} takes one target, not {len(self.shapes)}")
        return self.shapes[0]


class PlannedTask(Task[SettingsType, NotesType]):
    """The usual kind of task: each sample gets one lesson, whatever the others in its batch are."""

    @abstractmethod
    def plan(self, sample: Sample[NotesType] | None, rng: np.random.Generator) -> tuple[Lesson, NotesType]:
        """The next lesson for a sample, or for a seed if the slot is empty, and the notes as of its end."""

    @abstractmethod
    def keep(self, outcome: Outcome, notes: NotesType) -> Sample[NotesType] | None:
        """What goes back into the pool after that lesson."""

    def iterate(
        self, batch: list[Sample[NotesType] | None], rng: np.random.Generator, learn: Learn
    ) -> list[Sample[NotesType] | None]:
        plans = [self.plan(sample, rng) for sample in batch]
        outcomes = learn([lesson for lesson, _ in plans])
        return [self.keep(outcome, notes) for outcome, (_, notes) in zip(outcomes, plans, strict=True)]


def plain_notes(notes: Any) -> dict[str, Any]:
    """Notes as a checkpoint holds them: dicts, lists and numbers."""
    return msgspec.to_builtins(notes, enc_hook=lambda array: array.tolist())


def typed_notes(stored: dict[str, Any], kind: type) -> Any:
    """The inverse of `plain_notes`."""
    return msgspec.convert(stored, kind, dec_hook=lambda _, numbers: np.array(numbers))


def is_alive(cells: Cells) -> bool:
    """Whether some cell is mature, and all values are finite."""
    return bool((cells.values[:, ALPHA] > MATURE).any() and np.isfinite(cells.values).all())


def wounded(cells: Cells, radius: float, rng: np.random.Generator) -> Cells:
    """The cells with a hole round one of them."""
    x, y = cells.places[rng.integers(len(cells.places))]
    return cells.outside_circle(x, y, radius)


def late_stops(steps: int, share: float) -> range:
    """Every eighth step of the last `share` of a lesson, ending with its last."""
    unchecked = min(int(steps * (1 - share)), steps - 1)
    return range(steps, unchecked, -CHECK_EVERY)[::-1]


def between(span: tuple[int, int], rng: np.random.Generator) -> int:
    """A whole number in the span, both ends included."""
    return int(rng.integers(min(span), max(span) + 1))


def anywhere_in(span: tuple[float, float], rng: np.random.Generator) -> float:
    """Any number in the span."""
    return rng.uniform(min(span), max(span))


def spell_ends(chance: float, steps: int, rng: np.random.Generator) -> bool:
    """Whether what has lasted so many steps ends now. The chance falls, so a few spells last for thousands."""
    return rng.random() < chance / (1 + steps / 100)
