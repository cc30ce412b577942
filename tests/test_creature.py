"""Commanding a creature, quick samples of the shipped one's scorecard, and creatures in scenes."""

import csv
from dataclasses import replace

import numpy as np
import pytest
from conftest import ROOT

import nca_gym
from nca_gym import InputError, World
from nca_gym.measure.pose import forms_of, turn_between
from nca_gym.scenes import Cue, Performance, Scene, Seed, load_scene, record
from nca_gym.scorecards import creature as scorecard
from nca_gym.scorecards.encounters import fails_gap, fails_meeting

MODEL = nca_gym.load_model("creature")
FORMS = list(MODEL.targets)


def grown(form, heading):
    world = World(MODEL, 96, 96)
    world.plant(48, 48, heading=heading)
    world.step(form, 96)
    return world


def fit(world, form):
    return forms_of(MODEL)[form].measure(world.cells)


def test_a_command_is_the_steering_and_then_the_form():
    assert MODEL.command(1, -0.5, 7, "fish").tolist() == [1, -0.5, 1, 0, 1, 0, 0]
    np.testing.assert_array_equal(MODEL.command(), MODEL.embed("lizard"))
    several = MODEL.command([0, 1], turn=-1, form="butterfly")
    assert several.tolist() == [[0, 0, -1, 0, 0, 0, 1], [1, 0, -1, 0, 0, 0, 1]]
    assert [MODEL.form_of(MODEL.command(1, form=form)) for form in FORMS] == FORMS
    assert MODEL.form_of(np.zeros(7)) == "lizard"


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda _: MODEL.command(form="dragon"), "unknown form 'dragon'"),
        (lambda _: MODEL.command(np.nan), "NaN"),
        (lambda _: MODEL.command([0, 1], [0, 1, 1]), "one shape"),
        (lambda _: MODEL.embed_velocity(1, 0), "model.command"),
        (lambda _: World(MODEL, 8, 8).plant(4, 4, heading=np.inf), "heading"),
        (lambda walker: walker.command(1), "does not turn"),
        (lambda walker: World(walker, 8, 8).plant(4, 4, heading=90), "does not turn"),
        (lambda _: Cue(goal="fish", forward=1).embedding(MODEL), "either a goal"),
    ],
)
def test_a_mistake_is_explained(mistake, message, walker):
    with pytest.raises(InputError, match=message):
        mistake(walker)


def test_a_saved_creature_keeps_its_controls_and_its_heading(tmp_path):
    nca_gym.save_model(MODEL, tmp_path / "copy.safetensors")
    copy = nca_gym.load_model(tmp_path / "copy.safetensors")
    world = World(copy, 8, 8)
    world.plant(4, 4, 0.5, heading=90)
    assert copy.controls == ("velocity", "turn", "look")
    np.testing.assert_allclose(world.cells.values[0, 3:9], [1, 0, 0, 0.5, 0, 1], atol=1e-7)


@pytest.mark.parametrize(("form", "heading"), list(zip(FORMS, [20, 115, 200, 310], strict=True)))
def test_each_form_grows_at_its_heading_walks_an_arc_and_becomes_the_next(form, heading):
    world = grown(form, heading)
    start = fit(world, form)
    assert start.shape_error < 0.03
    assert abs(turn_between(heading, start.heading)) < 5

    following = FORMS[FORMS.index(form) - 1]
    world.step(MODEL.command(forward=1, turn=1, form=following), 144)
    end = fit(world, following)
    quarter_circle = 36 / np.pi * (1 + 1j) * np.exp(1j * np.radians(start.heading))
    assert end.shape_error < 0.03
    assert turn_between(start.heading, end.heading) == pytest.approx(90, abs=8)
    assert abs(end.pose.position - start.pose.position - quarter_circle) < 2


