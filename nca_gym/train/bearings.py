"""What a creature's cells are taught besides their colour: where they are in the body, and which way it faces.

With these channels, walking and turning are changes that each cell can make by itself.
"""

import cmath
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nca_gym.channels import ALPHA, MATURE, RGBA, Layout
from nca_gym.engine import Cells
from nca_gym.engine.jit import inlined, kernel
from nca_gym.measure.pose import Form, Pose, colour_at, direction
from nca_gym.train.terms import LIMIT, Penalty

PLACE = RGBA.stop  # the first channel of each run
IDENTITY = PLACE + 2
HEADING = IDENTITY + 1
OFFSET = HEADING + 2
WAVES = OFFSET + 2  # the switch comes after these

NEAR_CELLS = 0.5  # up to these misses a pull grows with the square, and beyond them in proportion
NEAR_DEGREES = 1.0


def creature_layout(channels: int, waves: int, quiet: int) -> Layout:
    layout = Layout(channels).with_run("place", PLACE, 2).with_run("identity", IDENTITY, 1)
    layout = layout.with_run("heading", HEADING, 2).with_run("offset", OFFSET, 2)
    layout = layout.with_run("waves", WAVES, 4 * waves).with_run("switches", WAVES + 4 * waves, 1)
    return layout.with_run("quiet", channels - quiet, quiet)


def believed_pose(cells: Cells, radius: float) -> Pose:
    """What a body's cells say, on average. Unlike a centroid, a missing part does not move it. One must be mature."""
    _, position, heading = _averages(cells.places, cells.values, radius)
    return Pose(position.real, position.imag, math.degrees(cmath.phase(heading)))


class Weights(NamedTuple):
    """Of the parts of `BodyAt`. The first three are as in the recipe's [loss]."""

    guide: float
    rest: float
    overflow: float
    switches: float
    pull: float
    """Per squared cell that the believed position is off."""
    turn_pull: float
    """Per squared degree that the believed heading is off."""


@dataclass(frozen=True)
class BodyAt:
    """The whole loss of one body at one step. It is one compiled pass, for speed."""

    form: Form
    pose: Pose
    identity: float
    switch: float
    """What the channel "switches" should hold."""
    waves: np.ndarray
    weight: float
    """Of the shape error, and of all else."""
    weights: Weights
    aim: Pose | None
    """What the believed pose is pulled to, if anything."""
    whole: bool
    """Whether nothing is in the body's way, so that its missing parts count."""

    def __call__(self, cells: Cells) -> Penalty:
        form = self.form
        radius = form.size / 2
        gradient = np.empty(cells.values.shape, np.float32)
        scale = self.weight / form.energy
        wrong, covered, hidden = _grade(
            cells.places,
            cells.values,
            form.fine,
            form.anchor,
            self.pose.position,
            direction(self.pose.heading),
            self.identity,
            self.switch,
            radius,
            self.waves,
            self.weights,
            scale,
            gradient,
        )
        error = wrong + self.whole * max(form.energy - covered, 0)
        value = scale * (error + hidden)
        if self.aim is not None:
            position = self.aim.position
            heading = direction(self.aim.heading)
            value += _pull(cells.places, cells.values, position, heading, radius, self.weights, self.weight, gradient)
        return Penalty(value, gradient, error=error)


@inlined
def _hold(values: np.ndarray, gradient: np.ndarray, i: int, channel: int, wanted: float, slope: float) -> float:
    """The squared miss of one value. Its gradient, times `slope`, is set in place."""
    miss = values[i, channel] - wanted
    gradient[i, channel] = 2 * slope * miss
    return miss * miss


@inlined
def _hold_pair(values: np.ndarray, gradient: np.ndarray, i: int, channel: int, wanted: complex, slope: float) -> float:
    first = _hold(values, gradient, i, channel, wanted.real, slope)
    return first + _hold(values, gradient, i, channel + 1, wanted.imag, slope)


