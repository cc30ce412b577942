"""Walking. With the encoder "fixed" every embedding in the box is a velocity; otherwise five goals are learned."""

from dataclasses import dataclass, field, replace

import numpy as np

from nca_gym.engine import Cells
from nca_gym.errors import InputError
from nca_gym.formats.settings import Amount, PositiveAmount, PositiveCount, Share
from nca_gym.measure.shape import INTACT, Shape
from nca_gym.model import DIRECTIONS, STEPS_PER_MOVE
from nca_gym.train.bridges import bridged
from nca_gym.train.lessons import Check, Lesson, Outcome
from nca_gym.train.recipe import Recipe
from nca_gym.train.tasks.base import PlannedTask, Sample, anywhere_in, between, is_alive, wounded
from nca_gym.train.terms import Guide, Pull

VELOCITIES = np.array(list(DIRECTIONS.values()), float)
FASTEST_DRAWN = 1.15  # velocities are clipped to ±1, so full speed is drawn often
SWITCH_RATES = (0.0, 0.0, 0.3, 0.3, 1.0)  # chance of a new goal each move
NOISES = (0.0, 0.0, 0.0, 0.3, 0.6, 1.0, 30.0)  # spread of an embedding round the plainest; the last gives corners


@dataclass(frozen=True)
class LocomotionSettings:
    moves: tuple[PositiveCount, PositiveCount]
    """The least and most moves, of 8 steps each, in a lesson."""
    first_moves: tuple[PositiveCount, PositiveCount]
    """The same for a lesson that starts from a seed."""
    growth: PositiveAmount
    """Steps that a seed gets to grow, per pixel of the target's size."""
    fresh: Share
    """The share of lessons that start from a seed."""
    steered: Share
    """The share of seeds that grow under a random goal. The rest grow under "stay"."""
    vigour: Amount
    """Weight of a seed's first step, which should leave it and its neighbours opaque."""
    named: Share
    """The share of goals that are one of the five directions."""
    new_habit: Share
    """The share of lessons that draw anew how often the goal changes. Keep it low, or long holds are never seen."""
    damage: Share
    """The share of lessons on an intact body that start with a hole."""
    damage_radius: tuple[Amount, Amount]
    """The least and largest radius of that hole, in cells."""
    hopeless: Amount
    """The shape error at which a grown sample leaves the pool."""
    slow: Share
    """The share of goals, named ones aside, that are slow. At those a body tends to stick to the grid."""
    slow_speed: Share
    """The top speed of those."""
    debt: Share
    """The share of a lesson's position error that the next one under the same goal is asked to make up."""
    pull: Amount
    """Loss per squared cell that the centroid is off."""


@dataclass
class Walker:
    """The notes on one body. Its arrays are replaced and never changed, so copies can share them."""

    position: np.ndarray
    """Where it should be."""
    code: np.ndarray
    """Its goal; see `Task.code`."""
    velocity: np.ndarray
    """What that goal stands for, in cells a move."""
    debt: np.ndarray = field(default_factory=lambda: np.zeros(2))
    """The way that it has to make up, in cells."""
    switch: float = 0.0
    """The chance of a new goal at each move."""
    age: int = 0
    """In steps."""
    intact: bool = False
    identity: float = 1.0


