"""The page in Chromium: its rule against the kernel, and its controls under a mouse, keys and a finger."""

import dataclasses
import json
import re
import shutil

import av
import numpy as np
import pytest
from conftest import random_model
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import nca_gym
from nca_gym.formats.files import ASSETS, shipped_names
from nca_gym.measure.bodies import find_bodies
from nca_gym.measure.pose import forms_of, turn_between
from nca_gym.measure.protocol import HEALING_STEPS
from nca_gym.viz.frames import enlarge

SHIPPED = [nca_gym.load_model(name) for name in shipped_names(ASSETS / "models", ".safetensors")]
ONE_OF_EACH_ARCHITECTURE = list({model.architecture: model for model in SHIPPED}.values())
ODD_ARCHITECTURE = nca_gym.Architecture(
    channels=7, goal_channels=2, hidden=(5, 9, 3), learned_perception=True, output_bias=True, fire_rate=0.5, clamp=1
)
DESKTOP = {"viewport": {"width": 1000, "height": 640}}
PHONE = {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True}

expect.set_options(timeout=30_000)


class Player:
    """A page that has just been reset and paused. It takes steps, and draws, only when it is told to."""

    def __init__(self, page, model):
        self.page = page
        self.model = model
        page.evaluate("""async () => {
            Object.assign(window, await import("page/main.js"));
            clock.paused = true;
            await clock.betweenSteps(() => playground.restart());
            window.nextFrame = requestAnimationFrame.bind(window);
            await new Promise((resolve) => {
                window.requestAnimationFrame = (draw) => resolve(window.draw = draw);
            });
        }""")

    def step(self, steps):
        self.page.evaluate("async (steps) => { while (steps--) await clock.step(); }", steps)

    def draw(self):
        """Enough frames for the controls to be brought up to date."""
        self.page.evaluate("() => clock.betweenSteps(() => { for (let frame = 0; frame < 4; frame++) draw(); })")

    def read(self, expression):
        return self.page.evaluate(f"clock.betweenSteps(() => {expression})")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def click(self, name):
        self.draw()
        self.button(name).click()

    def pixel(self, x, y):
        box = self.page.locator("#grid").bounding_box()
        cell = box["width"] / self.read("playground.size")
        return box["x"] + (x + 0.5) * cell, box["y"] + (y + 0.5) * cell

    def drag(self, tool, *points):
        self.click(tool)
        self.page.mouse.move(*self.pixel(*points[0]))
        self.page.mouse.down()
        for point in points[1:]:
            self.page.mouse.move(*self.pixel(*point))
        self.page.mouse.up()

    def demonstrate(self, name):
        self.click(name)
        self.page.evaluate("""async () => {
            clock.paused = true;
            do await clock.step(); while (playground.script);
        }""")

    @property
    def centre(self):
        return np.array(self.read("[playground.chosen.centre.x, playground.chosen.centre.y]"))

    def grids(self):
        """As World.state and World.owners."""
        size = self.read("playground.size")
        rows = self.read(
            """JSON.stringify(playground.world.cells.map((spot) => {
                const { world, model } = playground;
                const values = model.channelRuns.map((_, channel) => world.valueAt(spot, channel));
                return [world.xOf(spot), world.yOf(spot), world.owners[spot], ...values];
            }))"""
        )
        rows = np.array(json.loads(rows))
        x, y, owner = rows[:, :3].astype(int).T
        state = np.zeros((self.model.architecture.channels, size, size))
        state[:, y, x] = rows[:, 3:].T
        owners = np.zeros((size, size), int)
        owners[y, x] = owner
        return state, owners

    def world(self):
        state, _ = self.grids()
        world = nca_gym.World(self.model, *state.shape[1:])
        world.state = state
        return world

    def shape_errors(self):
        """Of each body, as Python finds them. There must be no debris."""
        bodies, debris = find_bodies(self.world().cells, nca_gym.Shape(self.model.target))
        assert debris < 0.01
        return [body.shape_error for body in bodies]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None:
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])


