"""What a task asks of the rule: a start, a goal for each step, and checks on the way."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from nca_gym.channels import RGBA
from nca_gym.engine import Cells
from nca_gym.errors import InputError
from nca_gym.measure.shape import Picture
from nca_gym.train.recipe import Loss
from nca_gym.train.terms import Channels, Guide, Hold, Likeness, Penalty, Term, Uniform


class Check(NamedTuple):
    """What the cells should be like at one step of a lesson."""

    step: int
    """Counted from 1, which is the state after the lesson's first step."""
    picture: Picture | Uniform | None = None
    """What `channels` should look like."""
    weight: float = 1.0
    """Of the squared error from the picture. The weights in the recipe's [loss] are multiples of it."""
    channels: Channels = RGBA
    owner: int | None = None
    """Judge only this owner's cells."""
    guide: Guide | None = None
    """What the channels straight after RGBA should hold. Those that follow them are pulled to zero by `loss.rest`."""
    terms: Sequence[Term] = ()
    """Further terms of the loss. Each has its own weight."""

    def with_terms(self, *terms: Term) -> "Check":
        """The same check, with these terms after its own."""
        return self._replace(terms=[*self.terms, *terms])


@dataclass(frozen=True)
class Lesson:
    """A few steps from some cells, through which the gradient runs. `Task.lesson` makes one."""

    cells: Cells
    codes: np.ndarray
    """The goals, [step, owner - 1, code]; see `Task.code`."""
    checks: list[Check]
    """The latest is at the last step."""
    seed: int
    """Of the draws that decide which cells fire."""
    fresh: bool = field(default=False, kw_only=True)
    """It starts from a seed cell."""
    walls: np.ndarray | None = field(default=None, kw_only=True)
    """(height, width) bool, where no cell can live. None of `cells` may be there."""

    @property
    def stops(self) -> list[int]:
        """The steps that are checked, in order."""
        return sorted({check.step for check in self.checks})


class Outcome(NamedTuple):
    """How a lesson went."""

    cells: Cells
    """After the last step."""
    loss: float
    """The sum of all terms of all checks."""
    error: float
    """The largest squared error from a picture at the last step."""


@np.errstate(all="ignore")  # a rule that blows up gives a loss that is not finite, and the trainer deals with that
def grade(lesson: Lesson, states: list[Cells], settings: Loss) -> tuple[Outcome, list[np.ndarray]]:
    """The outcome of the cells at each stop, and the gradient of `loss ** settings.power` for each one's values."""
    stops = lesson.stops
    gradients = [np.zeros_like(cells.values) for cells in states]
    loss = error = 0.0
    for check in lesson.checks:
        stop = stops.index(check.step)
        rows = slice(None) if check.owner is None else states[stop].owners == check.owner
        cells = states[stop].where(rows)
        penalties = [term(cells) for term in _terms(check, cells, settings)]
        gradient = gradients[stop][rows]  # a copy, if the rows are one owner's
        loss += _add_up(penalties, gradient)
        gradients[stop][rows] = gradient
        if check.step == stops[-1]:
            error = max([error, *(penalty.error for penalty in penalties)])
    slope = settings.power * _base(loss, settings.power) ** (settings.power - 1)
    return Outcome(states[-1], loss, error), [slope * gradient for gradient in gradients]


def _terms(check: Check, cells: Cells, settings: Loss) -> Iterator[Term]:
    if check.picture is not None:
        yield Likeness(check.picture, check.channels, check.weight, settings.overflow)
    if check.guide is not None and settings.guide:
        wanted = check.guide(cells.places)
        guided = slice(RGBA.stop, RGBA.stop + wanted.shape[1])
        yield Hold(guided, wanted, check.weight * settings.guide)
        if settings.rest:
            yield Hold(slice(guided.stop, None), 0.0, check.weight * settings.rest)
    yield from check.terms


def _add_up(penalties: list[Penalty], gradient: np.ndarray) -> float:
    """The total value. Its gradient is added in place to `gradient`, which is (cells, channels)."""
    value = 0.0
    for penalty in penalties:
        shape = (len(gradient), *gradient[:0, penalty.channels].shape[1:])  # without copying any
        if np.shape(penalty.gradient) != shape:  # NumPy might spread it over the wrong axis
            raise InputError(f"a term's gradient has shape {np.shape(penalty.gradient)}, and its values {shape}")
        value += float(penalty.value)
        gradient[:, penalty.channels] += penalty.gradient
    return value


def _base(loss: float, power: float) -> float:
    """The loss as a number that can be raised to the power."""
    if loss < 0 and power < 1:
        raise InputError(f"a lesson's loss is {loss:.3g}, and a loss below zero needs loss.power = 1")
    return loss + 1e-12
