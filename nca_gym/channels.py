"""Which of a cell's channels holds what."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from nca_gym.errors import InputError

ALPHA = 3  # the channel that decides life
MATURE = np.float32(0.1)  # a cell lives while some alpha in its 3×3 neighbourhood is above this

COLOUR = slice(0, ALPHA)  # red, green and blue, each times alpha
RGBA = slice(0, ALPHA + 1)


@dataclass(frozen=True)
class Layout:
    """Named runs of channels, no two of which overlap. What a channel outside them holds has emerged in training.

    `layout["place"]` is a slice, and `"place" in layout` says whether there is one. The names in use are:

    - "rgba": the visible cell. Every layout has it.
    - "identity": the number that the seed was planted with.
    - "switches": taught to be on or off, by that number.
    - "brake": taught to hold by how much a walker that meets another should fall short of its command.
    - "place": taught to hold the cell's (x, y) in the body, from -1 to 1 across the target.
    - "heading": the cosine and sine of the way that the body faces. The place is then ahead and to the right.
    - "offset": in a body that turns, the place along the grid's own axes.
    - "waves": taught to hold sines and cosines of the place.
    - "quiet": never written by the rule, so they carry the goal and nothing else.

    The goal is not a run: it is added to what cells perceive of the last channels, whatever those hold.
    """

    channels: int
    runs: tuple[tuple[str, int, int], ...] = (("rgba", RGBA.start, RGBA.stop),)
    """(name, first channel, one past the last)"""

    def __post_init__(self) -> None:
        for name, start, stop in self.runs:
            if not 0 <= start < stop <= self.channels:
                raise InputError(f"{_described(name, start, stop)} would not fit into {self.channels} channels")
        for first, second in combinations(self.runs, 2):
            if first[0] == second[0]:
                raise InputError(f"two runs of channels are called {first[0]!r}")
            if max(first[1], second[1]) < min(first[2], second[2]):
                raise InputError(f"{_described(*first)} and {_described(*second)} would overlap")

    def __contains__(self, name: str) -> bool:
        return any(name == other for other, _, _ in self.runs)

    def __getitem__(self, name: str) -> slice:
        return {other: slice(start, stop) for other, start, stop in self.runs}[name]

    def with_run(self, name: str, start: int, length: int) -> "Layout":
        """This layout and one more run. A run of no channels adds nothing."""
        return Layout(self.channels, (*self.runs, (name, start, start + length))) if length else self

    def name_of(self, channel: int) -> str | None:
        """The run that a channel belongs to, or None if its use has emerged."""
        return next((name for name, start, stop in self.runs if start <= channel < stop), None)


def planned_layout(
    channels: int, *, identity: int | None = None, guided: bool = False, waves: int = 0, quiet: int = 0
) -> Layout:
    """The layout that a recipe asks for.

    Args:
        channels: how many a cell has.
        identity: the channel that holds it, if any.
        guided: whether cells are taught their place, in the two channels after RGBA.
        waves: how many frequencies of the place are taught too. Each takes the next four channels.
        quiet: how many last channels the rule never writes to.
    """
    layout = Layout(channels)
    if guided:
        layout = layout.with_run("place", RGBA.stop, 2)
        layout = layout.with_run("waves", layout["place"].stop, 4 * waves)
    if identity is not None:
        layout = layout.with_run("identity", identity, 1)
    return layout.with_run("quiet", channels - quiet, quiet)


def _described(name: str, start: int, stop: int) -> str:
    return f"{name} (channel {start})" if stop - start == 1 else f"{name} (channels {start} to {stop - 1})"
