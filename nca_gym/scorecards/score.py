"""A model's scores, and the protocol that all scorecards share."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nca_gym.engine import World
from nca_gym.engine.world import Goal
from nca_gym.model import Model

GROWTH_STEPS = 96
HOLE_RADIUS, HEALING_STEPS = 5, 200
UNHEALED = "Share of radius-5 holes not healed in 200 steps"


class Score(NamedTuple):
    """Lower is better for every score."""

    key: str
    description: str
    value: float
    limit: float | None = None  # above this, a model is poor


@dataclass(frozen=True)
class Scorecard:
    model: Model
    scores: list[Score]

    def __getitem__(self, key: str) -> float:
        return {score.key: score.value for score in self.scores}[key]

    def __str__(self) -> str:
        width = max(len(score.description) for score in self.scores)
        lines = [f"{score.description:{width}}  {score.value:.3g}" for score in self.scores]
        return "\n".join([f"{self.model.task} model {self.model.hash}", *lines])

    @property
    def poor(self) -> list[Score]:
        return [score for score in self.scores if score.limit is not None and score.value > score.limit]

    def as_dict(self) -> dict[str, Any]:
        scores = {score.key: float(f"{score.value:.4g}") for score in self.scores}
        return {"model": self.model.hash, "task": self.model.task, "scores": scores}


def grown(model: Model, goal: Goal, seed: int = 0, identity: float | None = None, margin: int = 12) -> World:
    """A body grown for 96 steps in the middle of a grid of 64, or of one that leaves the target `margin` cells."""
    side = max(64, len(model.target) + 2 * margin)
    world = World(model, side, side, seed)
    world.plant(side // 2, side // 2, identity)
    world.step(goal, GROWTH_STEPS)
    return world


def wound(world: World, rng: np.random.Generator, radius: float = HOLE_RADIUS) -> None:
    """Make a hole round a random cell of the visible body."""
    places = world.cells.mature().places
    if len(places):
        x, y = places[rng.integers(len(places))]
        world.damage(x, y, radius)
