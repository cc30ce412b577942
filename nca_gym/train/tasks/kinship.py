"""Walking among others by identity: like fuses with like, and unlike stays apart.

Two bodies are steered at each other and later away. If their identities differ, each is asked to halt where they
touch. If they are equal, they are asked to slide into one body, which then stays one however it is pulled.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nca_gym.channels import ALPHA, Layout
from nca_gym.engine import Cells
from nca_gym.errors import InputError
from nca_gym.formats.settings import Amount, PositiveAmount, PositiveCount, Share
from nca_gym.train.lessons import Check, Lesson, Outcome
from nca_gym.train.recipe import Recipe
from nca_gym.train.switch import Switch
from nca_gym.train.tasks.base import Sample, between, is_alive, typed_notes
from nca_gym.train.tasks.locomotion import Locomotion, LocomotionSettings, Walker
from nca_gym.train.tasks.scene import OWNERS, side_by_side
from nca_gym.train.terms import Hold

FUSED = 0.2  # target sizes between two like bodies, under which they are one
PARTED = 1.1  # target sizes between two bodies that are walking away, at which their meeting is over
FASTEST_RETREAT = 0.5  # cells a move at which an unlike body that has come too close is asked to back off
LEAST_MASS = 0.2  # of the target's: a pair in which one has less leaves the pool
MOST_CELLS = 2.4  # for each visible cell of the target. A faint flood has little shape error, so it is counted.


@dataclass(frozen=True)
class KinshipSettings(LocomotionSettings):
    identities: tuple[Share, Share]
    """Each seed draws one of the two."""
    identity_weight: Amount
    """Of a cell's squared error from its identity, as a multiple of that of its colour."""
    switches: Amount
    """The same for the channel after the identity's, whose sign holds it."""
    brake: Amount
    """The same for the next, which tells a whole body by how much to fall short of its command."""
    nudged: Share
    """The share of lessons on a lone body that start with the identity's sign weakened or strengthened."""
    meet: Share
    """The share of lessons on an intact body that bring it a neighbour."""
    alike: Share
    """The share of those neighbours that have its identity."""
    contact: PositiveAmount
    """The distance at which unlike bodies halt, in standard deviations of the target's mass along that line."""
    pressing: tuple[PositiveCount, PositiveCount]
    """The least and most steps for which the two are steered at each other."""
    parting: PositiveCount
    """The most steps for which they are then steered away."""
    pair_moves: tuple[PositiveCount, PositiveCount]
    """The least and most moves in a lesson on two bodies."""
    pair_guide: Amount
    """Further weight of the cells' places in such a lesson. Asked only for colours, bodies blur and do not halt."""


@dataclass(frozen=True)
class Encounter:
    """The notes on two bodies."""

    pair: list[Walker]
    turning_age: int
    """The first one's age at which they are steered away from each other."""

    @property
    def apart(self) -> np.ndarray:
        """From the first to the second."""
        return self.pair[1].position - self.pair[0].position

    @property
    def is_parting(self) -> bool:
        return self.pair[0].age >= self.turning_age


