"""Recipes: everything that decides a training run. The shipped TOML files are the only place defaults are written."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec

from nca_gym.errors import InputError
from nca_gym.formats import settings
from nca_gym.formats.files import PACKAGE, FileName, locate
from nca_gym.formats.models import load_model
from nca_gym.formats.settings import Amount, Count, PositiveAmount, PositiveCount, Share
from nca_gym.model import STEERING, Architecture, Model

SHIPPED = PACKAGE / "recipes"
BUDGETS = {"minutes", "updates", "steps"}
MAX_POOL_BYTES = 16 * 2**30
CREATURE_SCALE = 0.8  # so that a picture's corners reach about as far from its seed as the shipped lizard does
PER_TARGET = ("facing", "scales")

# Tables of further defaults in a shipped recipe. A shipped recipe that extends it does not get them.
LARGE = "large"  # for targets of the table's `size` or more
OWN = "own"  # for one's own targets, unless an architecture is given too

Side = Literal["right", "down", "left", "up"]
Scale = Annotated[float, msgspec.Meta(gt=0, le=1)]
Beta = Annotated[float, msgspec.Meta(ge=0, lt=1)]


@dataclass(frozen=True, kw_only=True)
class Budgeted:
    """A recipe that runs for so many minutes, or up to a count."""

    minutes: PositiveAmount | None = None
    """Stop after training for so long."""

    def __post_init__(self) -> None:
        if (self.minutes is None) == (self.count is None):
            raise InputError("give exactly one budget: minutes, or a number of updates or steps")

    @property
    def count(self) -> int | None:
        raise NotImplementedError

    def progress(self, seconds: float, count: int) -> float:
        """The share of the budget that is used."""
        return count / self.count if self.count else seconds / (60 * (self.minutes or 1))


R = TypeVar("R", bound=Budgeted)


@dataclass(frozen=True, kw_only=True)
class Goals:
    encoder: Literal["fixed", "embedding", "mlp", "convolution"]
    """What makes a named goal's embedding: the task, a learned table, a network on such a table, or on the image."""
    scale: PositiveAmount
    """Cells receive the encoder's output times this."""
    bounded: bool
    """Squash a learned encoder's output into [-1, 1]."""
    quiet: Share
    """The share of the goal channels that the rule never writes to, so that they carry the goal and nothing else."""


@dataclass(frozen=True, kw_only=True)
class Optimiser:
    name: Literal["soap", "adam"]
    """The papers use Adam. SOAP runs Adam in a rotated basis, and needs far fewer updates."""
    learning_rate: PositiveAmount
    """The rate at its peak."""
    betas: tuple[Beta, Beta]
    """How slowly the running means of the gradient and of its square change."""
    warmup: Count
    """Updates over which the rate rises from zero."""
    decay: Share
    """The last share of the budget, over which the rate falls to nearly zero."""
    drops: tuple[tuple[Count, PositiveAmount], ...]
    """Pairs of an update and a factor on the rate from then on: the papers' step schedules."""


@dataclass(frozen=True, kw_only=True)
class Loss:
    power: Annotated[float, msgspec.Meta(gt=0, le=1)]
    """Each lesson's loss is raised to this. Below 1, the worst samples no longer drown out the rest."""
    guide: Amount
    """Weight of the error in the channels that are taught a cell's place in the body. At 0, none are taught."""
    waves: tuple[PositiveAmount, ...]
    """With a guide: for each of these, four more channels hold waves with so many periods across the body."""
    rest: Amount
    """With a guide: weight of a pull to zero on the channels after those, which otherwise creep during long holds."""
    overflow: Amount
    """Weight of the penalty on values beyond ±3."""


