"""A model: one rule of the family, with its weights, goals and targets."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nca_gym.errors import InputError, finite_array, real, unknown, whole

ALPHA = 3  # the channel that decides life
MATURE = np.float32(0.1)  # a cell lives while some alpha in its 3×3 neighbourhood is above this
STEPS_PER_MOVE = 8  # velocities are in cells per this many steps
MAX_CHANNELS, MAX_WIDTH, MAX_HIDDEN_LAYERS = 256, 1024, 8

DIRECTIONS = {"stay": (0, 0), "up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """The data that picks one rule out of the family."""

    channels: int
    """Values per cell. The first four are premultiplied RGBA."""
    goal_channels: int
    """Length of an embedding, which is added to this many last channels."""
    hidden: tuple[int, ...]
    """Widths of the hidden layers."""
    learned_perception: bool
    """Train the three 3×3 filters of each channel, or keep identity, Sobel x and Sobel y."""
    output_bias: bool
    """Give the last layer a bias. Hidden layers always have one."""
    fire_rate: float
    """Probability that a cell updates in a step."""
    clamp: float | None = None
    """Bound on every value after a step."""
    identity_channel: int | None = None
    """The channel that holds a seed's identity."""

    def __post_init__(self) -> None:
        whole("channels", self.channels, 4, MAX_CHANNELS)
        whole("goal_channels", self.goal_channels, 0, self.channels - 4)
        whole("the number of hidden layers", len(self.hidden), 1, MAX_HIDDEN_LAYERS)
        for width in self.hidden:
            whole("a hidden width", width, 1, MAX_WIDTH)
        real("fire_rate", self.fire_rate, 0, 1)
        if self.clamp is not None:
            real("clamp", self.clamp, 1)
        if self.identity_channel is not None:
            whole("identity_channel", self.identity_channel, 4, self.channels - 1)

    @cached_property
    def widths(self) -> tuple[int, ...]:
        """Widths of the network, from the perception to the update."""
        return (3 * self.channels, *self.hidden, self.channels)

    @cached_property
    def weight_shapes(self) -> dict[str, tuple[int, ...]]:
        """`perception` is [channel, filter, y, x]. Input 3c + f of the first layer is filter f of channel c."""
        shapes: dict[str, tuple[int, ...]] = {"perception": (self.channels, 3, 3, 3)}
        for layer in range(len(self.hidden) + 1):
            shapes[f"layers.{layer}.weight"] = (self.widths[layer + 1], self.widths[layer])
            if layer < len(self.hidden) or self.output_bias:
                shapes[f"layers.{layer}.bias"] = (self.widths[layer + 1],)
        return shapes


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Model:
    """A trained rule. It is checked when made and its arrays are read-only, so copies of a world can share it."""

    task: str
    """What it was trained for: "locomotion", "morphing" or "identity"."""
    architecture: Architecture
    weights: dict[str, np.ndarray]
    """As in `Architecture.weight_shapes`."""
    targets: dict[str, np.ndarray]
    """Premultiplied RGBA images, (size, size, 4)."""
    goals: dict[str, np.ndarray] = field(default_factory=dict)
    """Named embeddings, each in [-1, 1]."""
    goal_scale: float = 1.0
    """Cells receive an embedding times this."""
    velocity_axes: np.ndarray | None = None
    """Steerable models: (2, goal_channels). `velocity_axes @ embedding` is the velocity."""
    encoder: dict[str, np.ndarray] = field(default_factory=dict)
    """Weights of the encoder that made `goals`, kept so that training can go on."""
    training: dict[str, Any] = field(default_factory=dict)
    """The recipe, updates and seconds that made it."""

    def __post_init__(self) -> None:
        shapes, length = self.architecture.weight_shapes, self.architecture.goal_channels
        if self.weights.keys() != shapes.keys():
            raise InputError(f"the architecture needs weights {sorted(shapes)}, not {sorted(self.weights)}")
        if not self.targets:
            raise InputError("a model needs a target")
        size = len(np.atleast_1d(self.target))
        real("goal_scale", self.goal_scale, 0)
        checked: dict[str, Any] = {
            "weights": {name: _frozen(name, self.weights[name], shape) for name, shape in shapes.items()},
            "targets": {name: _frozen(f"target {name!r}", a, (size, size, 4)) for name, a in self.targets.items()},
            "goals": {name: _frozen(f"goal {name!r}", a, (length,)) for name, a in self.goals.items()},
        }
        for name, target in checked["targets"].items():
            if not (target[..., ALPHA] > MATURE).any():
                raise InputError(f"target {name!r} is empty")
        if self.velocity_axes is not None:
            checked["velocity_axes"] = _frozen("velocity_axes", self.velocity_axes, (2, length))
        vars(self).update(checked)

    def __repr__(self) -> str:
        return f"<Model {self.hash}: {self.task}, {self.architecture.channels} channels, goals {list(self.goals)}>"

    def __deepcopy__(self, memo: dict[int, Any]) -> "Model":
        return self

    @property
    def target(self) -> np.ndarray:
        """The first target, which is the only one unless the model morphs."""
        return next(iter(self.targets.values()))

    @cached_property
    def hash(self) -> str:
        """Twelve hex digits that change with the dynamics, goals or targets, and with nothing else."""
        rule = self.architecture
        numbers = [rule.goal_channels, rule.fire_rate, rule.clamp or 0, rule.identity_channel or 0, self.goal_scale]
        digest = hashlib.sha256()
        for array in (numbers, *self.weights.values(), *self.goals.values(), *self.targets.values()):
            digest.update(np.asarray(array, "<f4").tobytes())
        return digest.hexdigest()[:12]

    def embed(self, goal: str | ArrayLike | None) -> np.ndarray:
        """The embedding of a name, or zeros for None. An array of embeddings is checked and clipped to the box."""
        length = self.architecture.goal_channels
        if goal is None:
            return np.zeros(length, np.float32)
        if isinstance(goal, str):
            if goal not in self.goals:
                raise unknown("goal", goal, self.goals)
            return self.goals[goal]
        embedding = finite_array("the embedding", goal)
        if embedding.shape[-1:] != (length,):
            raise InputError(f"this model's embeddings have {length} numbers; got shape {embedding.shape}")
        return np.maximum(np.minimum(embedding, 1), -1)

    def embed_velocity(self, vx: ArrayLike, vy: ArrayLike) -> np.ndarray:
        """The shortest embedding that asks for this velocity, in cells per 8 steps, each part clipped to [-1, 1]."""
        velocity = finite_array("the velocity", np.stack(np.broadcast_arrays(vx, vy), axis=-1))
        return self.embed(velocity.clip(-1, 1) @ self._velocity_embeddings)

    @cached_property
    def _velocity_embeddings(self) -> np.ndarray:
        axes = self.velocity_axes
        if axes is None:
            raise InputError(f"this model is not steerable: it has only the named goals {', '.join(self.goals)}")
        return axes / (axes * axes).sum(axis=1, keepdims=True)


def _frozen(name: str, value: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    array = finite_array(name, value).copy()
    if array.shape != shape:
        raise InputError(f"{name} has shape {array.shape}, not {shape}")
    array.flags.writeable = False
    return array
