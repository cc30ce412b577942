"""The README's first film, and the picture of the forms in docs/creature.md.

python training/creature_film.py [MODEL]
"""

import cmath
import math
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

import nca_gym
from nca_gym import Field, Model, World
from nca_gym.engine.goals import Goal
from nca_gym.measure.pose import Pose, direction, forms_of
from nca_gym.train.bearings import believed_pose
from nca_gym.viz.frames import enlarge, to_rgb

IMAGES = Path(__file__).parents[1] / "docs" / "images"
HEIGHT = 84
WIDTH = 180
SCALE = 4  # pixels per cell
CAPTION_HEIGHT = 36  # pixels
FPS = 25
INK = (35, 42, 49)
WALL_COLOUR = (85, 96, 107)
BLADE_COLOUR = (214, 58, 47)
TRAIL_SHADE = 0.86

START = Pose(22, 22, 75)
WALL_X = 100
GAP_Y = 42
BLADE_X = 141
BLADE = slice(BLADE_X - 1, BLADE_X + 1)  # columns
FULL_TURN_FROM = 12  # degrees off course

Frames = Iterator[np.ndarray]


class Shoot:
    """One world, of which each method plays a part and gives the frames."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.world = World(model, HEIGHT, WIDTH)
        self.walls = np.zeros((HEIGHT, WIDTH), bool)
        self.walls[:, WALL_X - 2 : WALL_X + 2] = True
        self.walls[GAP_Y - 4 : GAP_Y + 4] = False
        self.world.walls = self.walls
        self.world.plant(int(START.x), int(START.y), heading=START.heading)
        self.pose = START
        self.ground = np.ones((HEIGHT, WIDTH, 1))  # white, with the trail
        self.caption = ""

    def hold(self, goal: Goal, frames: int, steps_per_frame: int) -> Frames:
        for _ in range(frames):
            self.world.step(goal, steps_per_frame)
            yield self.frame()

    def walk_to(self, x: float, y: float, form: str, steps_per_frame: int = 8, within: float = 3) -> Frames:
        """Full speed ahead, and turning towards the point."""
        while abs(way := complex(x, y) - self.pose.position) > within:
            off_course = math.degrees(cmath.phase(way / direction(self.pose.heading)))
            if abs(off_course) > 120:
                return  # it has passed the point
            command = self.model.command(forward=1, turn=off_course / FULL_TURN_FROM, form=form)
            yield from self.hold(command, 1, steps_per_frame)
            self.pose = self._believed_pose()
            self.ground[round(self.pose.y), round(self.pose.x)] = TRAIL_SHADE

    def set_blade(self, present: bool, length: int = HEIGHT) -> None:
        self.walls[:length, BLADE] = present
        self.world.walls = self.walls

    def frame(self) -> np.ndarray:
        cells = to_rgb(self.world.cells.window(0, 0, HEIGHT, WIDTH, 4), self.ground)
        cells[self.walls] = WALL_COLOUR
        cells[:, BLADE][self.walls[:, BLADE]] = BLADE_COLOUR
        picture = Image.new("RGB", (WIDTH * SCALE, HEIGHT * SCALE + CAPTION_HEIGHT), "white")
        picture.paste(Image.fromarray(enlarge(cells, SCALE)))
        draw = ImageDraw.Draw(picture)
        draw.rectangle((0, HEIGHT * SCALE, *picture.size), fill=INK)
        middle = (picture.width / 2, picture.height - CAPTION_HEIGHT / 2)
        draw.text(middle, self.caption, "white", ImageFont.load_default(19), anchor="mm")
        return np.asarray(picture)

    def _believed_pose(self) -> Pose:
        """By the cells' own account, which holds while the body is between two forms or half in a gap."""
        return believed_pose(self.world.cells, self.model.size / 2)


def film(model: Model) -> Frames:
    shoot = Shoot(model)
    shoot.caption = "One cell grows into a body"
    yield from shoot.hold("lizard", 12, 0)
    yield from shoot.hold("lizard", 36, 1)
    yield from shoot.hold("lizard", 10, 4)

    shoot.caption = "It is steered along a curve, head first"
    yield from shoot.walk_to(25, 50, "lizard")
    yield from shoot.walk_to(40, 63, "lizard")
    yield from shoot.walk_to(55, 52, "lizard")

    shoot.caption = "It changes form on command"
    yield from shoot.walk_to(58, 38, "ladybug", steps_per_frame=4)
    yield from shoot.walk_to(70, 28, "fish", steps_per_frame=4)
    yield from shoot.walk_to(84, 38, "butterfly", steps_per_frame=4)

    shoot.caption = "It squeezes through a gap"
    yield from shoot.walk_to(WALL_X - 4, GAP_Y - 0.5, "butterfly", steps_per_frame=6)
    yield from shoot.walk_to(WALL_X + 24, GAP_Y - 0.5, "butterfly", steps_per_frame=6)
    yield from shoot.walk_to(BLADE_X + 3, GAP_Y - 0.5, "lizard")

    shoot.caption = "Cut in two, it becomes two"
    shoot.ground[:, WALL_X:] = 1
    for length in range(0, HEIGHT + 1, 6):
        shoot.set_blade(True, length)
        yield from shoot.hold("lizard", 1, 0)
    apart = Field(np.array([[model.command(forward=-1), model.command(forward=1)]]), left=BLADE_X - 1)
    yield from shoot.hold(apart, 40, 4)
    shoot.set_blade(False)
    yield from shoot.hold("lizard", 8, 4)
    dance = Field(np.array([[model.command(turn=-1), model.command(turn=1)]]), left=BLADE_X - 1)
    yield from shoot.hold(dance, 24, 6)
    yield from shoot.hold("lizard", 20, 0)


def forms_picture(model: Model) -> Image.Image:
    """Each form's target, and below it a body that has grown at another heading."""
    side = model.size + 4
    columns = []
    for number, (name, form) in enumerate(forms_of(model).items()):
        world = World(model, side, side)
        world.plant(side // 2, side // 2, heading=-30 - 40 * number)
        world.step(name, 96)
        target = to_rgb(form.picture(Pose(side // 2, side // 2, 0), side, side))
        columns.append(np.vstack([target, world.render()]))
    return Image.fromarray(enlarge(np.hstack(columns), SCALE))


if __name__ == "__main__":
    creature = nca_gym.load_model(sys.argv[1] if sys.argv[1:] else "creature")
    nca_gym.save_gif(film(creature), IMAGES / "demo.gif", FPS)
    forms_picture(creature).save(IMAGES / "creature-forms.png", optimize=True)
