"""Holding one of two identities by a sign.

A newborn cell starts at 0, which favours neither sign, so a sign is passed on where the identity itself would fade.
"""

from dataclasses import dataclass

import numpy as np

from nca_gym.channels import Layout
from nca_gym.engine import Cells
from nca_gym.train.lessons import Check
from nca_gym.train.terms import Hold

INFANCY = {1: 0.2, 2: 0.05, 4: 0.0125}  # a seed's first steps, and the weight of each cell's switch there
NUDGES = (0.3, 1.4)  # the least and largest factor by which a switch is put wrong


@dataclass(frozen=True)
class Switch:
    """The layout's channel "switches", which holds -0.5 for the first identity and 0.5 for the second."""

    layout: Layout
    identities: tuple[float, float]

    def value_for(self, identity: float) -> float:
        return -0.5 if identity == self.identities[0] else 0.5

    def hold(self, identity: float, weight: float) -> Hold:
        return Hold(self.layout["switches"], self.value_for(identity), weight)

    def infancy(self, identity: float, weight: float) -> list[Check]:
        """Checks on a seed's first steps. An identity that is lost there cannot be found again."""
        return [Check(step, terms=[self.hold(identity, share * weight)]) for step, share in INFANCY.items()]

    def nudged(self, cells: Cells, rng: np.random.Generator) -> Cells:
        """The cells with a weaker or stronger switch, so that it learns to come back."""
        values = cells.values.copy()
        values[:, self.layout["switches"]] *= rng.uniform(*NUDGES)
        return cells._replace(values=values)

    def marked(self, cells: Cells, identity: float) -> Cells:
        """The cells, all with this identity."""
        values = cells.values.copy()
        values[:, self.layout["identity"]] = identity
        values[:, self.layout["switches"]] = self.value_for(identity)
        return cells._replace(values=values)

    def reminded(self, cells: Cells, identity: float) -> Cells:
        """One body with its identity put back if it holds the other, since nothing else could tell it."""
        if self.value_for(identity) * cells.values[:, self.layout["switches"]].mean() > 0:
            return cells
        return self.marked(cells, identity)
