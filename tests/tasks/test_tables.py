"""The recipe in the docstring of `lcs_gym.tables`, followed to the letter, against the tasks."""

import gymnasium as gym
import numpy as np
import pytest

from lcs_agents.training.compiled import TABLE_ENVS
from lcs_gym import TASKS
from lcs_gym.tables import GridTables


def with_body(t, bits, energy):
    body = [energy > t.body.threshold, energy / t.body.capacity] if t.observe_body else []
    return np.array([*bits, *body], np.float32).tolist()


def grid_episode(t, draw, actions):
    def observe():
        bits = [bit ^ (t.noise > 0 and draw() < t.noise) for bit in t.perception[cell]]
        return with_body(t, bits, energy)

    cell = t.starts[int(draw() * len(t.starts))]
    several = len(t.start_energies) > 1
    energy = t.start_energies[int(draw() * len(t.start_energies)) if several else 0]
    yield observe()
    for action in actions:
        if t.slip > 0 and (u := draw()) < t.slip:
            action = (action + (-1 if u < t.slip / 2 else 1)) % t.next_cell.shape[1]
        target = t.next_cell[cell, action]
        change = (t.body.bump if target == cell else t.body.move) + t.meal[target]
        reward = (t.meal[target] if t.food_reward else change) / t.body.food
        cell, energy = target, min(max(energy + change, 0), t.body.capacity)
        yield observe(), reward, t.ends[cell] or energy <= 0, t.ends[cell]


def multiplexer_episode(t, draw, actions):
    def ask():
        draws = [int(draw() * 2**53) for _ in range(0, t.n_bits, 53)]
        return [draws[i // 53] >> (i % 53) & 1 for i in range(t.n_bits)]

    question, energy = ask(), t.body.start
    yield with_body(t, question, energy)
    for asked, action in enumerate(actions, 1):
        address = int("".join(str(question[i]) for i in t.address_positions), 2)
        reward = action == question[t.data_positions[address]]
        energy = min(max(energy + (t.body.right if reward else t.body.wrong), 0), t.body.capacity)
        terminated = asked >= t.questions or energy <= 0
        question = question if terminated else ask()
        yield with_body(t, question, energy), reward, terminated, energy >= t.body.start


@pytest.mark.parametrize(
    "task_id, options",
    [
        ("Wood1-v0", {}),
        ("Woods2-v0", {"slip": 0.3, "noise": 0.1}),
        ("Tolman1-v0", {"reward": "food", "observe_body": False, "body": {"start": 21.5}}),
        ("Hunger-v0", {"slip": 0.5}),
        ("Multiplexer6-v0", {}),
        ("Multiplexer70-v0", {"questions": 25, "order": "wilson"}),
        ("Multiplexer264-v0", {"questions": 3, "observe_body": False}),
    ],
)
def test_the_tables_reproduce_the_task_bit_for_bit(task_id, options):
    task, rng = gym.make(task_id, **options).unwrapped, np.random.default_rng(7)
    tables, task.np_random = task.tables(), np.random.default_rng(7)
    episode = grid_episode if isinstance(tables, GridTables) else multiplexer_episode
    for actions in np.random.default_rng(0).integers(task.action_space.n, size=(30, 40)).tolist():
        twin = episode(tables, rng.random, actions)
        assert task.reset()[0].tolist() == next(twin)
        for action in actions:
            observation, reward, terminated, _, info = task.step(action)
            assert (observation.tolist(), reward, terminated, info["is_success"]) == next(twin)
            if terminated:
                break


def test_tables_are_given_for_exactly_the_listed_classes():
    for task_id in TASKS.keys() - {"CustomMaze-v0"}:
        task = gym.make(task_id).unwrapped
        assert (task.tables() is not None) == (type(task) in TABLE_ENVS)
