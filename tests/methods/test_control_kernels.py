"""ControlLCS's model, against plain NumPy and against envs whose workings are known."""

import gymnasium as gym
import numpy as np
import pytest

from control_envs import Puck, Pump
from lcs_agents import ControlLCS
from lcs_agents.methods.control import splits
from lcs_agents.methods.control.imagination import NEIGHBOURS
from lcs_agents.methods.control.learner import next_round
from lcs_agents.methods.control.progress import progress_scores
from lcs_agents.methods.control.scouting import Episode
from lcs_agents.methods.control.trees import chance_tree, linear_tree


def test_the_gain_of_a_cut_is_that_of_two_ridge_regressions():
    rng = np.random.default_rng(0)
    inputs = np.column_stack([np.ones(200), rng.normal(size=(200, 3))])
    outputs = np.abs(inputs[:, 1:3]) + 0.1 * rng.normal(size=(200, 2))

    def misfit(rows):
        x, y = inputs[rows], outputs[rows]
        fit = np.linalg.solve(x.T @ x + np.diag([0, *[splits.RIDGE] * 3]), x.T @ y)
        loss = ((y - x @ fit) ** 2).sum(axis=0) + splits.RIDGE * (fit[1:] ** 2).sum(axis=0)
        return len(x) / 2 * np.log(loss / (len(x) - 4) + splits.EXACT).sum()

    columns, cuts, gains = np.array([1, 3]), np.array([[-9, 0, 0.5]] * 2), np.zeros((2, 3))
    splits.score_cuts(np.hstack([inputs, outputs]), columns, cuts, 10, np.empty((6, 5, 6)), gains)
    for column, own in zip(columns, gains, strict=True):
        sides = [inputs[:, column] > cut for cut in (0, 0.5)]
        expected = [misfit(slice(None)) - misfit(side) - misfit(~side) for side in sides]
        assert own.tolist() == pytest.approx([0, *expected])


def test_rules_follow_a_bend_and_leave_noise_alone():
    rng = np.random.default_rng(0)
    inputs, fresh = rng.uniform(-2, 2, (2, 2000, 3))
    tree = linear_tree(inputs, np.abs(inputs[:, :1]) + inputs[:, 1:2], rng)
    assert np.abs(tree.predict(fresh)[:, 0] - np.abs(fresh[:, 0]) - fresh[:, 1]).mean() < 0.01
    assert len(linear_tree(inputs, rng.normal(size=(2000, 1)), rng).weights) <= 2
    events = (np.abs(inputs[:, 2:]) > 1.9) * 1.0
    tree = chance_tree(inputs, events, events)
    assert len(tree.weights) == 3 and np.array_equal(tree.predict(inputs), events)


def test_a_goal_that_was_reached_once_has_its_place():
    inputs = np.random.default_rng(0).random((3000, 2))
    inputs[:600, 0], inputs[600:1200, 1] = 1, 1  # along two walls
    inputs[0] = 1, 1
    events = (np.arange(3000) == 0)[:, None] * 1.0
    chances = chance_tree(inputs, events, events).predict(np.array([[1, 1], [1, 0.5], [0.5, 1]]))
    assert chances[:, 0].tolist() == [1, 0, 0]


def test_a_late_stretch_may_hold_the_action_that_was_used_least():
    agent, rng = ControlLCS("MountainCar-v0", seed=0), np.random.default_rng(0)
    scout, held = agent.rules, []
    for _ in range(100):
        episode = Episode(np.zeros(2), 3)
        episode.steps, episode.uses[:] = 200, (150, 0, 50)
        episode.follow(scout, False, rng)
        held += [episode.action] * (episode.hold > 0)
    assert 20 < len(held) < 50 and set(held) == {1}


def plainly_imagined(agent, model, effects, start, luck):
    """One episode, in which the printed rules act."""
    units, (low, high, least, most, gap) = model.units, model.bounds.table.T

    def says(tree, *parts):
        return tree.predict(np.concatenate(parts)[None])[0]

    state, alive, vivid, total = start.astype(float), 1.0, 1.0, -says(effects.score, start)[0]
    for _ in range(model.bounds.horizon):
        obs = units.centre.copy()
        obs[units.used] += state * units.scale[units.used]
        action = agent.rules.act(obs, says(effects.allowed, state) > 0.5)
        if agent.actions.count:
            action = np.eye(agent.actions.count)[action]
        else:
            action = (action - units.action_centre) / units.action_scale
        cause = np.concatenate([state, action])
        change = says(effects.change, cause)
        chance, prize = says(effects.ending, cause, change, state + change)
        rule = effects.change.rules_for(cause[None])[0]
        first, count = effects.change.spans[rule].tolist()
        rows = []
        for _ in range(NEIGHBOURS):
            luck = (luck * 6364136223846793005 + 1442695040888963407) % 2**64
            rows.append(first + ((luck >> 32) * count >> 32))
        row = min(rows, key=lambda row: np.linalg.norm(effects.change.inputs[row] - cause))
        free = (state + change + effects.change.errors[row]).clip(low, high)
        paid = min(says(effects.reward, cause)[0], model.bounds.most_reward)
        if ((free < least) | (free > most)).any():
            paid = min(paid, model.bounds.stray_reward)
        prize, vivid = max(prize, vivid * prize), vivid * effects.clarity[rule]
        total += alive * (paid + prize + chance * says(effects.score, state)[0])
        if (alive := alive * (1 - chance)) < 0.02:
            break
        state = free.clip(least, most)
        state = np.where(gap, least + np.rint((state - least) / (gap + (gap == 0))) * gap, state)
    return total + alive * says(effects.score, state)[0]


@pytest.mark.parametrize("make", [Pump, Puck, lambda: gym.make("CartPole-v1")])
def test_imagined_episodes_agree_with_plain_python(make):
    agent = ControlLCS(make(), seed=0, effort=0.05, horizon=25).learn(500)
    model = agent.learner.model(np.random.default_rng(0))
    score = linear_tree(model.states, np.abs(model.states[:, :1]), model.generator)
    first = model.accounts[0]
    model.accounts[0] = first._replace(score=score, clarity=first.clarity * np.float32(0.9))
    trial = model.trial(9)
    expected = [
        plainly_imagined(agent, model, effects, start, int(luck))
        for effects, starts, lucks in zip(model.accounts, *trial, strict=True)
        for start, luck in zip(starts, lucks, strict=True)
    ]
    found = model.returns(model.units.to_standard(agent.learner.policy), trial)
    assert np.isclose(found, expected, atol=2e-3).sum() >= 8  # single precision may tip a test


def test_a_reward_for_progress_is_told_from_a_cost():
    rng = np.random.default_rng(0)
    states, moves = rng.normal(size=(2, 2000, 2))
    nexts = states + 0.1 * moves
    before, after = np.linalg.norm([states, nexts], axis=2)
    assert progress_scores(states, moves, -before, nexts, rng) is None
    scores = progress_scores(states, moves, before - after - moves[:, 0] ** 2 / 100, nexts, rng)
    assert np.corrcoef(scores[1] - scores[0], before - after)[0, 1] > 0.8


def test_rounds_thin_out_and_memory_is_bounded():
    rounds = [0]
    while rounds[-1] < 10**6:
        rounds.append(next_round(rounds[-1]))
    assert len(rounds) < 60 and max(np.diff(rounds)) == 50_000
    agent = ControlLCS(Pump(), seed=0, effort=0.01, buffer_size=100).learn(600)
    assert len(agent.arrays()["steps"]) == 100
