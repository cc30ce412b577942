"""Saving and loading models. docs/formats.md describes the file."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from nca_gym import settings, tensor_file
from nca_gym.authors import load_authors_model
from nca_gym.files import ASSETS, FileName, locate
from nca_gym.model import Architecture, Model

SHIPPED = ASSETS / "models"


@dataclass(frozen=True)
class _Header:
    task: str
    architecture: Architecture
    goal_scale: float
    goals: list[str]
    targets: list[str]
    training: dict[str, Any]


def load_model(source: FileName | Model) -> Model:
    """Open a shipped model by name, a model file, or one of the GoalNCA authors' .pt files. A Model passes through."""
    if isinstance(source, Model):
        return source
    file = locate("model", source, SHIPPED, tensor_file.SUFFIX)
    if file.suffix.lower() == ".pt":
        return load_authors_model(file)
    return _read_shipped(file) if file.parent == SHIPPED else _read(file)


def save_model(model: Model, file: FileName) -> None:
    header = _Header(model.task, model.architecture, model.goal_scale, [*model.goals], [*model.targets], model.training)
    tensors = {} if model.velocity_axes is None else {"velocity_axes": model.velocity_axes}
    for group in ("weights", "goals", "targets", "encoder"):
        tensors |= tensor_file.prefixed(group, getattr(model, group))
    tensor_file.write(file, "model", settings.plain(header), tensors)


def _read(file: Path) -> Model:
    with tensor_file.read(file, "model") as (fields, tensors):
        header = settings.convert(fields, _Header)
        return Model(
            task=header.task,
            architecture=header.architecture,
            weights=tensor_file.under("weights", tensors),
            targets={name: tensors[f"targets/{name}"] for name in header.targets},
            goals={name: tensors[f"goals/{name}"] for name in header.goals},
            goal_scale=header.goal_scale,
            velocity_axes=tensors.get("velocity_axes"),
            encoder=tensor_file.under("encoder", tensors),
            training=header.training,
        )


_read_shipped = cache(_read)
