"""Course's rooms, what opens a gate, and what its reward pays for."""

from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from scipy import ndimage

import nca_gym
from nca_gym import InputError, policies
from nca_gym.measure.tracking import SEARCH_EVERY
from nca_gym.policies.coursing import LEAST_CONTACT
from nca_gym.scoreboard import PointMasses

COURSE = "GoalNCA-Course-v0"


def put_body(env, room, form, heading):
    """Replace all tissue by a whole body in the middle of a room."""
    env.world.damage(0, 0, 10_000)
    env.add_organism(*env.episode.rooms[room], form, heading=heading)


def doors_passed(env):
    """Once the tracker has had time to find a body that was put elsewhere. The world stands still."""
    for _ in range(2 * SEARCH_EVERY):
        env.update_episode()
    return env.episode.passed


@pytest.fixture
def at_a_gate():
    env = gym.make(COURSE)
    env.reset(seed=0)
    env.episode.passed = 1
    return env, env.episode.next_door


@pytest.mark.parametrize("gap", [3, 8])
def test_two_gaps_of_the_given_width_and_a_closed_gate_join_the_rooms(gap):
    env = gym.make(COURSE, gap=gap, start="seed")
    corridors = set()
    for seed in range(80):
        env.reset(seed=seed)
        rooms, doors = env.episode.rooms, env.episode.doors
        spaces, _ = ndimage.label(~env.world.walls)
        first, second, third, last = (spaces[y, x] for x, y in rooms.astype(int))
        assert first == second != third == last
        assert (spaces == first).sum() == (spaces == last).sum() == 2 * env.room_side**2 + 6 * gap
        assert [doors[number].way @ doors[number + 1].way for number in range(3)] == [0, 0, 1]
        assert doors[1].form != doors[3].form
        corridors.add(str(rooms))
    assert len(corridors) == 16


def test_a_gate_opens_for_its_form_and_is_no_wall_after_that(at_a_gate):
    env, gate = at_a_gate
    closed = env.world.walls.sum()
    put_body(env, 1, gate.form, gate.heading)
    assert doors_passed(env) == 2
    assert closed - env.world.walls.sum() == 6 * env.room_side


@pytest.mark.parametrize("fault", ["form", "heading", "room", "wound", "debris"])
def test_a_gate_stays_shut_for_anything_less(at_a_gate, fault):
    env, gate = at_a_gate
    form = env.episode.doors[3].form if fault == "form" else gate.form
    put_body(env, 0 if fault == "room" else 1, form, gate.heading + 30 * (fault == "heading"))
    cells = env.world.cells
    middle = env.episode.rooms[1]
    if fault == "wound":
        env.world.damage(*middle, 4)
    if fault == "debris":
        scrap = cells.where(cells.in_circle(*middle, 4))
        env.world.transplant(scrap._replace(values=0.25 * scrap.values), *(env.episode.rooms[0] - middle).astype(int))
    assert doors_passed(env) == 1
    assert env.body.intact == (fault != "wound")


def test_the_doors_count_only_in_order():
    env = gym.make(COURSE)
    env.reset(seed=0)
    last = env.episode.doors[3]
    put_body(env, 3, last.form, last.heading)
    assert doors_passed(env) < 2


def test_going_to_and_fro_earns_nothing():
    env = PointMasses(gym.make(COURSE))
    env.reset(seed=0)
    signs = ([1] * 3 + [-1] * 3) * 4
    rewards = [env.step(env.unwrapped.model.command(sign, sign, sign))[1] for sign in signs]
    assert np.abs(rewards).sum() > 1
    assert sum(rewards[6:]) == pytest.approx(0, abs=0.15)


def test_the_expert_finishes_and_earns_more_than_three_doors_can():
    env = gym.make(COURSE)
    evaluation = nca_gym.evaluate_policy(policies.expert(env), env, 1, seed=0)
    assert evaluation.success_rate == 1
    assert evaluation.mean_return > 80


def test_the_dive_that_suits_a_rigid_body_kills_a_living_one():
    rigid = partial(policies.RunCourse, dives=LEAST_CONTACT)
    env = gym.make(COURSE)
    assert nca_gym.evaluate_policy(rigid(env), env, 2, seed=0).success_rate == 0
    stand_in = PointMasses(gym.make(COURSE))
    assert nca_gym.evaluate_policy(rigid(stand_in), stand_in, 1, seed=0).success_rate == 1


def test_images_show_the_form_that_a_gate_asks_for(at_a_gate):
    env, gate = at_a_gate
    marked = set()
    for form in env.model.targets:
        env.episode.doors[1] = gate._replace(form=form)
        marked.add(env.views()[0].marks.tobytes())
    assert len(marked) == len(env.model.targets)


def test_the_script_steers_a_batch():
    envs = gym.make_vec(COURSE, 4, threads=1, start="seed")
    observations, _ = envs.reset(seed=0)
    expert = policies.RunCourse(envs)
    assert np.allclose(expert.act(observations), [expert.act(observation) for observation in observations])


def test_a_model_that_does_not_turn_is_refused():
    with pytest.raises(InputError, match="controls turn"):
        gym.make(COURSE, model="locomotion")
