"""Each training task learns, lays out its channels and resumes, and so does a user's own."""

import math
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from conftest import FIXTURES
from tiny_training import finish, make_trainer

import nca_gym
from nca_gym import InputError
from nca_gym.formats import settings
from nca_gym.measure.protocol import grown
from nca_gym.train import TASKS, Check, Hold, Sample, Task, Trainer, load_recipe
from nca_gym.train.checkpoint import load_trainer, save_trainer

QUICK = {
    "targets": ["smiley"],
    "zero_start": True,
    "sobel_start": True,
    "architecture": {"hidden": [32]},
    "optimiser": {"name": "soap", "learning_rate": 4e-3, "warmup": 20, "decay": 0.7},
    "loss": {"power": 0.5, "overflow": 0.01, "waves": []},
}
RECOGNISABLE = 0.5  # shape error. A second of training gives 0.1 to 0.4, and a seed that does not grow about 1.


def learned(name, updates, **overrides):
    return finish(make_trainer(name, updates=updates, **settings.merged(QUICK, overrides)))


def young(model, goal):
    """A body of 24 steps. A second of training does not teach it to last."""
    world = nca_gym.World(model, 32, 32, seed=0)
    world.plant(16, 16)
    world.step(goal, 24)
    return world


def test_growing_learns_to_grow_and_heal():
    model = learned("growing", 400, lessons={"damage": 0.15, "damage_radius": [0.3, 0.5]})
    shape = nca_gym.Shape(model.target)
    world = grown(model, None)
    assert shape.error(world.cells) < RECOGNISABLE
    world.damage(*shape.position(world.cells) + 2, 3.5)
    wounded = shape.error(world.cells)
    world.step(None, 32)
    assert shape.error(world.cells) < 0.85 * wounded


@pytest.mark.parametrize(
    ("name", "lessons"),
    [("identity-b", {}), ("identity-b-literal", {"steps": [24, 48], "reseeded": 1, "damaged": 1})],
    ids=["ours", "literal"],
)
def test_identity_learns_the_image_and_the_identity(name, lessons):
    model = learned(name, 300, batch=3, lessons={**lessons, "identities": [0.5]})
    cells = grown(model, None, identity=0.5).cells
    assert nca_gym.Shape(model.target).error(cells) < RECOGNISABLE
    assert cells.mature().values[:, model.layout["identity"]].mean() == pytest.approx(0.5, abs=0.15)


@pytest.mark.parametrize(
    ("name", "lessons"),
    [
        ("morphing", {"fresh": 0.2, "explore": 0.0, "hopeless": 1.0}),
        ("morphing-literal", {"reseeded": 1, "steps": [16, 32]}),
    ],
    ids=["ours", "literal"],
)
def test_morphing_learns_each_goals_image(name, lessons):
    model = learned(name, 400, targets=["smiley", "butterfly"], lessons=lessons)
    for goal in model.goals:
        cells = young(model, goal).cells
        errors = {look: nca_gym.Shape(target).error(cells) for look, target in model.targets.items()}
        assert errors[goal] == min(errors.values()) < RECOGNISABLE


@pytest.mark.parametrize(
    ("name", "lessons"),
    [
        ("locomotion", {}),
        ("locomotion-literal", {"reseeded": 1, "stay_steps": [8, 16], "steps": [16, 16], "segments": 2, "reach": 5}),
    ],
    ids=["ours", "literal"],
)
def test_locomotion_learns_to_walk(name, lessons):
    small = {"size": 6, "margin": 6, "architecture": {"channels": 12, "goal_channels": 4}}
    model = learned(name, 600, **small, batch=3, goals={"quiet": 1.0, "scale": 0.5}, lessons=lessons)
    shape = nca_gym.Shape(model.target)
    ends = {}
    for goal in model.goals:
        world = young(model, "stay")
        world.step(goal, 32)
        ends[goal] = shape.position(world.cells)
        assert shape.error(world.cells) < 0.8  # a blur, but a body
    assert (ends["right"] - ends["left"])[0] > 2  # 8 at full speed
    assert (ends["down"] - ends["up"])[1] > 2


