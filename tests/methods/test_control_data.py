"""What ControlLCS reads from its steps and makes of rules, on made-up data."""

import numpy as np
import pytest

from control_envs import HASTY, NOT_YET, Ferry, Pump
from lcs_agents import ControlLCS, ShortPolicy
from lcs_agents.fitting.table import Units, as_rules, as_table
from lcs_agents.methods.control.dataset import longest_delay, without_glitches
from lcs_agents.methods.control.experience import PAST, Experience
from lcs_agents.methods.control.rounds import next_round
from lcs_agents.methods.control.shaping import potential_of


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_a_reward_for_progress_is_told_from_a_cost(rng):
    states, moves = rng.normal(size=(2, 2000, 2))
    nexts = states + 0.1 * moves
    before, after = np.linalg.norm([states, nexts], axis=2)
    for rewards in -before, -after, np.ones(2000), rng.normal(size=2000), moves[:, 0]:
        assert not len(potential_of(states, moves, rewards, nexts).weights)
    potential = potential_of(states, moves, before - after - moves[:, 0] ** 2 / 100, nexts)
    assert np.corrcoef(potential(nexts) - potential(states), before - after)[0, 1] > 0.95
    assert np.std(potential(states) + before) < 0.1


@pytest.mark.parametrize("delay", [0, 1, 5, PAST])
def test_the_delay_is_that_of_the_oldest_action_with_an_effect(delay, rng):
    states, actions = rng.normal(size=(1000, 2)), rng.normal(size=(1000, PAST + 1, 2))
    effects = rng.normal(states, 0.1)
    effects[:, 1] += actions[:, 0, 0] + actions[:, delay, 1]
    causes = np.hstack([states, actions[:, 0]])
    assert longest_delay(causes, actions[:, 1:], effects) == delay
    assert longest_delay(causes[:12], actions[:12, 1:], rng.normal(size=(12, 2))) == 0


def test_glitches_are_left_out_and_rare_flags_and_endings_are_not(rng):
    steps = np.zeros(1000, Experience(2, 1, 0).steps.dtype)
    steps["state"][:, 0], steps["next"][:, 0] = rng.normal(size=(2, 1000))
    steps["reward"] = range(1000)
    steps["state"][0, 0], steps["next"][1:3, 0], steps["ended"][2] = -9999, 9999, True
    steps["state"][3], steps["next"][4] = (8, 0), (0, 1)
    before, kept = steps.copy(), without_glitches(steps, 2)
    assert kept["reward"].tolist() == list(range(2, 1000))
    assert np.array_equal(kept[1:], steps[3:]) and np.array_equal(steps, before)
    assert kept["next"].max() < 9  # or it would still set the units


@pytest.mark.parametrize(
    "text",
    [
        "always: wait",
        "if place - 0.5 cars > 0.25 and cars <= 2: left\notherwise: right",
        "if cars is 0, 2, 3: left\nelse if -1 <= place < 0.5: right\notherwise: wait",
        "if cars is not 0, 2 and place != 1: left\nelse if cars != 0: right\notherwise: wait",
        "if cars = 0: left\nelse if place >= 0: right\notherwise: wait",
        "if -2 place > 1: rudder = 9\notherwise: rudder = place - cars + 1",
    ],
)
def test_a_table_acts_as_its_rules_do(text):
    env = Ferry("rudder" not in text)
    policy, columns = ShortPolicy(env, text), Ferry.observation_names
    points = np.array([(place / 4, cars) for place in range(-8, 9) for cars in range(4)])
    table = as_table(policy.rules.rules, columns)
    expected = policy.predict(points)[0].ravel()
    for point, action in zip(points, expected, strict=True):
        sums = table.weights @ [*point, 1]
        after, choice = next((b, c) for a, b, c in table.layout if (sums[a:b] > 0).all())
        assert action == (choice if env.choices else sums[after].clip(-2, 4))
    box = np.ones((2, 0)) if env.choices else np.array([[1.0], [3.0]])
    units = Units(np.array([0.3, 1.5]), np.array([0.7, 1.1]), *box, np.array([False, True]))
    rules = as_rules(table, columns, policy.actions)
    again = ShortPolicy.of(type(policy.rules)(policy.entries, policy.actions, rules=tuple(rules)))
    assert again.predict(points)[0].ravel().tolist() == expected.tolist()
    standard = units.to_standard(table)
    back, inner = units.to_env(standard), np.column_stack([points + 0.01, np.ones(len(points))])
    assert back.weights[~table.is_test] == pytest.approx(table.weights[~table.is_test])
    held = inner @ table.weights[table.is_test].T > 0
    assert np.array_equal(inner @ back.weights[table.is_test].T > 0, held)
    inner[:, :2] = units.standard(inner[:, :2])
    assert np.array_equal(inner @ standard.weights[table.is_test].T > 0, held)


@pytest.mark.filterwarnings(NOT_YET)
def test_rounds_thin_out_and_memory_is_bounded():
    rounds = [0]
    while rounds[-1] < 10**6:
        rounds.append(next_round(rounds[-1]))
    assert len(rounds) < 100 and (np.diff(rounds, 2) >= 0).all()
    agent = ControlLCS(Pump(), **HASTY, buffer_size=100).learn(rounds[3])
    assert (len(agent.arrays()["steps"]), agent.n_updates) == (100, 3)
