"""One large world on several threads.

A step carries news three cells at most. So a strip of the grid, stepped with a border of its neighbours' cells that is
then thrown away, comes out exactly as it does in the whole.
"""

import math
from itertools import pairwise

import numpy as np

from nca_gym.engine.cells import Cells
from nca_gym.engine.kernel.layout import MAX_SIDE, Conditions
from nca_gym.engine.rule import Rule
from nca_gym.engine.threads import available_threads, parallel_map

REACH = 3  # survival depends on neighbours' updates, those on their neighbours' goals, and those on who is alive
STRIP_CELLS = 2500  # fewer are not worth a thread
STEPS_APART, STEPS_WHOLE = 8, 128  # between looks at how the cells are spread


def step_in_strips(rule: Rule, cells: Cells, conditions: Conditions, goals: np.ndarray, steps: int) -> Cells:
    """`rule.step`, on several threads while there are many cells."""
    while True:
        large = len(cells.owners) >= 2 * STRIP_CELLS
        count = min(steps, STEPS_APART if large else STEPS_WHOLE)
        cells = (
            _step_apart(rule, cells, conditions, goals, count) if large else rule.step(cells, conditions, goals, count)
        )
        if not (steps := steps - count):
            return cells
        conditions, goals = conditions._replace(time=conditions.time + count), goals[min(count, len(goals) - 1) :]


def _step_apart(rule: Rule, cells: Cells, conditions: Conditions, goals: np.ndarray, steps: int) -> Cells:
    border, axis = REACH * steps, int(np.ptp(cells.y) > np.ptp(cells.x))
    along = cells.places[:, axis]
    strips = max(min(available_threads(), len(along) // STRIP_CELLS, int(np.ptp(along)) // (2 * border + 1)), 1)
    cuts = np.bincount(along).cumsum().searchsorted(len(along) * np.arange(1, strips) / strips)

    def step(span: tuple[float, float]) -> Cells:
        low, high = span
        part = rule.step(cells.where((along >= low - border) & (along < high + border)), conditions, goals, steps)
        rows = np.flatnonzero((part.places[:, axis] >= low) & (part.places[:, axis] < high))
        # Sorted, so that not even the cells' order depends on the number of strips.
        return part.where(rows[(part.places[rows, axis] * MAX_SIDE + part.places[rows, 1 - axis]).argsort()])

    return Cells(*map(np.concatenate, zip(*parallel_map(step, pairwise([-math.inf, *cuts, math.inf])), strict=True)))
