"""Recipes: everything that decides a training run. The shipped TOML files are the only place defaults are written."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from nca_gym import settings
from nca_gym.errors import InputError
from nca_gym.files import PACKAGE, FileName, locate, shipped_names
from nca_gym.model import Architecture
from nca_gym.settings import Amount, Count, PositiveAmount, PositiveCount, Share

SHIPPED = PACKAGE / "recipes"
MAX_POOL_BYTES = 16 * 2**30

Beta = Annotated[float, msgspec.Meta(ge=0, lt=1)]


@dataclass(frozen=True, kw_only=True)
class Goals:
    encoder: Literal["fixed", "embedding", "mlp", "convolution"]
    scale: PositiveAmount  # cells receive the encoder's output times this
    bounded: bool  # squash a learned encoder's output into [-1, 1]


@dataclass(frozen=True, kw_only=True)
class Optimiser:
    name: Literal["soap", "adam"]
    learning_rate: PositiveAmount
    betas: tuple[Beta, Beta]
    warmup: Count  # updates over which the rate rises from zero
    decay: Share  # the last share of the budget, over which the rate falls to nearly zero
    drops: tuple[tuple[Count, PositiveAmount], ...]  # (update, factor): the papers' step schedules


@dataclass(frozen=True, kw_only=True)
class Loss:
    power: Annotated[float, msgspec.Meta(gt=0, le=1)]  # below 1, the worst samples no longer drown out the rest
    guide: Amount  # weight of the error in the channels that are taught to hold a cell's place in the body
    waves: tuple[PositiveAmount, ...] = ()
    overflow: Amount  # weight of the penalty on values beyond ±3


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """docs/training.md describes each key."""

    task: str
    targets: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
    size: PositiveCount
    margin: Annotated[int, msgspec.Meta(ge=0, le=256)]  # cells between the target and the training grid's edge
    background: str | None = None
    font: str | None = None
    init: str | None = None
    seed: Count
    minutes: PositiveAmount | None = None
    updates: PositiveCount | None = None
    batch: PositiveCount
    pool: PositiveCount
    sobel_start: bool  # learned filters start as identity and Sobel, not at random
    zero_start: bool  # the last layer starts at zero
    architecture: Architecture
    goals: Goals
    optimiser: Optimiser
    loss: Loss
    lessons: dict[str, Any]  # the task's own settings

    def __post_init__(self) -> None:
        if (self.minutes is None) == (self.updates is None):
            raise InputError("give the budget as either minutes or updates")
        if self.batch > self.pool:
            raise InputError(f"a batch of {self.batch} does not fit a pool of {self.pool}")
        if 4 * self.pool * self.size**2 * self.architecture.channels > MAX_POOL_BYTES:
            raise InputError(f"a pool of {self.pool} bodies this large could need over {MAX_POOL_BYTES >> 30} GB")


def load_recipe(source: FileName, **overrides: Any) -> Recipe:
    """Read a shipped recipe or a TOML file. Overrides merge into its tables: `architecture={"channels": 24}`."""
    file = locate("recipe", source, SHIPPED, ".toml")
    try:
        return settings.convert(_merged(_read(file, []), overrides), Recipe)
    except InputError as error:
        raise InputError(f"recipe {source}: {error}") from None


def revise(recipe: Recipe, **overrides: Any) -> Recipe:
    """A copy of the recipe with overrides as in `load_recipe`."""
    return settings.convert(_merged(settings.plain(recipe), overrides), Recipe)


def _read(file: Path, visited: list[Path]) -> dict[str, Any]:
    if file.resolve() in visited:
        raise InputError(f"{file} extends itself")
    data = settings.read_toml(file)
    if "extends" not in data:
        return data
    name = str(data.pop("extends"))
    parent = locate("recipe", name if name in shipped_names(SHIPPED, ".toml") else file.parent / name, SHIPPED, ".toml")
    return _merged(_read(parent, [*visited, file.resolve()]), data)


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    if "minutes" in changes or "updates" in changes:  # a new budget replaces the old, of either kind
        merged = {key: value for key, value in base.items() if key not in ("minutes", "updates")}
    for key, value in changes.items():
        both_tables = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = _merged(base[key], value) if both_tables else value
    return merged
