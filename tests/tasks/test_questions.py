"""The Boolean tasks against their definitions."""

from itertools import product

import gymnasium as gym
import numpy as np
import pytest

import lcs_gym  # noqa: F401 - registers the tasks


def number(bits):
    return int("".join(map(str, bits)), 2)


@pytest.mark.parametrize(
    ("task_id", "options", "definition"),
    [
        ("Parity-v0", {"bits": 70}, lambda q: sum(q) % 2),
        ("Parity-v0", {"bits": 20, "relevant": 5}, lambda q: sum(q[:5]) % 2),
        ("Majority-v0", {"bits": 20, "relevant": 7}, lambda q: sum(q[:7]) >= 4),
        ("Majority-v0", {"bits": 4}, lambda q: sum(q) >= 3),
        ("Carry-v0", {"bits": 6}, lambda q: number(q[:3]) + number(q[3:]) >= 8),
        ("Carry-v0", {"bits": 140}, lambda q: (number(q[:70]) + number(q[70:])) >> 70),
        ("RealMultiplexer6-v0", {"order": "wilson"}, lambda q: q[2 + number(q[:2])]),
        ("RealMultiplexer11-v0", {"threshold": 0.7}, lambda q: q[7 - number(q[8:])]),
    ],
)
def test_the_right_answer_is_paid(task_id, options, definition):
    env = gym.make(task_id, observe_body=False, **options)
    env.reset(seed=0)
    for action in [0, 1] * 300:
        question = (env.reset()[0] > options.get("threshold", 0.5)).astype(int).tolist()
        assert env.step(action)[1] == (action == definition(question))


def test_layered_rewards_are_wilsons_in_thousands():
    env = gym.make("Multiplexer6-v0", order="wilson", layered=True)
    rewards = []
    for address, bit, right in product(("00", "01", "10", "11"), (0, 1), (False, True)):
        env.reset(options={"bits": address + str(bit) * 4})
        rewards.append(round(1000 * env.step(bit if right else 1 - bit)[1]))
    assert rewards == [level + gain for level in range(0, 800, 100) for gain in (0, 300)]
    assert (env.unwrapped.optimal_return, env.unwrapped.random_return()) == pytest.approx(
        (0.65, 0.5)
    )


@pytest.mark.parametrize(
    ("task_id", "options", "count"),
    [
        ("Multiplexer6-v0", {}, 16),
        ("Parity-v0", {"bits": 5, "relevant": 3}, 16),
        ("Majority-v0", {"bits": 5, "relevant": 4}, 20),
    ],
)
def test_the_optimal_rules_are_the_widest_that_settle_the_answer(task_id, options, count):
    task = gym.make(task_id, **options).unwrapped

    def is_settled(condition):
        questions = product(*([0, 1] if symbol == "#" else [int(symbol)] for symbol in condition))
        return np.ptp(task.answers(np.array(list(questions))).astype(int)) == 0

    rules = task.optimal_rules()
    assert len(rules) == count
    for condition, _ in rules:
        wider = (
            f"{condition[:i]}#{condition[i + 1 :]}" for i, s in enumerate(condition) if s != "#"
        )
        assert is_settled(condition) and not any(map(is_settled, wider))


def test_a_life_of_several_meals_carries_its_energy_on():
    env = gym.make("Tolman1-v0", meals=3, body={"start": 140, "capacity": 300})
    env.reset(seed=0)
    steps = [env.step(action) for action in [0, 0, 3] * 3]
    assert [info["energy"] for *_, info in steps[2::3]] == [234, 300, 300]
    assert (
        [step[2] for step in steps]
        == [step[4]["is_success"] for step in steps]
        == [False] * 8 + [True]
    )
    assert sum(step[1] for step in steps) == pytest.approx(env.unwrapped.optimal_return)
    assert env.unwrapped.best_return(8) is None
