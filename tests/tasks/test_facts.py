"""Computed optima against reference figures, plain dynamic programming and simulation."""

import itertools
import tomllib
from collections import defaultdict
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

import lcs_gym
from lcs_gym import OutOfReachWarning

MAZES = tomllib.loads(Path(lcs_gym.__file__).parent.joinpath("mazes", "maps.toml").read_text())


def custom(layout, **options):
    return gym.make("CustomMaze-v0", layout=layout, **options).unwrapped


@pytest.mark.parametrize("name", [name for name in MAZES if "figures" in MAZES[name]])
def test_a_registered_maze_has_its_reference_figures(name):
    task = gym.make(f"{name}-v0").unwrapped
    assert MAZES[name]["figures"] == {
        "cells": task.facts.cells,
        "perceptions": task.facts.perceptions,
        "shortest": round(task.shortest_steps, 4),
        "optimal": round(task.optimal_steps, 4),
        "random": round(task.random_steps, 2),
    }


def observed_model(task):
    """Each empty cell's view and successors (None for food), learned through reset and step."""
    views, successors = {}, defaultdict(list)
    for cell in np.argwhere(np.isin([list(row) for row in task.grid.rows], [".", "S"])).tolist():
        for action in range(task.action_space.n):
            views[tuple(cell)] = task.reset(options={"start": cell})[0].tobytes()
            ate = task.step(action)[2]
            successors[tuple(cell)].append(None if ate else task.position)
    return views, successors


def best_with_memory(task):
    """Value iteration over every multiset of cells that a history can leave possible."""
    views, successors = observed_model(task)

    def split(cells):
        groups = defaultdict(list)
        for cell in sorted(filter(None, cells)):
            groups[views[cell]].append(cell)
        return [tuple(group) for group in groups.values()]

    outcomes, pending = {}, split(task.starts)
    while pending:
        if (belief := pending.pop()) not in outcomes:
            outcomes[belief] = [split(c) for c in zip(*map(successors.get, belief), strict=True)]
            pending += itertools.chain(*outcomes[belief])
    values, previous = dict.fromkeys(outcomes, 0), None
    while values != previous:
        previous = values
        values = {
            belief: len(belief) + min(sum(map(previous.get, after)) for after in choices)
            for belief, choices in outcomes.items()
        }
    return sum(map(values.get, split(task.starts))) / len(task.starts)


def best_without_memory(task):
    """Try every table from views to unblocked actions."""
    views, successors = observed_model(task)
    choices = {views[c]: [a for a, to in enumerate(successors[c]) if to != c] or [0] for c in views}
    assume(np.prod([float(len(actions)) for actions in choices.values()]) < 5000)

    def steps(policy, cell):
        for count in range(1, len(views) + 1):
            if (cell := successors[cell][policy[views[cell]]]) is None:
                return count
        return np.inf

    policies = (dict(zip(choices, p, strict=True)) for p in itertools.product(*choices.values()))
    return min(sum(steps(p, cell) for cell in task.starts) for p in policies) / len(task.starts)


@st.composite
def small_mazes(draw):
    """Random maps in which some cells look alike; many are mirrored, which makes memory matter."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    while True:
        cells = rng.choice(list(".....OO"), rng.integers([1, 3], [4, 7]))
        if rng.random() < 0.6:
            cells = np.hstack([cells, cells[:, -2::-1]])
        cells.flat[rng.integers(cells.size)] = "F"
        if rng.random() < 0.2:
            cells.flat[rng.integers(cells.size, size=4)] = "S"
        try:
            task = custom(cells, torus=rng.random() < 0.2, moves=rng.choice([4, 8]))
        except ValueError:
            continue
        if task.facts.perceptions < task.facts.cells:
            return task


@settings(derandomize=True, max_examples=100, deadline=None)
@given(small_mazes())
def test_optimal_steps_agree_with_value_iteration(task):
    assert task.shortest_steps <= task.optimal_steps == best_with_memory(task)


@settings(derandomize=True, max_examples=60, deadline=None, suppress_health_check=list(HealthCheck))
@given(small_mazes())
def test_needs_memory_agrees_with_trying_every_reactive_policy(task):
    assert task.needs_memory == (best_without_memory(task) > task.optimal_steps)


def test_look_alike_cells_need_not_make_memory_necessary():
    woods2, woods101 = (gym.make(name).unwrapped for name in ("Woods2-v0", "Woods101-v0"))
    assert woods2.facts.perceptions < woods2.facts.cells and woods2.needs_memory is False
    assert woods101.needs_memory is True


@pytest.mark.parametrize("length", [20, 1500], ids=["dense", "conjugate gradients"])
def test_a_random_walk_down_a_corridor(length):
    task = custom(["F" + "." * (length - 1) + "S"], moves=4, body={"move": 0})
    assert task.random_steps == pytest.approx(2 * length * (length + 1))


@pytest.mark.parametrize(
    "task_id, options, limit",
    [
        ("Wood1-v0", {}, 20),
        ("Tolman1-v0", {"body": {"start": 30}, "slip": 0.3}, 50),
        ("Maze4-v0", {"reward": "food"}, 15),
        ("Hunger-v0", {}, 30),
        ("Multiplexer6-v0", {"questions": 25}, 1000),
    ],
)
def test_random_return_agrees_with_simulation(task_id, options, limit):
    env = gym.make(task_id, max_episode_steps=limit, **options)
    rng, returns = np.random.default_rng(0), []
    env.reset(seed=0)
    for actions in rng.integers(env.action_space.n, size=(2500, min(limit, 50))).tolist():
        env.reset()
        returns.append(0.0)
        for action in actions:
            _, reward, terminated, truncated, _ = env.step(action)
            returns[-1] += reward
            if terminated or truncated:
                break
    error = np.std(returns) / 50
    assert env.unwrapped.random_return(limit) == pytest.approx(np.mean(returns), abs=4 * error)


def test_random_return_of_one_step_and_of_a_whole_life():
    assert custom(["SF"], moves=4).random_return(1) == pytest.approx((0.98 - 3 * 0.03) / 4)
    assert custom(["SF"], moves=4).random_return() == pytest.approx(0.98 - 3 * 0.03)


def test_an_optimum_that_no_longer_holds_is_none():
    plain, slippery, noisy, fed, weak = (
        gym.make("Maze4-v0", **options).unwrapped
        for options in (
            {},
            {"slip": 0.1},
            {"noise": 0.1},
            {"reward": "food"},
            {"body": {"start": 6}},
        )
    )
    assert (plain.optimal_return, fed.optimal_return) == (pytest.approx(1 - 0.02 * 3.5), 1)
    for task in (slippery, noisy):
        assert task.optimal_steps is task.optimal_return is task.needs_memory is None
        assert task.random_steps == plain.random_steps and not task.deterministic
    assert slippery.shortest_steps is None and noisy.shortest_steps == 3.5
    assert weak.optimal_return is None


def test_a_million_cells_work_and_say_what_is_out_of_reach():
    task = custom(["F" + "." * 999] + ["." * 1000] * 999, body={"move": 0})
    rows, columns = np.indices((1000, 1000))
    assert task.shortest_steps == np.maximum(rows, columns).sum() / 999_999
    with pytest.warns(OutOfReachWarning, match="optimal_steps is out of reach"):
        assert task.optimal_steps is None
    assert task.optimal_return is None
    task.reset(options={"start": (1, 1)})
    assert task.step(7)[2]