def test_scene_learns_from_meetings():
    def late_loss(trainer):
        """The median loss of the last updates."""
        losses = []
        while trainer.progress < 1:
            trainer.counters.loss = math.nan  # restarts the running mean
            trainer.iterate()
            losses.append(trainer.counters.loss)
        assert any(sample and sample.cells.owners.max() == 2 for sample in trainer.pool)
        return np.median(losses[-30:])

    run = {"init": "locomotion", "updates": 60, "pool": 4, "lessons": {"meet": 1.0, "pair_moves": [1, 1]}}
    trained = Trainer.new(load_recipe("scene", **run, optimiser={"warmup": 10, "learning_rate": 4e-4}))
    frozen = Trainer.new(load_recipe("scene", **run, optimiser={"learning_rate": 1e-30}))
    assert late_loss(trained) < 0.9 * late_loss(frozen)


@pytest.mark.parametrize(
    ("name", "controls", "runs"),
    [
        ("growing", (), {"place": (4, 6), "waves": (6, 10)}),
        ("locomotion", ("velocity",), {"place": (4, 6), "quiet": (12, 16)}),
        ("scene", ("velocity",), {"place": (4, 6), "identity": (6, 7), "quiet": (12, 16)}),
        (
            "kinship",
            ("velocity",),
            {"place": (4, 6), "identity": (6, 7), "switches": (7, 8), "brake": (8, 9), "quiet": (12, 16)},
        ),
        ("morphing", ("look",), {"place": (4, 6), "waves": (6, 14), "quiet": (22, 32)}),
        ("identity", (), {"switches": (4, 6), "identity": (16, 17)}),
        ("morphing-literal", ("look",), {}),
    ],
)
def test_a_model_gets_its_tasks_controls_and_layout(name, controls, runs):
    model = make_trainer(name).model()
    assert model.controls == controls
    assert {run: (start, stop) for run, start, stop in model.layout.runs} == {"rgba": (0, 4), **runs}


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("scene", {"loss": {"waves": [1.0]}}, r"waves \(channels 6 to 9\) and identity \(channel 6\) would overlap"),
        ("locomotion", {"architecture": {"channels": 8}}, "place .* and quiet .* would overlap"),
        ("locomotion", {"architecture": {"identity_channel": 15}}, "identity .* and quiet .* would overlap"),
        ("growing", {"architecture": {"channels": 8}}, "would not fit into 8 channels"),
        ("scene", {"architecture": {"identity_channel": 7}}, "first channel after them"),
        ("scene", {"loss": {"guide": 0}}, "loss.guide must be above 0"),
        ("identity", {"loss": {"guide": 0.1}}, "no guided channels"),
    ],
)
def test_a_channel_gets_one_job_and_is_taught_it(name, change, message):
    with pytest.raises(InputError, match=message):
        make_trainer(name, **change)


def test_a_scenes_identity_may_follow_its_waves():
    task = make_trainer("scene", loss={"waves": [1.0]}, architecture={"identity_channel": 10}).task
    lesson, walker = task.plan(None, np.random.default_rng(0))
    assert lesson.checks[-1].guide(lesson.cells.places)[0, 10 - 4] == walker.identity == lesson.cells.values[0, 10]


def test_cells_that_are_not_taught_their_place_are_not_asked_for_it():
    task = make_trainer(loss={"guide": 0}).task
    position = task.believed_position(task.seed())
    np.testing.assert_allclose(position, task.centre - task.shapes[0].offset)


@pytest.mark.parametrize("file", sorted((FIXTURES / "task-checkpoints-v1").iterdir()), ids=lambda file: file.stem)
def test_a_version_1_checkpoint_of_each_task_keeps_its_notes_and_resumes(file):
    stored = [entry and entry[1] for entry in torch.load(file, weights_only=True)["pool"]]
    trainer = load_trainer(file)
    assert any(stored)
    assert [entry and entry[1] for entry in trainer.state_dict()["pool"]] == stored
    assert trainer.model().hash != finish(trainer).hash


