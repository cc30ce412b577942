"""Allocating the kernel's arrays. Scratch belongs to threads, so a world holds nothing but its cells."""

import math
import threading

import numpy as np

from nca_gym.engine.kernel.layout import BLOCK, MAX_SIDE, STRIDE, Network, Tape, Work
from nca_gym.engine.kernel.matmul import OVERRUN
from nca_gym.engine.kernel.vectors import LANES
from nca_gym.errors import InputError

CACHE_LINE = 16  # floats
MAX_TAPE_BYTES = 16 * 2**30


def padded(width: int) -> int:
    return -(-width // LANES) * LANES


def spaced(width: int) -> int:
    """A row length of an odd number of cache lines, so that a column does not crowd a few of the cache's sets."""
    return (-(-width // CACHE_LINE) | 1) * CACHE_LINE


def aligned_zeros(*shape: int) -> np.ndarray:
    """Float32 zeros that start on a cache line. Large ones take memory only where they are touched."""
    size = math.prod(shape)
    raw = np.zeros(size + CACHE_LINE, np.float32)
    start = -raw.ctypes.data // 4 % CACHE_LINE
    return raw[start : start + size].reshape(shape)


def empty_network(widths: tuple[int, ...]) -> Network:
    layers, outputs = len(widths) - 1, spaced(max(widths[1:]))
    return Network(
        filters=aligned_zeros(27, padded(widths[-1])),
        weights=aligned_zeros(layers, max(widths[:-1]) + OVERRUN, outputs),
        biases=aligned_zeros(layers, 1, outputs),
        widths=np.array(widths, np.int64),
    )


class Scratch:
    """Room to step up to `rows` cells, and to record up to `tape_rows` cell updates over `steps` steps."""

    def __init__(self, widths: tuple[int, ...], rows: int, tape_rows: int, steps: int) -> None:
        channels, layers, units = padded(widths[-1]), len(widths) - 2, spaced(max(widths[1:-1]) + OVERRUN)
        activations = tape_rows if steps else BLOCK
        if 4 * (2 * channels * tape_rows + layers * units * activations) > MAX_TAPE_BYTES:
            raise InputError(f"these steps need over {MAX_TAPE_BYTES >> 30} GB; use fewer cells, steps or channels")
        self.rows, self.tape_rows, self.steps = rows, tape_rows, steps
        self.input_gradient = aligned_zeros(rows if steps else 0, channels)
        self.work = Work(
            rows=_local.index,
            spots=np.zeros(rows, np.uint32),
            owners=np.zeros(rows, np.int32),
            values=aligned_zeros(rows, channels),
            neighbours=np.zeros((BLOCK, 9), np.uint32),
            perceived=aligned_zeros(BLOCK, spaced(widths[0] + max(LANES, OVERRUN))),
            updates=aligned_zeros(BLOCK, channels),
        )
        self.tape = Tape(
            spots=np.zeros(tape_rows, np.uint32),
            flags=np.zeros(tape_rows, np.uint8),
            receivers=np.zeros(tape_rows, np.uint32),
            inputs=aligned_zeros(tape_rows, channels),
            unclamped=aligned_zeros(tape_rows if steps else 0, channels),
            fired=np.zeros(tape_rows, np.uint32),
            hidden=aligned_zeros(layers, activations, units),
            starts=np.zeros((steps + 1, 2), np.int64),
        )


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.index = np.zeros((MAX_SIDE + 2) * STRIDE, np.uint32)  # address space: only visited pages take memory
        self.scratches: dict[tuple[tuple[int, ...], bool], Scratch] = {}


_local = _ThreadState()


def thread_scratch(widths: tuple[int, ...], rows: int, tape_rows: int, steps: int) -> Scratch:
    """This thread's scratch for a network, at least as large as asked. With `steps=0` it cannot record."""
    key = (widths, steps > 0)
    old = _local.scratches.get(key)
    if old is None:
        _local.scratches[key] = Scratch(widths, rows, tape_rows, steps)
    elif old.rows < rows or old.tape_rows < tape_rows or old.steps < steps:
        _local.scratches[key] = Scratch(
            widths, max(rows, old.rows), max(tape_rows, old.tape_rows), max(steps, old.steps)
        )
    return _local.scratches[key]
