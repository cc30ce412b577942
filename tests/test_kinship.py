"""What the kinship task asks of two bodies that meet."""

from pathlib import Path

import numpy as np
import pytest
from test_tasks import RECOGNISABLE, learned, young

import nca_gym
from nca_gym.measure.protocol import grown
from nca_gym.scorecards.pressing import outcome_of, press
from nca_gym.train import Sample, Trainer, load_recipe
from nca_gym.train.lessons import Outcome
from nca_gym.train.tasks.kinship import Encounter
from nca_gym.train.tasks.locomotion import Walker


@pytest.fixture(scope="module")
def task():
    return Trainer.new(load_recipe("kinship", updates=1)).task


@pytest.fixture(scope="module")
def body():
    return grown(nca_gym.load_model("scene"), "stay").cells


def asked(task, body, identities, distance, parting=False):
    """The lesson for two bodies side by side, and the distance that it asks them to end at."""
    pair = [
        Walker(np.array([32.0 + x, 32.0]), task.code(0), np.zeros(2), identity=identity)
        for x, identity in zip((0, distance), identities, strict=True)
    ]
    owners = np.where(body.x > 32, 2, 1).astype(np.int32)
    sample = Sample(body._replace(owners=owners), Encounter(pair, turning_age=0 if parting else 1000))
    lesson, after = task.plan(sample, np.random.default_rng(0))
    return lesson, np.linalg.norm(after.apart)


def test_unlike_bodies_are_asked_to_halt_and_like_ones_to_go_on(task, body):
    assert asked(task, body, (0, 1), 40)[1] < 37
    assert asked(task, body, (0, 1), 12)[1] > 13
    assert asked(task, body, (1, 1), 12)[1] < 9


def test_only_a_fused_pair_is_asked_to_stay_one_when_it_is_pulled(task, body):
    assert asked(task, body, (1, 1), 2, parting=True)[1] == pytest.approx(0, abs=1e-6)
    assert asked(task, body, (1, 1), 12, parting=True)[1] > 15


def test_like_bodies_that_have_slid_past_each_other_are_asked_back(task, body):
    assert asked(task, body, (1, 1), -8)[1] < 5


def test_a_body_that_holds_the_other_identity_gets_its_own_back(task, body):
    pair = [Walker(np.array([32.0, 32.0]), task.code(0), np.zeros(2), identity=identity) for identity in (0.0, 1.0)]
    owners = np.where(body.x > np.median(body.x), 2, 1).astype(np.int32)
    cells = task.switch.marked(body._replace(owners=owners), 1.0)
    kept = task.keep(Outcome(cells, 0.0, 0.0), Encounter(pair, turning_age=1000)).cells
    np.testing.assert_array_equal(kept.values[:, 6], kept.owners - 1)
    np.testing.assert_array_equal(kept.values[:, 7], kept.owners - 1.5)


def test_one_identity_given_twice_is_refused():
    with pytest.raises(nca_gym.InputError, match="two different numbers"):
        Trainer.new(load_recipe("kinship", updates=1, lessons={"identities": [0.3, 0.3]}))


def test_it_learns_the_image():
    model = learned("kinship", 300, lessons={"fresh": 0.3})
    assert nca_gym.Shape(model.target).error(young(model, "stay").cells) < RECOGNISABLE


@pytest.fixture(scope="module")
def trained():
    return nca_gym.load_model(Path(__file__).parents[1] / "training/results/identity/models/kinship.safetensors")


@pytest.mark.parametrize("identity", [0.0, 1.0])
def test_the_studys_model_holds_its_identity(trained, identity):
    held = grown(trained, "stay", identity=identity).cells.mature().values[:, trained.layout["identity"]]
    assert held.mean() == pytest.approx(identity, abs=0.1)


@pytest.mark.parametrize(("identities", "outcome"), [((0.0, 1.0), "two intact"), ((1.0, 1.0), "one intact")])
def test_the_studys_model_fuses_only_with_its_like(trained, identities, outcome):
    (world,) = press(trained, 20, [192], identities)
    assert outcome_of(world) == outcome