@dataclass(frozen=True, kw_only=True)
class Recipe(Budgeted):
    """Everything that decides a model's training. Each field is a key or a table of the TOML file."""

    task: str
    """A name in `TASKS`."""
    targets: tuple[str, ...]
    """Image files, or emoji as characters or names. If there are none, the targets are those stored in `init`."""
    size: PositiveCount
    """The longer side of each target, in cells."""
    margin: Annotated[int, msgspec.Meta(ge=0, le=256)]
    """Cells between the target and the training grid's edge."""
    background: str | None = None
    """What to remove from round an opaque picture; see `load_target`."""
    font: str | None = None
    """A colour emoji font file."""
    facing: tuple[float | Side, ...] = ()
    """For each target, the way that its picture faces: a side, or degrees clockwise from right. It is turned to +x."""
    scales: tuple[Scale, ...] = ()
    """For each target, its longer side as a share of `size`: by default 1, or 0.8 in the recipe `creature`."""
    init: str | None = None
    """A model whose weights to start from."""
    seed: Count
    """Of the first weights and of every random draw."""
    updates: PositiveCount | None = None
    """Stop after so many updates of the weights, which makes the result repeatable bit for bit."""
    batch: PositiveCount
    """Lessons in an update."""
    pool: PositiveCount
    """Organisms that are kept between updates."""
    sobel_start: bool
    """Learned filters start as identity and Sobel, not at random."""
    zero_start: bool
    """The last layer starts at zero."""
    architecture: Architecture
    """The shape of the rule."""
    goals: Goals
    """How goals reach the cells."""
    optimiser: Optimiser
    """How the weights follow the gradient."""
    loss: Loss
    """What is asked of every lesson, besides the task's pictures."""
    lessons: dict[str, Any]
    """The task's own keys, which its `Settings` describes."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.targets and self.init is None:
            raise InputError("give targets, or an init model to take them from")
        if not self.targets and (self.background or self.font):
            raise InputError(f"the targets stored in {self.init} take no background or font; give the targets too")
        for key in PER_TARGET:
            given = len(getattr(self, key))
            if given and given != len(self.targets):
                raise InputError(f"{key} needs one value for each of the {len(self.targets)} targets, not {given}")
        if self.batch > self.pool:
            raise InputError(f"a batch of {self.batch} does not fit a pool of {self.pool}")
        if 4 * self.pool * self.size**2 * self.architecture.channels > MAX_POOL_BYTES:
            raise InputError(f"a pool of {self.pool} bodies this large could need over {MAX_POOL_BYTES >> 30} GB")

    @property
    def count(self) -> int | None:
        return self.updates

    @property
    def quiet_count(self) -> int:
        """How many last channels the rule never writes to."""
        return round(self.goals.quiet * self.architecture.goal_channels)

    @property
    def quiet_channels(self) -> slice:
        return slice(self.architecture.channels - self.quiet_count, None)


def load_recipe(source: FileName, **overrides: Any) -> Recipe:
    """Read a shipped recipe or a TOML file. Overrides merge into its tables: `architecture={"channels": 24}`.

    A model given as `init` brings its targets, their size and its architecture, and its `[goals]` and `loss.waves` if
    it was trained on the same task. These replace the shipped defaults, and yield to one's own file and the overrides.
    Some defaults follow the size.
    """
    defaults, given = _defaults_and_given(source, SHIPPED, overrides)
    large = defaults.pop(LARGE, None)
    own = defaults.pop(OWN, {})
    if "targets" in given:
        defaults = _for_other_targets(defaults, given["targets"])
        if not given.get("architecture"):
            defaults = _merged(defaults, own)
    if isinstance(given.get("init"), str):
        if "targets" not in given:
            defaults = _for_other_targets(defaults, ())
        task = given.get("task", defaults.get("task"))
        given = _merged(_inherited(load_model(given["init"]), task), given)
    recipe = _converted(source, _merged(defaults, given), Recipe)
    if large and recipe.size >= large.pop("size"):
        recipe = _converted(source, _merged(_merged(defaults, _fitting(large, given)), given), Recipe)
    return recipe


def read_recipe(source: FileName, shipped: Path, kind: type[R], overrides: Mapping[str, Any]) -> R:
    """Read any kind of recipe, by its name in the folder `shipped` or from a file."""
    defaults, given = _defaults_and_given(source, shipped, overrides)
    return _converted(source, _merged(defaults, given), kind)


def revise(recipe: R, overrides: Mapping[str, Any]) -> R:
    """The recipe with some keys changed."""
    return settings.convert(_merged(settings.plain(recipe), overrides), type(recipe))


def resumed_recipe(recipe: R, overrides: Mapping[str, Any]) -> R:
    """A checkpoint's recipe with a new budget. Any other change is refused."""
    revised = revise(recipe, overrides)
    old = settings.plain(recipe)
    for key, value in settings.plain(revised).items():
        if key not in BUDGETS and value != old.get(key):
            raise InputError(f"a resumed run keeps its recipe, so {key} cannot change; start a new run instead")
    return revised