@pytest.mark.parametrize("identity", [0.5, 1])
def test_a_body_keeps_its_seeds_identity_through_a_cut_and_a_change_of_form(identity):
    world = World(MODEL, 64, 64)
    world.plant(32, 32, identity, heading=70)
    world.step("fish", 96)
    world = world.continued(world.cells.where(world.cells.in_circle(32, 32, 5)))
    world.step(MODEL.command(turn=1, form="ladybug"), 400)
    held = world.cells.mature().values[:, MODEL.layout["identity"]]
    assert np.abs(held - identity).mean() < 0.1


def test_sideways_is_to_the_bodys_right():
    world = grown("ladybug", 90)
    world.step(MODEL.command(sideways=1, form="ladybug"), 160)
    assert fit(world, "ladybug")[:2] == pytest.approx((38, 48), abs=1.5)


def test_a_piece_regrows_the_body():
    world = grown("lizard", 0)
    world = world.continued(world.cells.where(world.cells.in_circle(56, 47, 5)))
    assert fit(world, "lizard").shape_error > 0.6
    world.step("lizard", 200)
    assert fit(world, "lizard").shape_error < 0.05


def test_it_passes_a_gap_and_survives_a_meeting():
    assert not fails_gap(MODEL, "fish", 0)
    assert not fails_meeting(MODEL, "ladybug", 0)


@pytest.fixture
def fish(monkeypatch):
    """The creature with only one form, under a scorecard of few and short trials."""
    for name, value in {"TRIALS_PER_RUN": 2, "LONG_STEPS": 400, "HELD_STEPS": 80, "MUDDLED_STEPS": 200}.items():
        monkeypatch.setattr(scorecard, name, value)
    return replace(MODEL, targets={"fish": MODEL.targets["fish"]}, goals={"fish": MODEL.goals["fish"]})


def test_the_scorecard_passes_a_good_creature_and_names_its_forms(fish):
    card = nca_gym.evaluate_model(fish, runs=1)
    assert not card.poor
    assert card["corner"] < 0.03 and card["speed"] < 0.1 and card["turn"] < 0.1
    assert card["clones"] == card["piece"] == card["halves"] == card["gap"] == 0
    assert card.as_dict()["forms"]["fish"]["corner"] == pytest.approx(card["corner"], rel=1e-3)
    assert "fish" in str(card).splitlines()[0]


def test_the_scorecard_fails_a_rule_that_only_dies(fish):
    weights = {name: np.zeros(shape) for name, shape in MODEL.architecture.weight_shapes.items()}
    weights["layers.1.bias"][0] = 1
    weights["layers.2.weight"][3, 0] = -1
    card = nca_gym.evaluate_model(replace(fish, weights=weights), runs=1)
    assert all(score.value >= 1 for score in card.scores if score.key != "clones")


def test_creatures_of_four_forms_share_a_scene(tmp_path):
    scene = load_scene(ROOT / "examples" / "creatures.toml")
    performance = Performance(scene)
    record(performance, tmp_path / "film.gif", every=scene.steps)
    census = performance.census()
    assert census.intact == census.bodies == 4
    rows = list(csv.DictReader((tmp_path / "film.csv").read_text(encoding="utf-8").splitlines()))
    assert sorted(row["look"] for row in rows) == sorted(FORMS)
    assert [float(row["heading"]) for row in rows] == [organism.heading for organism in census.organisms]


def test_a_creature_in_a_scene_is_judged_against_the_form_it_was_last_asked_for():
    cues = (Cue(form="fish"), Cue(time=96, turn=1), Cue(time=168, form="ladybug"))
    scene = Scene(model="creature", height=64, width=64, steps=169, seeds=(Seed(x=32, y=32, heading=90, cues=cues),))
    performance = Performance(scene)
    for _ in range(167):
        performance.advance(1)
    (fish,) = performance.census().organisms
    assert (fish.look, fish.fate) == ("fish", "intact")
    assert fish.heading == pytest.approx(135, abs=6)
    (changing,) = performance.advance().census().organisms
    assert changing.look == "ladybug"
    assert changing.shape_error > 0.3  # it is still nearly a fish
