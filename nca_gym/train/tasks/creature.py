"""One rule that walks, turns, changes form and regrows, among walls and neighbours."""

from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from nca_gym.channels import ALPHA, Layout
from nca_gym.engine import Cells
from nca_gym.errors import InputError
from nca_gym.formats.settings import Amount, PositiveAmount, PositiveCount, Share
from nca_gym.measure.gaps import Wall
from nca_gym.measure.pose import Form, Pose, direction, turn_between
from nca_gym.model import STEERING, STEPS_PER_MOVE
from nca_gym.train.bearings import IDENTITY, BodyAt, Weights, believed_pose, creature_layout
from nca_gym.train.bridges import bridged
from nca_gym.train.lessons import Check, Lesson, Outcome
from nca_gym.train.recipe import Recipe
from nca_gym.train.switch import Switch
from nca_gym.train.tasks import steering
from nca_gym.train.tasks.base import PlannedTask, Sample, anywhere_in, between, is_alive, spell_ends
from nca_gym.train.tasks.hazards import cut, wall_ahead
from nca_gym.train.tasks.scene import IDENTITIES
from nca_gym.train.tasks.steering import Driven

SWITCH_RATES = (0.0, 0.0, 0.0, 0.1, 0.3, 1.0)  # chance of a new command each move
JITTERY = 0.08  # the share of habits with a new command each step
AIMED = 0.8  # the share of walls that a body is sent straight through
ELDERLY = 2000  # steps, from which on a body is a quarter as likely to make way for a seed
LONG_CALM = 500  # steps, after which a body is half as likely to be disturbed
PATIENCE = 16  # steps that a wall or a neighbour may stay, per pixel of the targets' size
SLOW_HEALING = 4  # times `growth`, after which a body must be better than `hopeless`
OVERGROWN = 4.0  # the shape error at which a body leaves the pool however lately it was disturbed
LOST = 1.0  # and once it has had time to grow
SOUND = 0.25  # the shape error below which a body may be disturbed
FUSED = 0.1  # target sizes between two bodies at which a meeting has failed
NUDGED = 0.02  # the share of lessons that start with a nudged switch
MOST_DEBT = np.array([1.0, 1.0, 3.0])  # cells and degrees


@dataclass(frozen=True)
class CreatureSettings:
    moves: tuple[PositiveCount, PositiveCount]
    """The least and most moves, of 8 steps each, in a lesson."""
    first_moves: tuple[PositiveCount, PositiveCount]
    """The same for a lesson that starts from a seed."""
    growth: PositiveAmount
    """Steps that a body gets to grow, heal or change form, per pixel of the targets' size."""
    fresh: Share
    """The chance, for each move, that a body makes way for a seed."""
    vigour: Amount
    """Weight of a seed's first step, which should leave it and its neighbours opaque."""
    switches: Amount
    """Weight of a channel whose sign holds the identity. Cells pass on a sign far more exactly than a value."""
    new_habit: Share
    """The chance, for each move, of drawing anew how often the command changes. It falls as a habit lasts."""
    corners: Share
    """The share of commands in which forward, sideways and turn are all at ±1."""
    practice: tuple[PositiveAmount, ...]
    """For each form, how often it is asked for, relative to the others. If this is empty, all are equally often."""
    muddled: Share
    """The share of habits in which the embedding's values for the forms are random."""
    swap: Share
    """The chance, for each move of a settled body, that it is asked for a random form."""
    cut: Share
    """The same, that it is cut."""
    wall: Share
    """The same, that it comes to a wall with a gap."""
    meet: Share
    """The same, that a neighbour is planted beside it, and the two are sent towards each other."""
    cut_radius: tuple[Amount, Amount]
    """The least and largest radius of a hole, or of the piece that is left, in cells."""
    gap: tuple[Amount, Amount]
    """The least and largest width of a gap, in cells."""
    closest: tuple[Amount, Amount]
    """The least and largest distance at which two neighbours turn back, as a share of their joint reach."""
    hopeless: Amount
    """The shape error at which a body that has long been left in peace leaves the pool."""
    debt: Share
    """The share of a lesson's error in the pose that the next one under the same command is asked to make up."""
    pull: Amount
    """Loss per squared cell that the body's position is off."""
    turn_pull: Amount
    """Loss per squared degree that its heading is off."""


