"""Training a creature: its pictures, its loss, and that it learns."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from tiny_training import finish, make_trainer

from nca_gym import InputError, World
from nca_gym.cli import main
from nca_gym.engine import Cells
from nca_gym.formats.models import load_model
from nca_gym.measure.pose import Form, Pose, turn_between
from nca_gym.model import STEERING
from nca_gym.train import Trainer, load_recipe
from nca_gym.train.bearings import BodyAt, Weights, believed_pose
from nca_gym.train.checkpoint import load_trainer, save_trainer
from nca_gym.train.targets import targets_of


@pytest.fixture
def dart(tmp_path):
    """A blue bar whose red end is up."""
    image = Image.new("RGBA", (64, 64))
    image.paste("blue", (20, 0, 44, 64))
    image.paste("red", (20, 0, 44, 24))
    image.save(tmp_path / "dart.png")
    return str(tmp_path / "dart.png")


@pytest.mark.parametrize(("facing", "red_end"), [("up", (1, 0)), (270, (1, 0)), ("right", (0, -1)), ("down", (-1, 0))])
def test_a_picture_is_turned_so_that_its_facing_becomes_plus_x(facing, red_end, dart):
    (target,) = targets_of(load_recipe("creature", targets=[dart], facing=[facing], scales=[0.5], size=32)).values()
    y, x = np.nonzero(target[..., 0] > 0.5)
    assert (x.mean() - 15.5, y.mean() - 15.5) == pytest.approx(5 * np.array(red_end), abs=0.6)
    assert target[..., 3].sum() == pytest.approx(16 * 6, rel=0.1)


def test_the_command_trains_own_pictures_with_a_goal_channel_for_each(dart, tmp_path):
    pictures = ["--target", dart, "fish", "eye", "tree", "web", "--facing", "up", "170", "left", "up", "-90"]
    brief = ["--size", "8", "--updates", "2", "--score-runs", "0", "--out", str(tmp_path / "run")]
    assert main(["train", "creature", *pictures, *brief]) == 0
    model = load_model(tmp_path / "run" / "model.safetensors")
    assert model.command(turn=1, form="web").tolist() == [0, 0, 1, 0, 0, 0, 0, 1]


def test_own_pictures_start_from_the_shipped_creature_unless_the_network_is_another(dart, tmp_path):
    arguments = ["train", "creature", "--target", dart, "--updates", "1", "--score-runs", "0"]
    assert main([*arguments, "--out", str(tmp_path / "run")]) == 0
    model = load_model(tmp_path / "run" / "model.safetensors")
    creature = load_model("creature")
    assert list(model.targets) == ["dart"]
    assert model.command(turn=1).tolist() == creature.command(turn=1).tolist()
    np.testing.assert_allclose(model.weights["layers.0.weight"], creature.weights["layers.0.weight"], atol=1e-3)
    assert load_recipe("creature").init is None
    assert load_recipe("creature", targets=[dart], architecture={"hidden": [32]}).init is None


def test_own_pictures_are_drawn_smaller_unless_their_scales_are_given(dart):
    assert load_recipe("creature", targets=[dart]).scales == (0.8,)
    assert load_recipe("creature", targets=[dart], init="creature").scales == (0.8,)
    assert load_recipe("creature", targets=[dart], scales=[1.0]).scales == (1.0,)
    assert load_recipe("creature", init="creature").scales == ()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"facing": ["up"]}, "one value for each of the 4 targets"),
        ({"facing": ["north"] * 4}, "facing"),
        ({"architecture": {"goal_channels": 6}}, "goal_channels of 7 or more"),
        ({"architecture": {"channels": 16}}, "overlap"),
        ({"loss": {"guide": 0}}, "loss.guide must be above 0"),
    ],
)
def test_a_recipe_that_cannot_work_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        make_trainer("creature", **change)


def test_the_gradient_of_a_bodys_loss_is_its_slope():
    rng = np.random.default_rng(0)
    state = rng.normal(0.3, 1.5, (20, 6, 6))
    state[3] = rng.uniform(1.1, 2, (6, 6))  # where a cell's say in the body's pose does not depend on its alpha
    cells = Cells.from_grid(state, np.ones((6, 6), int))
    weights = Weights(guide=0.1, rest=0.02, overflow=0.3, switches=0.7, pull=5.0, turn_pull=0.3)
    form = Form(rng.random((8, 8, 4), np.float32))
    term = BodyAt(form, Pose(3.2, 2.6, 40), 0.5, -0.5, np.array([1.7]), 0.5, weights, Pose(3.5, 2, 45), whole=True)
    gradient = term(cells).gradient
    for channel in range(20):
        nudge = np.zeros_like(cells.values)
        nudge[:, channel] = rng.normal(0, 1e-3, len(nudge))
        above, below = (term(cells._replace(values=cells.values + sign * nudge)).value for sign in (1, -1))
        assert (above - below) / 2 == pytest.approx(np.vdot(gradient, nudge), rel=0.02, abs=1e-7)


def test_the_task_teaches_a_creature_that_is_deaf_to_the_steering_to_walk_and_turn():
    """From nothing, that takes minutes."""
    creature = load_model("creature")
    first_layer = creature.weights["layers.0.weight"].copy()
    first = creature.layout["quiet"].start
    first_layer[:, 3 * first : 3 * (first + STEERING)] = 0
    deaf = replace(creature, weights={**creature.weights, "layers.0.weight": first_layer})
    lessons = {"practice": [1, 1, 1000, 1], "muddled": 0, "cut": 0, "wall": 0, "meet": 0, "moves": [1, 1]}
    recipe = load_recipe("creature", init="creature", updates=250, pool=4, lessons=lessons, optimiser={"warmup": 10})
    trainer = Trainer.new(recipe, threads=1)
    trainer.start_from(deaf)

    def obedience(model):
        """The cells and the degrees between opposite commands. They would be 8 and 40 at full speed."""
        poses = []
        for command in ({"forward": 1}, {"forward": -1}, {"turn": 1}, {"turn": -1}):
            world = World(model, 48, 48)
            world.plant(24, 24, heading=0)
            world.step("ladybug", 48)
            world.step(model.command(**command, form="ladybug"), 32)
            poses.append(believed_pose(world.cells, model.size / 2))
        return poses[0].x - poses[1].x, turn_between(poses[3].heading, poses[2].heading)

    assert obedience(deaf) == (0, 0)
    way, turn = obedience(finish(trainer))
    assert way > 1
    assert turn > 5


def test_bodies_among_walls_and_neighbours_resume_exactly(tmp_path):
    lessons = {"wall": 0.5, "meet": 0.5, "swap": 0, "cut": 0, "muddled": 0, "growth": 0.8}
    recipe = load_recipe(
        "creature", init="creature", updates=100, batch=6, pool=6, lessons=lessons, optimiser={"learning_rate": 1e-5}
    )
    trainer = Trainer.new(recipe, threads=1)
    notes = []
    while not (any(note.wall for note in notes) and any(len(note.bodies) == 2 for note in notes)):
        assert trainer.progress < 1
        trainer.iterate()
        notes = [sample.memory for sample in trainer.pool if sample]
    save_trainer(trainer, tmp_path / "checkpoint.pt")
    twin = load_trainer(tmp_path / "checkpoint.pt")
    for _ in range(3):
        trainer.iterate()
        twin.iterate()
    assert twin.model().hash == trainer.model().hash
