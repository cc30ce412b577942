"""A model's scores."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from nca_gym.model import Model

UNHEALED = "Share of radius-5 holes not healed in 200 steps"


class Score(NamedTuple):
    """Lower is better for every score."""

    key: str
    description: str
    value: float
    limit: float | None = None  # above this, a model is poor


@dataclass(frozen=True)
class Scorecard:
    model: Model
    scores: list[Score]

    def __getitem__(self, key: str) -> float:
        return {score.key: score.value for score in self.scores}[key]

    def __str__(self) -> str:
        width = max(len(score.description) for score in self.scores)
        lines = [f"{score.description:{width}}  {score.value:.3g}" for score in self.scores]
        return "\n".join([f"{self.model.task} model {self.model.hash}", *lines])

    @property
    def poor(self) -> list[Score]:
        return [score for score in self.scores if score.limit is not None and score.value > score.limit]

    def as_dict(self) -> dict[str, Any]:
        scores = {score.key: float(f"{score.value:.4g}") for score in self.scores}
        return {"model": self.model.hash, "task": self.model.task, "scores": scores}