def recipe_layers(source: FileName, shipped: Path) -> list[tuple[Path, dict[str, Any]]]:
    """Each file of a recipe with its keys: first the one that extends no other, and last `source` itself."""
    layers: list[tuple[Path, dict[str, Any]]] = []
    while True:
        file = locate("recipe", source, shipped, ".toml")
        if any(file.samefile(seen) for seen, _ in layers):
            raise InputError(f"{file} extends itself")
        layer = settings.read_toml(file)
        layers.insert(0, (file, layer))
        if "extends" not in layer:
            return layers
        name = str(layer.pop("extends"))
        source = file.parent / name if name.endswith(".toml") else name


def _defaults_and_given(
    source: FileName, shipped: Path, overrides: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The keys that come from shipped files, and those that the user gave, in files or as overrides."""
    defaults: dict[str, Any] = {}
    given: dict[str, Any] = {}
    for file, keys in recipe_layers(source, shipped):
        if file.resolve().parent == shipped.resolve():
            defaults.pop(LARGE, None)
            defaults.pop(OWN, None)
            defaults = _merged(defaults, keys)
        else:
            given = _merged(given, keys)
    return defaults, _merged(given, overrides)


def _for_other_targets(defaults: Mapping[str, Any], targets: Any) -> dict[str, Any]:
    """Shipped defaults without what they say of each shipped target.

    A creature gets a goal channel for each further form. With fewer forms, its channels keep their places.
    """
    kept = {key: value for key, value in defaults.items() if key not in PER_TARGET}
    if kept.get("task") != "creature" or not isinstance(targets, list | tuple):
        return kept
    goal_channels = max(STEERING + len(targets), kept["architecture"]["goal_channels"])
    scales = [CREATURE_SCALE] * len(targets)
    return settings.merged(kept, {"architecture": {"goal_channels": goal_channels}, "scales": scales})


def _fitting(large: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """The defaults for large targets, without their waves and identity channel if the given keys leave no room."""
    channels = large["architecture"]["channels"]
    waves = large["loss"]["waves"]
    has_room = given.get("architecture", {}).get("channels", channels) >= channels
    if not has_room or list(given.get("loss", {}).get("waves", waves)) != waves:
        del large["loss"]["waves"]
        large["architecture"].pop("identity_channel", None)
    return large


def _inherited(model: Model, task: object) -> dict[str, Any]:
    """The keys that a model's weights were made for."""
    keys = {"targets": (), "size": model.size, "architecture": settings.plain(model.architecture)}
    earlier = model.training.get("recipe")
    if earlier and earlier["task"] == task:
        keys |= {"goals": earlier["goals"], "loss": {"waves": earlier["loss"]["waves"]}}
    return keys


def _converted(source: FileName, keys: dict[str, Any], kind: type[R]) -> R:
    try:
        return settings.convert(keys, kind)
    except InputError as error:
        raise InputError(f"recipe {source}: {error}") from None


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A new budget replaces the old, of either kind."""
    kept = {key: value for key, value in base.items() if key not in BUDGETS or BUDGETS.isdisjoint(changes)}
    return settings.merged(kept, changes)
