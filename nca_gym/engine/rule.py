"""The kernel behind a plain class: cells in, cells and gradients out."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from nca_gym.engine.buffers import Scratch, aligned_zeros, empty_network, padded, spaced, thread_scratch
from nca_gym.engine.cells import Cells
from nca_gym.engine.kernel.backward import backward
from nca_gym.engine.kernel.forward import OUT_OF_ROOM, export_places, forward
from nca_gym.engine.kernel.layout import BLOCK, Conditions, Network
from nca_gym.model import Architecture

NO_MASK = np.zeros((0, 0), bool)


class Rule:
    """Weights laid out for the kernel. It trusts its arguments: `World` is the interface that checks them.

    Goals are [step, owner - 1, goal channel], already scaled. The last step and owner stand for all later ones.
    """

    def __init__(self, architecture: Architecture, weights: Mapping[str, np.ndarray]) -> None:
        self.architecture = architecture
        self._clamp = float(architecture.clamp or math.inf)
        self._network = empty_network(architecture.widths)
        for name, view in self._views(self._network).items():
            view[...] = weights[name].reshape(view.shape)

    def step(self, cells: Cells, conditions: Conditions, goals: np.ndarray, steps: int) -> Cells:
        return self._run(cells, conditions, self._pad(goals), [steps], record=False)[0][0]

    def record(self, cells: Cells, conditions: Conditions, goals: np.ndarray, stops: Sequence[int]) -> "Recording":
        """Step, with a goal for every step, and keep the cells after each number of steps in `stops`."""
        goals = self._pad(goals)
        return Recording(self, goals.shape, stops, *self._run(cells, conditions, goals, stops, record=True))

    def _run(
        self, cells: Cells, conditions: Conditions, goals: np.ndarray, stops: Sequence[int], *, record: bool
    ) -> tuple[list[Cells], Scratch]:
        area, steps = conditions.height * conditions.width, stops[-1] if record else 0
        rows = min(32 * (len(cells.owners) + 64), area) + 1
        tape_rows = rows + BLOCK + steps * len(cells.owners)
        while True:
            scratch = thread_scratch(self.architecture.widths, rows, tape_rows, steps)
            states = [cells]
            for start, stop in pairwise([0, *stops]):
                now = conditions._replace(time=conditions.time + start) if start else conditions
                count = forward(
                    self._network, self._clamp, now, scratch.work, scratch.tape,
                    *states[-1], goals[start:], stop - start, start if record else -1,
                )  # fmt: skip
                if count == OUT_OF_ROOM:
                    break
                states.append(self._export(scratch, count))
            else:
                return states[1:], scratch
            rows, tape_rows = min(2 * scratch.rows, area + 1), 2 * scratch.tape_rows

    def _export(self, scratch: Scratch, count: int) -> Cells:
        work, rows = scratch.work, slice(1, count + 1)
        places = np.empty((count, 2), np.int32)
        export_places(work.spots, places)
        return Cells(places, work.owners[rows].copy(), work.values[rows, : self.architecture.channels].copy())

    def _pad(self, goals: np.ndarray) -> np.ndarray:
        """Goals as full rows of channels, after a row of zeros for owner 0."""
        channels = self.architecture.channels
        rows = np.zeros((len(goals), goals.shape[1] + 1, padded(channels)), np.float32)
        rows[:, 1:, channels - goals.shape[2] : channels] = goals
        return rows

    def _views(self, network: Network) -> dict[str, np.ndarray]:
        """Views into the kernel's layout whose elements come in the order of the model's weights."""
        widths, channels = self.architecture.widths, self.architecture.channels
        views = {"perception": network.filters[:, :channels].reshape(9, 3, channels).T}
        for layer, (inputs, outputs) in enumerate(pairwise(widths)):
            matrix = network.weights[layer, :inputs, :outputs]
            views[f"layers.{layer}.weight"] = matrix.T if layer else matrix.reshape(3, channels, outputs).T
            views[f"layers.{layer}.bias"] = network.biases[layer, 0, :outputs]
        return {name: views[name] for name in self.architecture.weight_shapes}

    @cached_property
    def _transposed(self) -> np.ndarray:
        widths = self.architecture.widths
        inputs, outputs = max(widths[:-1]), max(widths[1:])
        transposed = aligned_zeros(len(widths) - 1, outputs, spaced(inputs))
        transposed[:, :, :inputs] = self._network.weights[:, :inputs, :outputs].transpose(0, 2, 1)
        return transposed


class Recording:
    """Steps on a thread's tape. Call `backward` once, on the same thread, before that thread records again."""

    def __init__(
        self, rule: Rule, goal_shape: tuple[int, ...], stops: Sequence[int], states: list[Cells], scratch: Scratch
    ) -> None:
        self.states = states
        self._rule, self._goal_shape, self._stops, self._scratch = rule, goal_shape, stops, scratch

    def backward(self, gradients: Sequence[np.ndarray]) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """From the gradients of each of `states`' values to those of the weights and the goals."""
        rule, scratch, architecture = self._rule, self._scratch, self._rule.architecture
        weights, goals = empty_network(architecture.widths), np.zeros(self._goal_shape, np.float32)
        channels, delta = architecture.channels, scratch.work.values
        delta[: len(gradients[-1]) + 1] = 0
        for start, stop, gradient in reversed(list(zip([0, *self._stops], self._stops, gradients, strict=False))):
            delta[1 : len(gradient) + 1, :channels] += gradient
            backward(
                rule._network, rule._transposed, rule._clamp, scratch.work, scratch.tape,
                scratch.input_gradient, weights, goals, start, stop,
            )  # fmt: skip
        named = {name: view.reshape(architecture.weight_shapes[name]) for name, view in rule._views(weights).items()}
        return named, goals[:, 1:, channels - architecture.goal_channels : channels]
