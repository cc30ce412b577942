"""An environment's frames, for people."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from PIL import Image, ImageDraw

from nca_gym.channels import ALPHA, RGBA
from nca_gym.engine import World
from nca_gym.measure.shape import Picture
from nca_gym.viz.frames import blocks_of, enlarge, to_rgb

FRAME_SIDE = 576  # frames are enlarged to about this many pixels
WALL_LEVEL = 77
INSET_CORNER = 3  # pixels from the frame's edges

Colour = tuple[int, int, int]
GREY = (205, 210, 220)
ORANGE = (245, 150, 40)
BLUE = (60, 110, 220)

_BAND = 256  # rows of a stencil that are copied at a time


class Canvas:
    """One frame, drawn in grid coordinates. A task draws on it, and `frame` adds the walls and the cells."""

    def __init__(self, world: World) -> None:
        self.world = world
        self.scale = max(FRAME_SIDE // world.width, 1)  # pixels to a cell
        self.pixels = np.full((world.height * self.scale, world.width * self.scale, 3), 255, np.uint8)
        self._rings: list[tuple[np.ndarray, float, Colour]] = []

    def line(self, points: np.ndarray, colour: Colour, width: float = 1) -> None:
        """Through (n, 2) points, `width` cells wide."""
        corners = (np.asarray(points) + 0.5) * self.scale
        thickness = max(round(width * self.scale), 1)
        with self._stencil(corners, thickness, colour) as (pen, origin):
            pen.line((corners - origin).ravel().tolist(), 1, thickness)

    def ring(self, centre: np.ndarray, radius: float, colour: Colour) -> None:
        """Unlike the rest, it lies on top of the cells, so that a body does not hide its destination."""
        self._rings.append(((np.asarray(centre) + 0.5) * self.scale, radius * self.scale, colour))

    def picture(self, picture: Picture, opacity: float) -> None:
        """RGBA, at its place on the grid."""
        rows, columns = np.nonzero(picture.image[..., ALPHA] > 0)
        x = columns + picture.left
        y = rows + picture.top
        is_inside = (x >= 0) & (x < self.world.width) & (y >= 0) & (y < self.world.height)
        self._paint(x[is_inside], y[is_inside], opacity * picture.image[rows, columns][is_inside])

    def inset(self, rgba: np.ndarray) -> None:
        """A small framed picture in the top left corner."""
        picture = enlarge(to_rgb(rgba), max(self.scale // 4, 1))
        height, width, _ = picture.shape
        framed = self.pixels[INSET_CORNER:, INSET_CORNER:][: height + 2, : width + 2]
        framed[:] = GREY
        framed[1:-1, 1:-1] = picture

    def frame(self) -> np.ndarray:
        """Finish the picture in place, and return it as (height, width, 3) uint8."""
        walls = self.world.walls
        if walls is not None:
            blocks_of(self.pixels, self.scale)[_marked(walls)] = WALL_LEVEL
        cells = self.world.cells
        self._paint(cells.x, cells.y, cells.values[:, RGBA])
        for middle, radius, colour in self._rings:
            with self._stencil(middle[None], radius, colour) as (pen, origin):
                pen.circle((middle - origin).tolist(), radius, outline=1, width=self.scale)
        return self.pixels

    def _paint(self, x: np.ndarray, y: np.ndarray, rgba: np.ndarray) -> None:
        """Lay (n, 4) premultiplied colours over these cells."""
        blocks = blocks_of(self.pixels, self.scale)
        blocks[y, x] = to_rgb(rgba[:, None, None], blocks[y, x] / 255)

    @contextmanager
    def _stencil(
        self, corners: np.ndarray, reach: float, colour: Colour
    ) -> Iterator[tuple[ImageDraw.ImageDraw, np.ndarray]]:
        """A pen for the pixels within `reach` of (n, 2) corners, and their (left, top). What it marks gets `colour`.

        Pillow cannot draw on the frame itself, and a copy of it in Pillow's format would be larger than the frame.
        """
        frame_size = self.pixels.shape[1::-1]
        origin = (corners.min(axis=0) - reach - 2).clip(0, frame_size).astype(int)
        end = (corners.max(axis=0) + reach + 2).clip(0, frame_size).astype(int)
        left, top = origin.tolist()
        width, height = (end - origin).tolist()
        stencil = Image.new("L", (width, height))
        yield ImageDraw.Draw(stencil), origin
        for row in range(0, height, _BAND):
            band = np.asarray(stencil.crop((0, row, width, row + _BAND))).view(bool)
            y, x = _marked(band)
            self.pixels[top + row + y, left + x] = colour


def _marked(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`mask.nonzero()` for two axes, but many times quicker when few are marked."""
    return np.divmod(np.flatnonzero(mask), max(mask.shape[1], 1))