class Locomotion(PlannedTask[LocomotionSettings]):
    kind = "locomotion"
    controls = ("velocity",)
    Settings: type[LocomotionSettings] = LocomotionSettings
    Notes = Walker

    def __init__(self, recipe: Recipe, targets: dict[str, np.ndarray]) -> None:
        super().__init__(recipe, targets)
        self.goal_names = list(DIRECTIONS)
        self.shape = Shape(bridged(self.only_shape().target))
        if recipe.goals.encoder == "fixed":
            length = self.architecture.goal_channels
            if length == 0 or length % 2:
                raise InputError(f"a steerable model needs an even number of goal_channels, not {length}")
            # vx is the mean of the even numbers and vy of the odd: linear over the whole box, with nothing to clip.
            self.velocity_axes = np.tile(np.eye(2), length // 2) * 2 / length

    def fixed_goals(self) -> np.ndarray:
        return self.embedding_of(VELOCITIES)

    def plan(self, sample: Sample[Walker] | None, rng: np.random.Generator) -> tuple[Lesson, Walker]:
        if sample is None or rng.random() < self.settings.fresh:
            walker = self.newborn(rng)
            moves = between(self.settings.first_moves, rng)
            cells = self.seed(walker.identity)
            early_checks = [self.first_step(self.settings.vigour)]
        else:
            walker = replace(sample.memory)
            moves = between(self.settings.moves, rng)
            cells = self._unsettled(walker, sample.cells, rng)
            early_checks = []
        codes, checks = self.walk(walker, moves, rng)
        return self.lesson(cells, codes, early_checks + checks, rng), walker

    def keep(self, outcome: Outcome, walker: Walker) -> Sample[Walker] | None:
        if not is_alive(outcome.cells):
            return None
        limit = self.settings.hopeless if self._is_grown(walker) else 1
        if self.locate(walker, outcome.cells) > limit:
            return None
        shift = self.shift_to_centre(walker.position)
        return Sample(self.moved(outcome.cells, shift), replace(walker, position=walker.position + shift))

    def embedding_of(self, velocity: np.ndarray) -> np.ndarray:
        """The plainest embedding that asks for a velocity."""
        return np.tile(velocity.clip(-1, 1), self.architecture.goal_channels // 2)

    def draw_goal(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """A code, and the velocity that it stands for."""
        direction = int(rng.integers(len(VELOCITIES)))
        if self.velocity_axes is None:
            return self.code(direction), VELOCITIES[direction]
        velocity = rng.uniform(-FASTEST_DRAWN, FASTEST_DRAWN, 2)
        if rng.random() < self.settings.slow:
            velocity *= self.settings.slow_speed
        if rng.random() < self.settings.named:
            velocity = VELOCITIES[direction]
        noise = rng.choice(NOISES) * rng.standard_normal(self.architecture.goal_channels)
        embedding = (self.embedding_of(velocity) + noise).clip(-1, 1)
        return self.code(embedding=embedding), self.velocity_axes @ embedding

    def newborn(self, rng: np.random.Generator) -> Walker:
        """The notes on a seed."""
        position = np.full(2, self.centre, float)
        if rng.random() < self.settings.steered:
            return Walker(position, *self.draw_goal(rng))
        return Walker(position, self.code(self.goal_names.index("stay")), np.zeros(2))

    def guide_for(self, walker: Walker) -> Guide:
        """What the guided channels should hold, with the walker where it is now."""
        return self.guide(*walker.position)

    def walk(
        self, walker: Walker, moves: int, rng: np.random.Generator, owner: int | None = None
    ) -> tuple[np.ndarray, list[Check]]:
        """Advance the walker's notes in place. Returns its code for each step, and a check after each move."""
        codes = []
        checks = []
        for move in range(1, moves + 1):
            if rng.random() < walker.switch:
                walker.code, walker.velocity = self.draw_goal(rng)
                walker.debt = np.zeros(2)
            walker.position = walker.position + walker.velocity
            pull = Pull(self.shape.offset + walker.position + walker.debt, self.settings.pull / moves)
            codes.append(walker.code)
            checks.append(
                Check(
                    move * STEPS_PER_MOVE,
                    self.shape.picture(*walker.position),
                    1 / (moves * self.shape.energy),
                    owner=owner,
                    guide=self.guide_for(walker),
                    terms=[pull] if walker.intact else [],  # a hole would move the centroid
                )
            )
        walker.age += moves * STEPS_PER_MOVE
        return np.array(codes, np.float32).repeat(STEPS_PER_MOVE, axis=0), checks

    def locate(self, walker: Walker, cells: Cells) -> float:
        """Note where the body really is, so that old position error is not learned as blur. Returns its shape error."""
        body = self.shape.measure(cells)
        found = np.array([body.x, body.y])
        behind = (walker.position + walker.debt - found).clip(-1, 1) if walker.intact else np.zeros(2)
        walker.debt = self.settings.debt * behind
        walker.intact = body.shape_error < 3 * INTACT and abs(body.mass - 1) < 2 * INTACT
        if walker.intact:
            walker.position = found
        elif is_alive(cells) and self._is_grown(walker):
            walker.position = self.believed_position(cells)
        return body.shape_error

    def _is_grown(self, walker: Walker) -> bool:
        return walker.age > self.settings.growth * self.shape.size

    def _unsettled(self, walker: Walker, cells: Cells, rng: np.random.Generator) -> Cells:
        """The cells, now and then with a hole. The notes change in place, now and then to another habit of turning."""
        if rng.random() < self.settings.new_habit:
            walker.switch = float(rng.choice(SWITCH_RATES))
        if walker.intact and rng.random() < self.settings.damage:
            walker.intact = False
            return wounded(cells, anywhere_in(self.settings.damage_radius, rng), rng)
        return cells
