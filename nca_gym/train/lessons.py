"""What a task asks of the rule: a start, goals for each step, and pictures to match on the way."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from nca_gym.engine import Cells
from nca_gym.metrics import Picture
from nca_gym.model import ALPHA
from nca_gym.train.recipe import Loss

OVERFLOW = 3.0
RGBA = (0, 1, 2, 3)


class Check(NamedTuple):
    """After `step` steps, `channels` should look like `picture`. The loss is `weight` times the squared error."""

    step: int
    picture: Picture
    weight: float
    channels: tuple[int, ...] = RGBA
    guide: Picture | None = None  # wanted in channels 4 and up of whichever cells live; see `Task.guide`
    centroids: np.ndarray | None = None  # (owners, 2): where each owner's centroid should be
    pull: float = 0.0  # loss per squared cell of distance from there


@dataclass(frozen=True)
class Lesson:
    cells: Cells
    codes: np.ndarray  # [step, owner - 1, code]; see `Task.code`
    checks: list[Check]  # in order; the last is at the last step
    seed: int  # of the fire masks
    fresh: bool = field(default=False, kw_only=True)  # it starts from a seed cell

    @property
    def stops(self) -> list[int]:
        return [check.step for check in self.checks]


class Outcome(NamedTuple):
    cells: Cells  # after the last step
    loss: float
    error: float  # squared error at the last check


def grade(lesson: Lesson, states: list[Cells], settings: Loss) -> tuple[Outcome, list[np.ndarray]]:
    """The outcome of the cells at each check, and the gradient of `loss ** settings.power` for each one's values."""
    graded = [_grade_one(check, cells, settings) for check, cells in zip(lesson.checks, states, strict=True)]
    losses, errors, gradients = zip(*graded, strict=True)
    loss = sum(losses)
    slope = settings.power * (loss + 1e-12) ** (settings.power - 1)
    return Outcome(states[-1], loss, errors[-1]), [slope * gradient for gradient in gradients]


@np.errstate(all="ignore")  # a rule that blows up gives a loss that is not finite, and the trainer deals with that
def _grade_one(check: Check, cells: Cells, settings: Loss) -> tuple[float, float, np.ndarray]:
    values, channels = cells.values, list(check.channels)
    difference, error = check.picture.difference(cells, values[:, channels])
    excess = values - values.clip(-OVERFLOW, OVERFLOW)
    loss = check.weight * (error + settings.overflow * float(np.vdot(excess, excess)))
    gradient = 2 * check.weight * settings.overflow * excess
    gradient[:, channels] += 2 * check.weight * difference

    if check.guide is not None and settings.guide:
        guided = slice(4, 4 + check.guide.image.shape[-1])
        miss = values[:, guided] - check.guide.at(cells)
        loss += check.weight * settings.guide * float(np.vdot(miss, miss))
        gradient[:, guided] += 2 * check.weight * settings.guide * miss

    for owner, wanted in enumerate(() if check.centroids is None else check.centroids, 1):
        alpha = values[:, ALPHA]
        counted = (cells.owners == owner) & (alpha > 0)
        mass = float(alpha @ counted)
        if mass > 1:
            centroid = (alpha * counted) @ cells.places / mass
            miss = centroid - wanted
            loss += check.pull * float(miss @ miss)
            gradient[:, ALPHA] += 2 * check.pull / mass * counted * ((cells.places - centroid) @ miss)
    return loss, error, gradient
