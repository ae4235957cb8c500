"""The body, and how an animal moves and perceives in a grid."""

from collections import Counter

import gymnasium as gym
import numpy as np
import pytest

from lcs_gym import Body

NORTH, NORTH_EAST, EAST, SOUTH_EAST, SOUTH, SOUTH_WEST, WEST, NORTH_WEST = range(8)


def started(task_id, start=None, **options):
    env = gym.make(task_id, **options)
    return env, env.reset(seed=0, options=start and {"start": start})[0]


def bits(observation):
    return "".join(str(int(bit)) for bit in observation[:-2])


def test_perception_runs_clockwise_from_north():
    _, observation = started("CustomMaze-v0", layout=["BO.", ".SF", "..B"])
    assert bits(observation) == "10 00 11 01 00 00 00 01".replace(" ", "")


def test_a_map_with_q_or_g_has_three_bits_a_cell():
    _, observation = started("CustomMaze-v0", layout=["GOQ", ".SF", "..B"])
    assert bits(observation) == "010 011 110 001 000 000 000 111".replace(" ", "")


def test_outside_is_obstacle_unless_the_map_is_a_torus():
    flat, observation = started("CustomMaze-v0", layout=["S.F"])
    assert bits(observation) == "1010" + "00" + "10" * 5
    assert flat.step(WEST)[1:3] == (-0.03, False)
    ring, _ = started("CustomMaze-v0", layout=["S.F"], torus=True)
    assert ring.step(WEST)[1:3] == (0.98, True)


@pytest.mark.parametrize(
    "reward, expected", [("energy", [-0.03, -0.02, -0.02, 0.98]), ("food", [0, 0, 0, 1])]
)
def test_a_bump_two_moves_and_a_meal(reward, expected):
    env, _ = started("Tolman1-v0", reward=reward)
    steps = [env.step(action) for action in (1, 0, 0, 3)]
    assert [step[1] for step in steps] == expected
    assert [step[4]["energy"] for step in steps] == [197, 195, 193, 291]
    assert [step[2] for step in steps] == [step[4]["is_success"] for step in steps] == [0, 0, 0, 1]
    assert bits(steps[-1][0]) == "1010" + "0000" + "10" * 4
    assert env.reset()[1]["energy"] == 200


def test_vital_is_0_at_exactly_the_threshold():
    env, _ = started("Tolman1-v0", body={"start": 154})
    assert [env.step(action)[4] for action in (0, 2)] == [
        {"energy": 152, "vital": 1, "is_success": False},
        {"energy": 150, "vital": 0, "is_success": False},
    ]


def test_energy_stays_between_0_and_the_capacity():
    env, _ = started("Tolman1-v0", body=Body(start=4))
    assert not env.step(1)[2]
    _, _, terminated, truncated, info = env.step(1)
    assert (terminated, truncated, info["energy"], info["is_success"]) == (True, False, 0, False)
    env, _ = started("Wood1-v0", (0, 3), body={"start": 399})
    assert env.step(SOUTH)[4]["energy"] == 400


def test_truncation_at_50_steps_is_no_success():
    env, _ = started("Tolman1-v0")
    steps = [env.step(1) for _ in range(50)]
    assert [step[3] for step in steps] == [False] * 49 + [True]
    assert (steps[-1][2], steps[-1][4]["is_success"]) == (False, False)


@pytest.mark.parametrize(
    "moves, sides", [(8, [(1, 1), (1, 3)]), (4, [(2, 1), (2, 3)])], ids=["8 moves", "4 moves"]
)
def test_a_slip_goes_to_either_neighbouring_direction(moves, sides):
    layout = ["F....", ".....", "..S..", "....."]
    env, _ = started("CustomMaze-v0", layout=layout, moves=moves, slip=0.3)
    reached = Counter()
    for _ in range(4000):
        env.reset()
        env.step(0)
        reached[env.unwrapped.position] += 1 / 4000
    assert reached == pytest.approx({(1, 2): 0.7, sides[0]: 0.15, sides[1]: 0.15}, abs=0.025)


def test_noise_flips_perception_bits_and_spares_the_body():
    _, clean = started("Tolman1-v0")
    env, _ = started("Tolman1-v0", noise=0.1)
    flips = np.mean([env.reset()[0] != clean for _ in range(4000)], axis=0)
    assert flips[:-2] == pytest.approx(0.1, abs=0.02)
    assert not flips[-2:].any()


@pytest.mark.parametrize(
    "options, message",
    [
        ({"slip": 1.5}, "slip is 1.5; expected a number from 0 to 1"),
        ({"noise": float("nan")}, "noise is nan"),
        ({"moves": 6}, "moves is 6; expected one of 8, 4"),
        ({"reward": "sparse"}, "reward is 'sparse'"),
        ({"torus": "no"}, "torus is 'no'; expected True or False"),
        ({"body": {"move": 2}}, "move is 2; .* costs are negative"),
        ({"body": {"start": 500}}, "start is 500; .* capacity, 400"),
        ({"body": {"food": "a lot"}}, "food is 'a lot'"),
        ({"body": 200}, "body is 200"),
    ],
)
def test_a_bad_setting_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        gym.make("Wood1-v0", **options)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"start": (1, 1)}, "holds 'O'"),
        ({"start": (1, 3)}, "holds 'F'"),
        ({"start": (-1, 0)}, "row is -1"),
        ({"start": (0, 5)}, "column is 5"),
        ({"start": 3}, "a pair"),
        ({"energy": 0}, "is 0; it must be above 0"),
    ],
)
def test_a_bad_start_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        gym.make("Wood1-v0").reset(options=options)
