import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

import nca_gym
from nca_gym import policies
from nca_gym.model import Model

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# The tests run on every core at once, so torch gets no further threads.
os.environ["OMP_NUM_THREADS"] = "1"


ROOT = Path(__file__).parents[1]
FIXTURES = ROOT / "tests" / "fixtures"
SCRIPTED = {
    "GoalNCA-Locomotion-v0": policies.FollowPath,
    "GoalNCA-Reach-v0": policies.GoToPoint,
    "GoalNCA-Morph-v0": policies.MatchLook,
    "GoalNCA-Scene-v0": policies.AvoidCollisions,
    "GoalNCA-Detour-v1": policies.GoRound,
    "GoalNCA-Crowd-v0": policies.AvoidCollisions,
    "GoalNCA-Squeeze-v0": policies.PushThrough,
    "GoalNCA-Fragile-v0": policies.KeepWalking,
    "GoalNCA-Divide-v0": policies.PullApart,
    "GoalNCA-Merge-v0": policies.Sweep,
    "GoalNCA-Sculpt-v0": policies.MatchPose,
    "GoalNCA-Chimera-v0": policies.MatchPatches,
    "GoalNCA-Course-v0": policies.RunCourse,
}


@pytest.fixture(scope="session")
def reference():
    """The folder with the GoalNCA authors' weights and transitions, which are not ours to commit."""
    folder = ROOT.parent / "shared" / "reference"
    if not folder.is_dir():
        pytest.skip("the GoalNCA authors' weights are not beside the checkout")
    return folder


@pytest.fixture(scope="session")
def walker():
    return nca_gym.load_model("locomotion")


def random_model(architecture, seed, gain=1.0):
    """Untrained weights, large enough that cells are born, die and reach the clamp."""
    rng = np.random.default_rng(seed)
    weights = {
        name: rng.normal(0, gain * (0.1 if len(shape) == 1 else np.prod(shape[1:]) ** -0.5), shape)
        for name, shape in architecture.weight_shapes.items()
    }
    return Model(task="test", architecture=architecture, weights=weights, targets={"dot": np.ones((1, 1, 4))})
