import json
import math
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.fakes import Counted
from lcs_agents.bench.agents import Agent
from lcs_agents.bench.defaults import AGENTS, TUNED
from lcs_agents.bench.goals import Goal
from lcs_agents.bench.run import checkpoints_up_to, train
from lcs_agents.bench.tabular import QLearning
from lcs_agents.bench.tasks import Task

COUNTED = Task("Counted-v0", episodes=2)
SMALL_ROLLOUTS = {"n_steps": 8, "batch_size": 64, "n_epochs": 1}


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 10**9))
def test_checkpoints_rise_gently_to_the_budget(budget):
    steps = np.array(checkpoints_up_to(budget))
    assert (steps[0], steps[-1]) == (0, budget)
    assert (np.diff(steps) > 0).all()
    assert (steps[2:] / steps[1:-1] < 1.34).all()
    assert not (steps[:-1] % 8).any()


@pytest.mark.parametrize("budget", [128, 150, 151])
@pytest.mark.parametrize(
    "agent",
    [
        Agent("dqn"),
        Agent("ppo", SMALL_ROLLOUTS),
        Agent("recurrent-ppo", SMALL_ROLLOUTS),
        Agent("stable_baselines3:A2C"),
        Agent("q-learning"),
    ],
    ids=lambda agent: agent.name,
)
def test_every_agent_takes_exactly_its_budget(agent, budget):
    Counted.training_steps = 0
    curve = train(agent, COUNTED, 1, budget).curve
    assert Counted.training_steps == curve[-1].timesteps == budget
    assert [point.seconds for point in curve] == sorted(point.seconds for point in curve)


def weights(trained):
    return trained.agent.policy.parameters_to_vector()


@pytest.mark.parametrize(
    "agent",
    [
        Agent("dqn", {"exploration_initial_eps": 1, "exploration_fraction": 1}),
        Agent("ppo", SMALL_ROLLOUTS),
    ],
    ids=lambda agent: agent.name,
)
def test_checkpoints_change_neither_training_nor_its_schedules(agent):
    task = Task("Wood1-v0", {"slip": 0.1}, episodes=2)
    assert np.array_equal(
        weights(train(agent, task, 0, 400)), weights(train(agent, task, 0, [400]))
    )


def test_a_checkpoint_sees_the_updates_from_its_own_steps_and_no_later_ones(monkeypatch):
    from lcs_agents.evaluation import Evaluator

    monkeypatch.setattr(Evaluator, "__call__", lambda self, agent, *_: agent._n_updates)
    curve = train(
        Agent("ppo", SMALL_ROLLOUTS), COUNTED, 0, [0, 63, 64, 127, 128, 192], deterministic=True
    ).curve
    assert [point.evaluation for point in curve] == [0, 0, 1, 1, 2, 3]


@pytest.mark.parametrize("agent", ["dqn", "ppo", "q-learning"])
def test_the_baselines_learn_and_can_stop_once_solved(agent):
    run = train(agent, "Multiplexer6-v0", 0, 20_000, stop_when_solved=True)
    assert run.curve[-1].evaluation.success_rate == 1 > run.curve[-2].evaluation.success_rate
    assert run.steps_to_solve == run.curve[-1].timesteps < 20_000
    assert run.agent.num_timesteps <= run.steps_to_solve + 8


def test_a_run_that_never_solves_takes_for_ever():
    run = train("random", "Tolman1-v0", 0, 100, stop_when_solved=True)
    assert run.steps_to_solve == run.seconds_to_solve == math.inf


def test_q_learning_reaches_the_discounted_values_despite_truncation():
    env = gym.make("CustomMaze-v0", layout=["..F"], moves=4, reward="food", max_episode_steps=2)
    agent = QLearning(env, 0, gamma=0.5, epsilon=1, learning_rate=1).learn(500)
    north_east_south_west = [[0, 0, 0, 0], [0.25, 0.5, 0.25, 0.25], [0.5, 1, 0.5, 0.25]]
    assert sorted(agent.table.values()) == north_east_south_west


def test_a_users_agent_may_not_pass_its_budget():
    with pytest.raises(ValueError, match="went on to 107 steps where 100"):
        train("bench.fakes:Overshooter", COUNTED, 0, [100])


def test_goals():
    maze = Task("Wood1-v0").goal
    assert maze.optimal_steps == 27 / 16
    assert maze.scaled(np.array([maze.random_return, 1 - 0.02 * 27 / 16])) == pytest.approx([0, 1])
    assert maze.solved(0, [1.77, 1.78, 1.7], [1, 1, 0.9]).tolist() == [True, False, False]
    assert Task("Multiplexer6-v0").goal == Goal(0.5, 1, None, 0.99)
    assert Task("Wood1-v0", {"slip": 0.1}).goal.optimal_return is None
    assert Task("CartPole-v1", episodes=2).goal.solved_return == 475


def test_the_baselines_use_the_winners_of_equal_searches():
    outcome = json.loads((Path(__file__).parents[2] / "benchmarks" / "tuning.json").read_text())
    assert outcome.keys() == AGENTS.keys() - {"random", "sac", "control"}
    assert {name: outcome[name]["winner"] for name in TUNED} == TUNED
    assert len({(len(found["trials"]), len(found["final"])) for found in outcome.values()}) == 1
