"""Finding bodies from RGBA alone."""

import numpy as np

from nca_gym.engine import Cells
from nca_gym.jit import helper, kernel
from nca_gym.metrics import Shape
from nca_gym.model import ALPHA, MATURE

DEBRIS_MASS = 0.2  # of the target's: a lighter piece is not a body
RECOGNISABLE = 0.25  # shape error under which part of a larger piece counts as a body of its own
_LINE = 2**16


def mass_of(cells: Cells, shape: Shape) -> float:
    """Total alpha, as a multiple of the target's."""
    return float(cells.values[:, ALPHA].clip(0, 1).sum()) / shape.mass


def find_bodies(cells: Cells, shape: Shape) -> tuple[list[Cells], float]:
    """The bodies, and the mass of the debris.

    A body is a connected piece of at least a fifth of the target's mass. Bodies that only touch are told apart if
    the target fits each of them.
    """
    bodies, debris = [], 0.0
    for piece in pieces(cells):
        mass = mass_of(piece, shape)
        if mass < DEBRIS_MASS:
            debris += mass
        else:
            bodies += _separated(piece, shape, round(mass)) or [piece]
    return bodies, debris


def pieces(cells: Cells) -> list[Cells]:
    """Groups of mature cells that touch, by sides or corners, each with the faint cells round it."""
    keys = cells.y.astype(np.int64) * _LINE + cells.x
    order = keys.argsort()
    labels = np.arange(len(keys))
    _label(keys[order], cells.values[order, ALPHA] > MATURE, labels)
    grouped = labels.argsort(kind="stable")
    return [
        cells.where(order[rows])
        for rows in np.split(grouped, np.flatnonzero(np.diff(labels[grouped])) + 1)
        if len(rows)
    ]


def _separated(piece: Cells, shape: Shape, count: int) -> list[Cells]:
    """The piece as `count` bodies, or [] unless every one of them is recognisable."""
    if count < 2:
        return []
    rest, distances, outline = piece, [], np.argwhere(shape.target[..., ALPHA] > MATURE)[:, ::-1] - shape.size // 2
    for _ in range(count):
        position = shape.fit(rest)[1]
        rest = rest._replace(values=rest.values[:, :4] - shape.picture(*position).at(rest))
        distances.append(np.square(piece.places[:, None] - (outline + position)).sum(axis=-1).min(axis=1))
    nearest = np.argmin(distances, axis=0)
    parts = [piece.where(nearest == number) for number in range(count)]
    return parts if all(shape.measure(part).shape_error < RECOGNISABLE for part in parts) else []


@kernel
def _label(keys: np.ndarray, mature: np.ndarray, labels: np.ndarray) -> None:
    """Union-find over cells sorted by key. A faint cell joins one mature neighbour, so it bridges nothing."""
    for line in (-1, 0, 1):
        first = 0
        for i in range(len(keys)):
            while first < len(keys) and keys[first] < keys[i] + line * _LINE - 1:
                first += 1
            for j in range(first, min(first + 3, len(keys))):
                if keys[j] <= keys[i] + line * _LINE + 1 and mature[j] and (mature[i] or labels[i] == i):
                    labels[_root(labels, i)] = _root(labels, j)
    for i in range(len(keys)):
        labels[i] = _root(labels, i)


@helper
def _root(labels: np.ndarray, i: int) -> int:
    while labels[i] != i:
        labels[i] = labels[labels[i]]
        i = labels[i]
    return i