class Kinship(Locomotion):
    """Locomotion, in which some samples are two bodies for a while."""

    Settings = KinshipSettings
    settings: KinshipSettings

    def __init__(self, recipe: Recipe, targets: dict[str, np.ndarray]) -> None:
        super().__init__(recipe, targets)
        if self.velocity_axes is None:
            raise InputError('the kinship task needs the encoder "fixed"')
        if len(set(self.settings.identities)) < 2:
            raise InputError("lessons.identities must be two different numbers")
        self.switch = Switch(self.layout, self.settings.identities)
        self._inverse_spread = np.linalg.pinv(np.cov(self.shape.visible.T, bias=True))

    def plan_layout(self, recipe: Recipe) -> Layout:
        layout = super().plan_layout(recipe)
        if "identity" not in layout or "place" not in layout:
            raise InputError("the kinship task needs an identity_channel, and loss.guide above 0")
        layout = layout.with_run("switches", layout["identity"].stop, 1)
        return layout.with_run("brake", layout["switches"].stop, 1)

    def read_notes(self, stored: dict[str, Any]) -> Walker | Encounter:
        return typed_notes(stored, Encounter if "pair" in stored else Walker)

    def newborn(self, rng: np.random.Generator) -> Walker:
        return replace(super().newborn(rng), identity=float(rng.choice(self.settings.identities)))

    def walk(
        self, walker: Walker, moves: int, rng: np.random.Generator, owner: int | None = None
    ) -> tuple[np.ndarray, list[Check]]:
        codes, checks = super().walk(walker, moves, rng, owner)
        weight = checks[0].weight
        identity = Hold(self.layout["identity"], walker.identity, weight * self.settings.identity_weight)
        switch = self.switch.hold(walker.identity, weight * self.settings.switches)
        return codes, [check.with_terms(identity, switch) for check in checks]

    def plan(self, sample: Sample | None, rng: np.random.Generator) -> tuple[Lesson, Any]:
        if sample is None:
            return self._plan_alone(sample, rng)
        if isinstance(sample.memory, Encounter):
            return self._plan_encounter(sample, rng)
        if sample.memory.intact and rng.random() < self.settings.meet:
            return self._plan_encounter(self._introduce(sample, rng), rng)
        if rng.random() < self.settings.nudged:
            sample = sample._replace(cells=self.switch.nudged(sample.cells, rng))
        return self._plan_alone(sample, rng)

    def keep(self, outcome: Outcome, notes: Walker | Encounter) -> Sample | None:
        if isinstance(notes, Encounter):
            return self._keep_encounter(outcome, notes)
        sample = super().keep(outcome, notes)
        if sample is None or self._has_flooded(sample.cells):
            return None
        return sample._replace(cells=self.switch.reminded(sample.cells, notes.identity))

    def _plan_alone(self, sample: Sample[Walker] | None, rng: np.random.Generator) -> tuple[Lesson, Walker]:
        lesson, walker = super().plan(sample, rng)
        infancy = self.switch.infancy(walker.identity, self.settings.switches) if lesson.fresh else []
        checks = [self._with_brake(check, 0.0) if check.guide else check for check in lesson.checks]
        return replace(lesson, checks=infancy + checks), walker

    def _introduce(self, host: Sample[Walker], rng: np.random.Generator) -> Sample[Encounter]:
        """Put a twin beside the host, with the same identity or the other one."""
        walker = replace(host.memory, switch=0.0)
        identity = walker.identity
        twin = host.cells
        if rng.random() >= self.settings.alike:
            first, second = self.settings.identities
            identity = second if identity == first else first
            twin = self.switch.marked(twin, identity)
        cells, shift = side_by_side(host.cells, twin, _unit(rng.standard_normal(2)), self.shape.size)
        pair = [walker, replace(walker, position=walker.position + shift, identity=identity)]
        return self._centred(cells, Encounter(pair, walker.age + between(self.settings.pressing, rng)))

    def _plan_encounter(self, sample: Sample[Encounter], rng: np.random.Generator) -> tuple[Lesson, Encounter]:
        encounter = sample.memory
        moves = between(self.settings.pair_moves, rng)
        first, second = (cells.mature().places.mean(axis=0) for cells in _bodies(sample.cells))
        command = _unit(first - second if encounter.is_parting else second - first)
        velocity = self._wanted_velocity(encounter, command, moves)
        brake = 1 - velocity @ command
        pair = []
        codes = []
        checks = []
        for owner, sign, old in zip(OWNERS, (1, -1), encounter.pair, strict=True):
            code = self.code(embedding=self.embedding_of(sign * command))
            walker = replace(old, code=code, velocity=sign * velocity, intact=False)
            own_codes, own_checks = self.walk(walker, moves, rng, owner)
            pair.append(walker)
            codes.append(own_codes)
            checks += [self._in_company(check, brake) for check in own_checks]
        return self.lesson(sample.cells, np.stack(codes, axis=1), checks, rng), replace(encounter, pair=pair)

    def _in_company(self, check: Check, brake: float) -> Check:
        """A check on one of two bodies, which is asked more firmly for its place."""
        assert check.guide is not None
        guided = slice(self.layout["place"].start, self.layout["waves" if self.waves else "place"].stop)
        places = Hold(guided, check.guide, check.weight * self.settings.pair_guide)
        return self._with_brake(check.with_terms(places), brake)

    def _with_brake(self, check: Check, brake: float) -> Check:
        return check.with_terms(Hold(self.layout["brake"], brake, check.weight * self.settings.brake))

    def _wanted_velocity(self, encounter: Encounter, command: np.ndarray, moves: int) -> np.ndarray:
        """What the first body should do under its command. The second should do the opposite."""
        first, second = encounter.pair
        are_alike = first.identity == second.identity
        are_one = are_alike and np.linalg.norm(encounter.apart) < FUSED * self.shape.size
        if encounter.is_parting and not are_one:
            return command
        if are_alike:
            closing = encounter.apart / (2 * moves)
            return closing / max(np.linalg.norm(closing), 1)
        halting_distance = self.settings.contact / np.sqrt(command @ self._inverse_spread @ command + 1e-9)
        room = encounter.apart @ command - halting_distance
        return command * np.clip(room / (2 * moves), -FASTEST_RETREAT, 1)

    def _keep_encounter(self, outcome: Outcome, encounter: Encounter) -> Sample | None:
        """Both bodies while they are near, the first alone once they have parted, or nothing if it went wrong."""
        bodies = _bodies(outcome.cells)
        for walker, cells in zip(encounter.pair, bodies, strict=True):
            mass = cells.values[:, ALPHA].clip(0, 1).sum() / self.shape.mass
            if not is_alive(cells) or self._has_flooded(cells) or not LEAST_MASS < mass < 1 + self.settings.hopeless:
                return None
            walker.position = self.believed_position(cells)
        first = encounter.pair[0]
        distance = np.linalg.norm(encounter.apart) / self.shape.size
        if encounter.is_parting and distance > PARTED:
            return self._keep_alone(outcome, bodies[0], first)
        if first.age < encounter.turning_age + self.settings.parting:
            return self._centred(self._reminded(bodies, encounter), encounter)
        as_one = outcome.cells._replace(owners=np.ones_like(outcome.cells.owners))
        return self._keep_alone(outcome, as_one if distance < FUSED else bodies[0], first)

    def _has_flooded(self, body: Cells) -> bool:
        return len(body.owners) > MOST_CELLS * len(self.shape.visible)

    def _keep_alone(self, outcome: Outcome, cells: Cells, walker: Walker) -> Sample | None:
        """The body goes on at rest, since its notes hold a command that it was not to obey."""
        resting = replace(walker, code=self.code(self.goal_names.index("stay")), velocity=np.zeros(2))
        return self.keep(outcome._replace(cells=cells), resting)

    def _reminded(self, bodies: list[Cells], encounter: Encounter) -> Cells:
        """Both bodies, each with its own identity."""
        first, second = (
            self.switch.reminded(cells, walker.identity) for cells, walker in zip(bodies, encounter.pair, strict=True)
        )
        return first.overlaid(second)

    def _centred(self, cells: Cells, encounter: Encounter) -> Sample[Encounter]:
        shift = self.shift_to_centre(encounter.pair[0].position + encounter.apart / 2)
        pair = [replace(walker, position=walker.position + shift) for walker in encounter.pair]
        return Sample(self.moved(cells, shift), replace(encounter, pair=pair))


def _bodies(cells: Cells) -> list[Cells]:
    return [cells.where(cells.owners == owner) for owner in OWNERS]


def _unit(vector: np.ndarray) -> np.ndarray:
    """Of length 1, or zero for zero."""
    return vector / max(float(np.linalg.norm(vector)), 1e-9)