def resumes_exactly(trainer, file):
    while trainer.progress < 0.5:
        trainer.iterate()
    save_trainer(trainer, file)
    assert any(trainer.pool)
    return finish(load_trainer(file)).hash == finish(trainer).hash


@pytest.mark.parametrize("name", ["growing", "morphing", "identity", "locomotion-literal", "identity-c-literal"])
def test_a_task_resumes_exactly(name, tmp_path):
    assert resumes_exactly(make_trainer(name, updates=48, zero_start=True), tmp_path / "checkpoint.pt")


def test_bodies_that_are_meeting_resume_exactly(tmp_path):
    shipped = {"init": "scene", "size": 32, "margin": 28, "architecture": {"hidden": [64, 64]}}
    trainer = make_trainer("scene", **shipped, pool=2, updates=12, lessons={"meet": 1.0})
    assert resumes_exactly(trainer, tmp_path / "checkpoint.pt")
    assert any(sample.cells.owners.max() == 2 for sample in load_trainer(tmp_path / "checkpoint.pt").pool)


@dataclass
class StillSettings:
    first_steps: list[int]
    steps: list[int]
    fresh: float
    damage: float
    damage_radius: list[float]
    hopeless: float


class Still(Task[StillSettings]):
    """A user's task that has only `iterate`, and keeps its notes in a dict."""

    kind = "still"
    Settings = StillSettings
    goal_names = ()

    def start(self):
        return self.seed()

    def checks(self):
        return [Check(8, self.centred(self.shapes[0].target), 0.1, (0, 1, 2, 3), guide=self.guide(8, 8))]

    def iterate(self, batch, rng, learn):
        samples = [sample or Sample(self.start(), {"age": np.int64(0), "at": [8.0, 8.0]}) for sample in batch]
        outcomes = learn([self.lesson(sample.cells, self.code(), self.checks(), rng) for sample in samples])
        notes = [sample.memory | {"age": sample.memory["age"] + 8} for sample in samples]
        return [Sample(outcome.cells, memory) for outcome, memory in zip(outcomes, notes, strict=True)]


def test_a_users_task_with_dict_notes_trains_and_resumes(monkeypatch, tmp_path):
    monkeypatch.setitem(TASKS, "still", Still)
    trainer = make_trainer("growing", task="still")
    assert resumes_exactly(trainer, tmp_path / "checkpoint.pt")
    assert (trainer.model().task, trainer.model().controls) == ("still", ())


def test_a_users_task_names_and_teaches_a_channel_of_its_own(monkeypatch):
    class Marked(Still):
        def plan_layout(self, recipe):
            return super().plan_layout(recipe).with_run("mark", 12, 1)

        def checks(self):
            return [*super().checks(), Check(8, terms=[Hold(self.layout["mark"], -0.5, 0.3)])]

        def iterate(self, batch, rng, learn):
            return super().iterate([None] * len(batch), rng, learn)  # always from a seed

    monkeypatch.setitem(TASKS, "marked", Marked)
    model = learned("growing", 200, task="marked")
    world = nca_gym.World(model)
    world.plant(32, 32)
    world.step(None, 8)
    assert world.cells.mature().values[:, model.layout["mark"]].mean() == pytest.approx(-0.5, abs=0.2)
    with pytest.raises(InputError, match=r"mark \(channel 12\) would overlap"):
        make_trainer("growing", task="marked", loss={"waves": [1.0, 2.0]})


def test_a_lesson_with_cells_off_the_grid_is_refused(monkeypatch):
    class Astray(Still):
        def start(self):
            return self.seed().shifted(0, -40)

    monkeypatch.setitem(TASKS, "astray", Astray)
    with pytest.raises(InputError, match="grid"):
        make_trainer("growing", task="astray").iterate()