@pytest.fixture
def open_page(browser):
    """Opens blank pages, which are offline and must log no error."""
    errors = []

    def opened(screen):
        page = browser.new_page(offline=True, **screen)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: errors.append(message.text) if message.type == "error" else None)
        return page

    yield opened
    for context in browser.contexts:
        context.close()
    assert not errors


@pytest.fixture
def play(open_page, tmp_path):
    def played(model, screen=DESKTOP, size=None):
        nca_gym.save_page(model, tmp_path / "page.html", size=size)
        page = open_page(screen)
        page.goto((tmp_path / "page.html").as_uri())
        return Player(page, nca_gym.load_model(model))

    return played


def assert_follows_the_kernel(player, steps, painted):
    """Two organisms that meet each other, a wall and the edge, and are cut, while 70% of cells fire."""
    model = player.model
    size = player.read("playground.size")
    names = list(model.goals) or [None]
    goals = np.array([model.embed(names[-1]), model.embed(names[len(names) // 2]), model.embed(names[0])])
    identity = None if model.architecture.identity_channel is None else 0.5
    field = nca_gym.Field(goals[[[0, 1], [2, 0]]], left=3, top=9, spacing=8) if painted else None

    world = nca_gym.World(model, size, size)
    world.walls = np.pad(np.ones((2, 20), bool), [(24, size - 26), (0, size - 20)])
    by_owner = {world.plant(7, 18): goals[0], world.plant(23, 16, identity): goals[1]}
    world.step(field or by_owner, steps - 5, fire_rate=0.7)
    world.damage(10, 15, 4)
    world.step(field or by_owner, 5, fire_rate=0.7)

    player.page.evaluate(
        """async ([embeddings, painted, steps]) => {
            const goals = embeddings.map((embedding) => playground.model.customGoal(embedding));
            playground.clear();
            playground.fireRate = 0.7;
            playground.buildWalls(playground.spotsWhere((x, y) => x < 20 && y >= 24 && y < 26));
            playground.plant({ x: 7, y: 18 }).command(goals[0]);
            playground.plant({ x: 23, y: 16 }, 0.5).command(goals[1]);
            if (painted) {
                playground.paint(playground.spotsWhere(() => true), goals[0]);
                playground.paint(playground.spotsWhere((x, y) => x >= 11 && y < 17), goals[1]);
                playground.paint(playground.spotsWhere((x, y) => x < 11 && y >= 17), goals[2]);
            }
            for (let step = 0; step < steps - 5; step++) await clock.step();
            playground.cut(playground.disc({ x: 10, y: 15 }, 4));
            for (let step = 0; step < 5; step++) await clock.step();
        }""",
        [goals.tolist(), painted, steps],
    )
    state, owners = player.grids()
    assert np.bincount(world.cells.owners)[1:].min() > 30
    np.testing.assert_array_equal(owners, world.owners)
    np.testing.assert_allclose(state, world.state, rtol=0, atol=1e-3)


@pytest.mark.parametrize("model", ONE_OF_EACH_ARCHITECTURE, ids=lambda model: f"{model.task}-{model.hash}")
def test_the_rule_is_the_kernels(model, play):
    player = play(model, size=40)
    assert_follows_the_kernel(player, 50, painted=False)
    if model.goals:
        assert_follows_the_kernel(player, 50, painted=True)


def test_an_untrained_rule_of_odd_widths_is_the_kernels(play):
    model = dataclasses.replace(
        random_model(ODD_ARCHITECTURE, seed=0), goals={"a": [1, -1], "b": [0, 1]}, targets={"all": np.ones((40, 40, 4))}
    )
    player = play(model, size=40)
    assert_follows_the_kernel(player, 25, painted=False)
    assert np.abs(player.grids()[0]).max() == 1


@pytest.mark.parametrize("name", ["locomotion", "locomotion-paper"])
def test_a_drawn_path_is_walked(name, play):
    player = play(name)
    player.step(64)
    player.drag("Path", (48, 48), (58, 48), (58, 38))
    player.step(80)
    np.testing.assert_allclose(player.centre, (57, 47), atol=2.5)
    player.step(96)
    np.testing.assert_allclose(player.centre, (58, 38), atol=1.5)


def test_keys_steer_and_work_the_tools(play):
    player = play("locomotion")
    keyboard = player.page.keyboard
    player.step(64)
    start = player.centre
    keyboard.down("ArrowRight")
    keyboard.down("ArrowUp")
    player.step(48)
    keyboard.up("ArrowRight")
    keyboard.up("ArrowUp")
    player.step(24)
    np.testing.assert_allclose(player.centre - start, (6, -6), atol=1)

    player.button("Plant").press("Enter")
    for key in ["Shift+ArrowLeft"] * 10 + ["Enter", "s", "h"]:
        keyboard.press(key)
    np.testing.assert_allclose(player.centre, (28, 48), atol=1)
    assert player.read("[playground.organisms.size, playground.world.time, playground.channel]") == [2, 137, 0]
    keyboard.press("r")
    assert player.read("playground.organisms.size") == 1


def test_a_finger_steers_on_a_phone_where_all_fits_the_width(play):
    player = play("locomotion", PHONE)
    player.step(64)
    player.page.touchscreen.tap(*player.pixel(40, 54))
    player.step(96)
    np.testing.assert_allclose(player.centre, (40, 54), atol=1)
    assert player.read("document.documentElement.scrollWidth") == 360
    expect(player.button("Erase")).to_be_in_viewport(ratio=1)


def test_cutting_walls_and_erasing_change_the_cells_under_the_pointer(play):
    player = play("locomotion")
    player.step(64)
    player.drag("Cut", (30, 48), (66, 48))
    assert not player.grids()[1][46:51].any()
    player.drag("Wall", (48, 30), (48, 66))
    player.step(16)
    assert not player.grids()[1][:, 47:50].any()
    player.drag("Erase", (48, 30), (48, 66))
    player.step(16)
    assert player.grids()[1][:, 48].any()


def test_a_lizard_is_divided_by_hand_and_each_half_is_then_steered_alone(play):
    player = play("locomotion")
    player.step(96)
    for goal, x in [("left", 40), ("right", 56)]:
        player.click("Paint")
        player.click(goal)
        player.drag("Paint", (x, 32), (x, 64))
    player.step(120 + HEALING_STEPS)
    assert np.array(player.shape_errors()) == pytest.approx([0, 0], abs=0.05)

    heights = "[...playground.organisms.values()].map((organism) => organism.centre.y)"
    before = np.array(player.read(heights))
    player.drag("Steer", player.centre + np.array([0, -8]))
    player.step(72)
    assert player.read(heights) - before == pytest.approx([-8, 0], abs=1.5)


def test_a_chimera_is_painted_by_hand_and_a_slider_sets_the_embedding(play):
    player = play("morphing", size=48)
    player.click("smiley")
    player.click("Paint")
    player.click("ladybug")
    player.drag("Paint", (32, 4), (32, 44), (42, 44), (42, 4))
    player.step(80)
    picture = np.moveaxis(player.grids()[0][:4, 4:44, 4:44], 0, -1)
    for name, side in [("smiley", np.s_[:, :17]), ("ladybug", np.s_[:, 24:])]:
        assert np.abs(picture - player.model.targets[name])[side].mean() < 0.05

    player.click("Choose")
    player.page.get_by_text("Raw embedding").click()
    player.page.get_by_role("slider", name="3", exact=True).fill("0.5")
    expected = player.model.embed("smiley").copy()
    expected[2] = 0.5
    assert player.read("playground.chosen.goal.embedding") == expected.tolist()


@pytest.mark.parametrize(
    ("demo", "bodies", "words"),
    [("Regrow", 1, "No cell has a plan"), ("Divide", 2, "regrown"), ("Squeeze", 1, "It is through")],
)
def test_the_rough_demonstrations_end_with_intact_lizards(demo, bodies, words, play):
    player = play("locomotion")
    player.demonstrate(demo)
    errors = player.shape_errors()
    assert len(errors) == player.read("playground.organisms.size") == bodies
    assert max(errors) < 0.05
    assert words in player.read("playground.caption")


def test_every_demonstration_ends_even_for_a_rule_that_only_dies(play):
    model = nca_gym.load_model("scene")
    weights = {name: np.zeros(shape) for name, shape in model.architecture.weight_shapes.items()}
    weights["layers.1.bias"][0] = 1
    weights["layers.2.weight"][3, 0] = -1
    player = play(dataclasses.replace(model, weights=weights, controls=("velocity", "look")))
    names = player.page.locator("#demos button").all_inner_texts()
    assert len(names) == 8
    for name in names:
        player.demonstrate(name)
        assert "has died" in player.read("playground.notice")


def test_leaving_the_grid_and_dying_are_reported_with_a_way_to_start_again(play):
    player = play("locomotion", size=32)
    player.step(40)
    player.click("left")
    player.step(400)
    player.draw()
    expect(player.page.get_by_role("alert")).to_contain_text("The organism has left the grid.")

    player.click("Start again")
    player.click("Pause")
    player.read("playground.restart()")
    player.draw()
    expect(player.page.get_by_role("alert")).to_be_hidden()
    player.drag("Cut", (16, 16))
    player.draw()
    expect(player.page.get_by_role("alert")).to_contain_text("The organism has died.")


def test_a_flood_is_reported_and_frames_are_drawn_during_its_steps(play):
    architecture = dataclasses.replace(ODD_ARCHITECTURE, hidden=(512, 512), fire_rate=1)
    model = random_model(architecture, seed=0, gain=0.01)
    player = play(dataclasses.replace(model, weights=model.weights | {"layers.2.bias": np.ones(7)}), size=48)
    player.read("playground.spotsWhere(() => true).forEach((spot) => playground.world.plant(spot, 1, 1))")
    order = "Promise.race([clock.step().then(() => 'step'), new Promise(nextFrame).then(() => 'frame')])"
    assert player.page.evaluate(order) == "frame"
    assert player.read("playground.notice") == "The organism is growing out of control."


@pytest.mark.parametrize(
    ("name", "tools", "goals", "taught"),
    [
        ("scene", "Steer Path Cut Plant Paint Wall Erase", 5, "4 5 6"),
        ("morphing-paper", "Choose Cut Plant Paint Wall Erase", 10, "4 5 6 7 8 9"),
        ("identity-c", "Cut Plant Wall Erase", 0, "16"),
        ("creature", "Steer Path Cut Plant Paint Wall Erase", 4, "4 5 6 7 8 9 10 11 12 13 14 15"),
    ],
)
def test_it_shows_only_the_controls_that_the_model_has(name, tools, goals, taught, play):
    player = play(name)
    page = player.page
    assert page.locator("#tools button").all_inner_texts() == tools.split()
    assert page.locator("#taught-channels button").all_inner_texts() == taught.split()
    assert page.locator("#goals button").count() == goals
    assert page.locator("#goals img").count() == goals * ("look" in player.model.controls)
    assert page.get_by_text("Raw embedding").is_visible() == bool(goals)
    player.click("Plant")
    player.draw()
    assert page.locator("#identity").is_visible() == ("identity" in player.model.layout)
    assert page.locator("#heading").is_visible() == ("turn" in player.model.controls)


@pytest.mark.parametrize("channel", [None, 7])
def test_a_saved_picture_is_what_python_renders(channel, play):
    player = play("locomotion")
    player.step(40)
    if channel:
        player.click("Channel 7, emerged in training")
    with player.page.expect_download() as download:
        player.click("Save a picture")
    saved = np.array(Image.open(download.value.path()).convert("RGB"), int)
    world = player.world()
    on_cells = enlarge(world.owners > 0, 8)
    np.testing.assert_allclose(saved[on_cells], world.render(8, channel=channel)[on_cells], atol=2)


def test_a_notebook_embeds_a_page_that_runs_and_saves_a_film(open_page, walker):
    page = open_page(DESKTOP)
    page.set_content(nca_gym.show_page(walker)._repr_html_())
    frame = page.frame_locator("iframe")
    frame.get_by_role("button", name="Record a film").click()
    expect(frame.locator("#film")).to_contain_text(re.compile(r"\([1-9]"))
    with page.expect_download() as download:
        frame.locator("#film").click()
    with av.open(str(download.value.path())) as film:
        frames = [frame.to_ndarray(format="rgb24") for frame in film.decode(video=0)]
    assert frames[0].shape == (768, 768, 3)
    assert np.abs(frames[-1].astype(int) - frames[0]).max() > 50  # it has grown


def test_names_stay_text(play, walker):
    name = "</script><!--<script>throw 1</script><img src=x onerror='throw 2'>\"'&amp;${1}\\"
    names = [name, "__proto__"]
    model = dataclasses.replace(
        walker,
        task=name,
        controls=("look",),
        goals=dict.fromkeys(names, np.zeros(4)),
        targets=dict.fromkeys(names, walker.target),
        layout=walker.layout.with_run(name, 8, 1),
    )
    player = play(model, PHONE)
    assert player.page.locator("#name").text_content() == name
    assert player.page.locator("#goals button").all_text_contents() == names
    assert player.button(f"Channel 8, taught: {name}").count() == 1
    assert player.read("document.documentElement.scrollWidth") == 360
    player.demonstrate("Chimera")
    player.draw()
    assert name in player.page.locator("#hint").text_content()


def creature_fits(player, form):
    """Each body on the page, measured in Python against a form."""
    bodies, _ = find_bodies(player.world().cells, {form: forms_of(player.model)[form]})
    return bodies


def test_a_creature_is_planted_at_a_heading_turned_by_keys_and_changes_form_on_its_way(play):
    player = play("creature")
    keyboard = player.page.keyboard
    player.read("playground.clear()")
    player.click("Plant")
    player.draw()
    player.page.locator("#heading").fill("90")
    player.drag("Plant", (40, 30))
    player.click("ladybug")
    player.step(96)
    keyboard.down("ArrowUp")
    keyboard.down("ArrowLeft")
    player.step(144)
    keyboard.up("ArrowUp")
    keyboard.up("ArrowLeft")
    (body,) = creature_fits(player, "ladybug")
    assert body.is_intact
    assert turn_between(0, body.heading) == pytest.approx(0, abs=10)
    np.testing.assert_allclose(body.position, (51.5, 41.5), atol=2)

    player.drag("Steer", (52, 70))
    player.step(64)
    keyboard.press("2")
    player.step(320)
    player.draw()
    (body,) = creature_fits(player, "fish")
    assert body.is_intact
    assert body.heading == pytest.approx(100, abs=25)
    np.testing.assert_allclose(player.centre, (52, 70), atol=1.5)
    expect(player.button("fish")).to_have_attribute("aria-pressed", "true")


@pytest.mark.parametrize(("demo", "bodies", "words"), [("Divide", 2, "regrown"), ("Squeeze", 1, "It is through")])
def test_the_creatures_rough_demonstrations_end_with_intact_bodies(demo, bodies, words, play):
    player = play("creature")
    player.demonstrate(demo)
    assert [body.is_intact for body in creature_fits(player, "lizard")] == [True] * bodies
    assert words in player.read("playground.caption")