@dataclass
class Situation:
    """The notes on one sample."""

    bodies: list[Driven]
    """Owner 1, and during a meeting owner 2."""
    wall: Wall | None = None
    closest: float = 0.0
    """The distance in cells at which two bodies turn back, or 0 once they have."""
    until: int = 0
    """The first body's age at which the wall or the neighbour goes anyway."""

    @property
    def hindered(self) -> bool:
        return self.wall is not None or len(self.bodies) > 1

    @property
    def apart(self) -> complex:
        """From the first body to the last."""
        return self.bodies[-1].pose.position - self.bodies[0].pose.position


class Creature(PlannedTask[CreatureSettings, Situation]):
    kind = "creature"
    controls = ("velocity", "turn", "look")
    Settings = CreatureSettings
    Notes = Situation

    def __init__(self, recipe: Recipe, targets: dict[str, np.ndarray]) -> None:
        super().__init__(recipe, targets)
        _check(recipe, self.settings, len(targets))
        self.goal_names = list(targets)
        self.forms = [Form(bridged(target)) for target in targets.values()]
        self.switch = Switch(self.layout, IDENTITIES)
        self.size = recipe.size
        self.growth_steps = self.settings.growth * recipe.size
        largest = max(np.count_nonzero(target[..., ALPHA]) for target in targets.values())
        self.most_cells = 2 * largest + 4 * recipe.size  # a faint flood has little shape error, and is slow to step
        self.named = np.eye(self.architecture.goal_channels - STEERING)  # the form values of each named form
        self.periods = np.array(self.waves, float)
        loss = recipe.loss
        settings = self.settings
        self.weights = Weights(
            loss.guide, loss.rest, loss.overflow, settings.switches, settings.pull, settings.turn_pull
        )

    def plan_layout(self, recipe: Recipe) -> Layout:
        return creature_layout(recipe.architecture.channels, len(recipe.loss.waves), recipe.quiet_count)

    def fixed_goals(self) -> np.ndarray:
        return np.pad(self.named[: len(self.forms)], [(0, 0), (STEERING, 0)])

    def plan(self, sample: Sample[Situation] | None, rng: np.random.Generator) -> tuple[Lesson, Situation]:
        moves = between(self.settings.moves, rng)
        if sample is None or self._makes_way(sample.memory, moves, rng):
            body, cells = self._planted(self.centre, self.centre, 1, rng)
            notes = Situation([body])
            moves = between(self.settings.first_moves, rng)
            checks = self._infancy(body.identity)
        else:
            notes = replace(sample.memory, bodies=[copy(body) for body in sample.memory.bodies])
            cells = self._unsettled(notes, sample.cells, moves, rng)
            checks = []
        walls = None if notes.wall is None else notes.wall.mask(self.height, self.width)
        if walls is not None:
            cells = cells.where(~walls[cells.y, cells.x])
        codes, later_checks = self._drive(notes, moves, rng)
        return self.lesson(cells, codes, checks + later_checks, rng, walls), notes

    def keep(self, outcome: Outcome, notes: Situation) -> Sample[Situation] | None:
        cells = outcome.cells
        for owner, body in enumerate(notes.bodies, 1):
            own = cells if len(notes.bodies) == 1 else cells.where(cells.owners == owner)
            if not is_alive(own) or not self._locate(body, own, notes.hindered):
                return None
        if len(notes.bodies) > 1 and abs(notes.apart) < FUSED * self.size:
            return None
        if notes.hindered and self._is_over(notes):
            notes = Situation(notes.bodies[:1])
            cells = cells.where(cells.owners == 1)
        if len(notes.bodies) == 1:
            cells = self.switch.reminded(cells, notes.bodies[0].identity)
        return self._centred(cells, notes)

    def _makes_way(self, notes: Situation, moves: int, rng: np.random.Generator) -> bool:
        chance = moves * self.settings.fresh / (4 if notes.bodies[0].age > ELDERLY else 1)
        return not notes.hindered and rng.random() < chance

    def _random_form(self, rng: np.random.Generator) -> int:
        practice = np.array(self.settings.practice)
        return int(rng.choice(len(self.forms), p=practice / practice.sum() if practice.size else None))

    def _planted(self, x: int, y: int, owner: int, rng: np.random.Generator) -> tuple[Driven, Cells]:
        """A seed of any form, heading and identity, and the notes on it."""
        form = self._random_form(rng)
        identity = IDENTITIES[rng.integers(len(IDENTITIES))]
        pose = Pose(float(x), float(y), 360 * rng.random())
        embedding = np.concatenate([steering.random_steering(self.settings.corners, rng), self.named[form]])
        body = Driven(pose, embedding, form, identity)
        return body, Cells.facing_seed(self.layout, x, y, owner, identity, pose.heading)

    def _infancy(self, identity: float) -> list[Check]:
        """Checks on a seed's first steps."""
        return [self.first_step(self.settings.vigour), *self.switch.infancy(identity, self.settings.switches)]

    def _unsettled(self, notes: Situation, cells: Cells, moves: int, rng: np.random.Generator) -> Cells:
        """The cells, now and then nudged, cut or with a neighbour. The notes change in place."""
        body = notes.bodies[0]
        if notes.closest and abs(notes.apart) < notes.closest:
            notes.closest = 0.0
            self._send(notes, -notes.apart, rng)
        if notes.hindered:
            return cells
        if rng.random() < NUDGED:
            cells = self.switch.nudged(cells, rng)
        settings = self.settings
        if spell_ends(moves * settings.new_habit, body.habit_age, rng):
            self._new_habit(body, rng)
        if body.calm < self.growth_steps or body.muddled or not body.sound:
            return cells

        draw = rng.random() * (1 + body.calm / LONG_CALM) / moves
        if draw < settings.swap:
            steering.ask_for(body, self.named[self._random_form(rng)], len(self.forms))
        elif draw < settings.swap + settings.cut:
            body.calm = 0
            return cut(cells, settings.cut_radius, rng)
        elif draw < settings.swap + settings.cut + settings.wall:
            self._build_wall(notes, rng)
        elif draw < settings.swap + settings.cut + settings.wall + settings.meet:
            return self._with_neighbour(notes, cells, rng)
        return cells

    def _new_habit(self, body: Driven, rng: np.random.Generator) -> None:
        was_muddled = body.muddled
        body.habit_age = 0
        body.switch = SWITCH_RATES[rng.integers(len(SWITCH_RATES))]
        body.jittery = rng.random() < JITTERY
        body.muddled = rng.random() < self.settings.muddled
        steering.steer(body, steering.random_steering(self.settings.corners, rng))
        if body.muddled:
            steering.muddle(body, len(self.forms), rng)
        elif was_muddled:
            steering.ask_for(body, self.named[self._random_form(rng)], len(self.forms))
            body.calm = 0

    def _build_wall(self, notes: Situation, rng: np.random.Generator) -> None:
        body = notes.bodies[0]
        notes.wall = wall_ahead(body.pose, self.forms[body.form].reach, self.settings.gap, rng)
        notes.until = body.age + PATIENCE * self.size
        if rng.random() < AIMED:
            steering.hold(body, np.array([min(rng.uniform(0.6, 1.6), 1), 0, 0]))
        else:
            notes.until = body.age + PATIENCE * self.size // 4

    def _with_neighbour(self, notes: Situation, cells: Cells, rng: np.random.Generator) -> Cells:
        host = notes.bodies[0]
        way = direction(360 * rng.random()) * min(self.forms[host.form].reach + self.size / 4, self.centre - 1)
        guest, seed = self._planted(self.centre + round(way.real), self.centre + round(way.imag), 2, rng)
        notes.bodies.append(guest)
        notes.closest = self._touching(notes) * anywhere_in(self.settings.closest, rng)
        notes.until = host.age + PATIENCE * self.size
        self._send(notes, way, rng)
        return cells.overlaid(seed)

    def _send(self, notes: Situation, way: complex, rng: np.random.Generator) -> None:
        """Send the host this way, and the guest against it. Most go at full speed."""
        for body, sign in zip(notes.bodies, (1, -1), strict=True):
            speed = min(rng.uniform(0, 3), 1)
            steering.hold(body, speed * steering.steering_towards(body, sign * way))

    def _touching(self, notes: Situation) -> float:
        """The furthest apart that two bodies could touch."""
        return sum(self.forms[body.form].reach for body in notes.bodies)

    def _drive(self, notes: Situation, moves: int, rng: np.random.Generator) -> tuple[np.ndarray, list[Check]]:
        """Advance the notes in place. Returns the codes, [step, owner - 1, code], and a check after each move."""
        names = len(self.goal_names)
        codes = np.zeros((moves, STEPS_PER_MOVE, len(notes.bodies), names + len(self.named) + STEERING), np.float32)
        checks = []
        for move in range(moves):
            for index, body in enumerate(notes.bodies):
                codes[move, :, index, names:] = steering.next_move(body, len(self.forms), self.settings.corners, rng)
                term = self._term(body, 1 / moves, notes.hindered)
                owner = index + 1 if len(notes.bodies) > 1 else None
                checks.append(Check((move + 1) * STEPS_PER_MOVE, owner=owner, terms=[term]))
        return codes.reshape(moves * STEPS_PER_MOVE, len(notes.bodies), -1), checks

    def _term(self, body: Driven, weight: float, hindered: bool) -> BodyAt:
        aim = Pose(*(body.debt + body.pose).tolist())
        form = self.forms[body.form]
        switch = self.switch.value_for(body.identity)
        whole = not hindered
        return BodyAt(form, body.pose, body.identity, switch, self.periods, weight, self.weights, aim, whole)

    def _locate(self, body: Driven, cells: Cells, hindered: bool) -> bool:
        """Note where the body really is, so that old error is not learned as blur. Returns whether to keep it."""
        if hindered:
            body.calm = 0
        if body.age > self.growth_steps:
            found = believed_pose(cells, self.size / 2)
            if max(abs(found.x - self.centre), abs(found.y - self.centre)) > self.centre:
                return False
            behind = [body.pose.x - found.x, body.pose.y - found.y, turn_between(found.heading, body.pose.heading)]
            settled = body.calm > self.growth_steps
            body.debt = settled * self.settings.debt * (body.debt + behind).clip(-MOST_DEBT, MOST_DEBT)
            body.pose = found
        wrong, missing = self.forms[body.form].errors_at(cells, body.pose)
        body.sound = wrong + missing < SOUND
        if len(cells.owners) > self.most_cells:
            return False
        if hindered:
            return wrong < LOST
        if body.calm < self.growth_steps:
            return wrong + missing < OVERGROWN
        return wrong + missing < (LOST if body.calm < SLOW_HEALING * self.growth_steps else self.settings.hopeless)

    def _is_over(self, notes: Situation) -> bool:
        """Whether the first body has left its wall or its neighbour behind, or has had long enough."""
        body = notes.bodies[0]
        if body.age > notes.until:
            return True
        if notes.wall is not None:
            return abs(notes.wall.beyond(body.pose)) > self.forms[body.form].reach + notes.wall.thickness / 2 + 2
        return not notes.closest and abs(notes.apart) > self._touching(notes)

    def _centred(self, cells: Cells, notes: Situation) -> Sample[Situation]:
        middle = notes.bodies[0].pose.position + notes.apart / 2
        dx = self.centre - round(middle.real)
        dy = self.centre - round(middle.imag)
        for body in notes.bodies:
            body.pose = body.pose.shifted(dx, dy)
        if notes.wall is not None:
            notes.wall = replace(notes.wall, gap=notes.wall.gap.shifted(dx, dy))
        return Sample(cells.shifted(dx, dy).inside(self.height, self.width), notes)


def _check(recipe: Recipe, settings: CreatureSettings, forms: int) -> None:
    architecture = recipe.architecture
    if len(settings.practice) not in (0, forms):
        raise InputError(f"lessons.practice needs one value for each of the {forms} targets, or none")
    if architecture.goal_channels < STEERING + forms:
        raise InputError(
            f"a creature needs {STEERING} goal channels to steer and one for each form, "
            f"so give goal_channels of {STEERING + forms} or more, not {architecture.goal_channels}"
        )
    if architecture.identity_channel != IDENTITY:
        raise InputError(f"a creature's identity_channel must be {IDENTITY}")
    if recipe.goals.encoder != "fixed":
        raise InputError('the creature task needs the encoder "fixed"')
    if not recipe.loss.guide:
        raise InputError("a creature learns its pose through the guided channels, so loss.guide must be above 0")
    creature_layout(architecture.channels, len(recipe.loss.waves), recipe.quiet_count)  # the kernels check no bounds