@kernel
def _grade(
    places: np.ndarray,
    values: np.ndarray,
    fine: np.ndarray,
    anchor: float,
    position: complex,
    heading: complex,
    identity: float,
    switch: float,
    radius: float,
    waves: np.ndarray,
    weights: Weights,
    scale: float,
    gradient: np.ndarray,
) -> tuple[float, float, float]:
    """The squared error of RGBA, the form's energy under the cells, and the weighted error of the other channels.

    `gradient` is filled with that of `scale` times the two errors.
    """
    wrong = covered = guided = switched = rest = overflow = 0.0
    slope = scale * weights.guide
    switch_channel = WAVES + 4 * len(waves)
    for i in range(len(places)):
        offset = complex(places[i, 0], places[i, 1]) - position
        place = offset * heading.conjugate()
        colour = colour_at(fine, anchor, place.real, place.imag)
        for channel in range(4):
            wrong += _hold(values, gradient, i, channel, colour[channel], scale)
            covered += colour[channel] ** 2

        guided += _hold_pair(values, gradient, i, PLACE, place * (1 / radius), slope)
        guided += _hold(values, gradient, i, IDENTITY, identity, slope)
        guided += _hold_pair(values, gradient, i, HEADING, heading, slope)
        guided += _hold_pair(values, gradient, i, OFFSET, offset * (1 / radius), slope)
        for wave in range(len(waves)):
            phase = place * (math.pi * waves[wave] / radius)
            sines = complex(math.sin(phase.real), math.sin(phase.imag))
            cosines = complex(math.cos(phase.real), math.cos(phase.imag))
            guided += _hold_pair(values, gradient, i, WAVES + 4 * wave, sines, slope)
            guided += _hold_pair(values, gradient, i, WAVES + 4 * wave + 2, cosines, slope)

        switched += _hold(values, gradient, i, switch_channel, switch, scale * weights.switches)
        for channel in range(switch_channel + 1, values.shape[1]):
            rest += _hold(values, gradient, i, channel, 0.0, scale * weights.rest)
            if abs(values[i, channel]) > LIMIT:
                excess = values[i, channel] - math.copysign(LIMIT, values[i, channel])
                overflow += excess * excess
                gradient[i, channel] += 2 * scale * weights.overflow * excess
    hidden = weights.guide * guided + weights.switches * switched + weights.rest * rest + weights.overflow * overflow
    return wrong, covered, hidden


@inlined
def _say(values: np.ndarray, i: int) -> float:
    """How much a cell counts in the body's belief."""
    return min(values[i, ALPHA], 1.0) if values[i, ALPHA] > MATURE else 0.0


@kernel
def _averages(places: np.ndarray, values: np.ndarray, radius: float) -> tuple[float, complex, complex]:
    """The cells' total say, and their mean position and heading."""
    total = 0.0
    position = heading = 0j
    for i in range(len(places)):
        say = _say(values, i)
        offset = complex(values[i, OFFSET], values[i, OFFSET + 1]) * radius
        total += say
        position += say * (complex(places[i, 0], places[i, 1]) - offset)
        heading += say * complex(values[i, HEADING], values[i, HEADING + 1])
    share = 1 / total if total else 0.0
    return total, position * share, heading * share


@inlined
def _softened(miss: float, near: float) -> tuple[float, float]:
    """About miss² up to `near`, and linear beyond. Also its derivative over the miss."""
    root = math.sqrt(1 + (miss / near) ** 2)
    return 2 * near**2 * (root - 1), 2 / root


@kernel
def _pull(
    places: np.ndarray,
    values: np.ndarray,
    position: complex,
    heading: complex,
    radius: float,
    weights: Weights,
    weight: float,
    gradient: np.ndarray,
) -> float:
    """The loss for a believed pose that is off. Its gradient is added in place; each cell's say counts as constant."""
    total, believed_position, believed_heading = _averages(places, values, radius)
    if not total > 1:
        return 0.0
    miss = believed_position - position
    veer = math.degrees((believed_heading * heading.conjugate()).imag)
    miss_loss, miss_slope = _softened(abs(miss), NEAR_CELLS)
    veer_loss, veer_slope = _softened(veer, NEAR_DEGREES)
    for_offset = miss * (-radius * weight * weights.pull * miss_slope / total)
    for_heading = 1j * heading * (math.degrees(veer) * weight * weights.turn_pull * veer_slope / total)
    for i in range(len(places)):
        say = _say(values, i)
        gradient[i, OFFSET] += say * for_offset.real
        gradient[i, OFFSET + 1] += say * for_offset.imag
        gradient[i, HEADING] += say * for_heading.real
        gradient[i, HEADING + 1] += say * for_heading.imag
    return weight * (weights.pull * miss_loss + weights.turn_pull * veer_loss)
