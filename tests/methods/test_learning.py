"""What each method learns from reward alone, against the tasks' computed optima."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.wrappers import TransformReward

from lcs_agents import ACS2, XCS, ZCS, BucketBrigadeLCS, PlanningLCS, ProportionalLCS, evaluate

MAZES = ["Wood1-v0", "Woods2-v0", "Maze4-v0", "Maze5-v0", "Maze6-v0", "Woods14-v0"]
REWARDS = {
    "thousandfold": lambda reward: 1000 * reward,
    "thousandth": lambda reward: reward / 1000,
    "negative": lambda reward: reward - 2,
}
first_two = pytest.mark.parametrize("method", [ProportionalLCS, BucketBrigadeLCS])


def results(method, env, steps, seeds=3, judge=None, **settings):
    agents = (method(env, seed=seed, **settings).learn(steps) for seed in range(seeds))
    return [evaluate(agent, judge or env) for agent in agents]


def path_lengths(*arguments, **settings):
    return np.array([result.mean_steps for result in results(*arguments, **settings)])


def returns(*arguments, **settings):
    return np.array([result.mean_return for result in results(*arguments, **settings)])


def optimum(task_id):
    return gym.make(task_id).unwrapped.optimal_steps


@first_two
def test_tolman1_takes_three_steps(method):
    assert set(path_lengths(method, "Tolman1-v0", 20_000, seeds=10)) == {3}


@first_two
@pytest.mark.parametrize(
    ("task_id", "steps"),
    [("Wood1-v0", 2000), ("Maze5-v0", 10_000), ("Woods14-v0", 50_000), ("MazeF2-v0", 5000)],
)
def test_the_founders_solve_mazes_and_stay_there(method, task_id, steps):
    for budget in (steps, 3 * steps):
        assert np.median(path_lengths(method, task_id, budget, seeds=5)) <= 1.05 * optimum(task_id)


@first_two
@pytest.mark.parametrize(
    ("task_id", "options", "steps"),
    [
        ("Multiplexer11-v0", {}, 10_000),
        ("Multiplexer20-v0", {}, 50_000),
        ("Majority-v0", {"bits": 20, "relevant": 5}, 50_000),
    ],
)
def test_the_founders_generalise_to_questions_never_seen(method, task_id, options, steps):
    assert np.median(returns(method, gym.make(task_id, **options), steps)) >= 0.99


@first_two
def test_the_6_bit_multiplexer(method):
    assert np.median(returns(method, "Multiplexer6-v0", 20_000, seeds=10)) >= 0.98


@first_two
def test_the_founders_heed_hunger_and_stay_alive(method):
    best = gym.make("Hunger-v0").unwrapped.optimal_return
    assert np.median(returns(method, "Hunger-v0", 20_000, seeds=5)) >= 0.99 * best
    assert results(method, "Forage-v0", 10_000, seeds=1)[0].success_rate == 1


def test_zcs_on_wood1():
    assert np.median(path_lengths(ZCS, "Wood1-v0", 50_000, seeds=7)) <= 1.9


def test_zcs_with_thousandfold_rewards():
    env = TransformReward(gym.make("Wood1-v0"), REWARDS["thousandfold"])
    assert np.median(path_lengths(ZCS, env, 50_000, judge="Wood1-v0")) <= 1.9


def test_classic_zcs_takes_about_three_steps_as_published():
    env = gym.make("Wood1-v0", reward="food", observe_body=False)
    agents = (ZCS(env, preset="classic", seed=seed).learn(30_000) for seed in range(5))
    lengths = [evaluate(agent, env, deterministic=False).mean_steps for agent in agents]
    assert 2.3 <= np.mean(lengths) <= 4


@pytest.mark.parametrize("anticipate", [False, True])
@pytest.mark.parametrize("task_id", MAZES)
def test_mazes_are_solved_soon_and_stay_solved(anticipate, task_id):
    for seed in range(2):
        agent = PlanningLCS(task_id, seed=seed, anticipate=anticipate)
        for steps in (2000, 20_000):
            assert evaluate(agent.learn(steps), task_id).mean_steps <= 1.05 * optimum(task_id)


@pytest.mark.parametrize(("bits", "steps"), [(11, 900), (20, 3000), (37, 8000), (70, 16_000)])
def test_the_planner_on_the_multiplexers(bits, steps):
    assert returns(PlanningLCS, f"Multiplexer{bits}-v0", steps, seeds=1 + (bits < 70)).min() >= 0.99


@pytest.mark.parametrize("change", REWARDS.values(), ids=REWARDS)
def test_the_planner_at_any_scale_of_reward(change):
    maze, questions = (
        TransformReward(gym.make(t), change) for t in ("Maze4-v0", "Multiplexer11-v0")
    )
    assert path_lengths(PlanningLCS, maze, 1500, 1, judge="Maze4-v0") <= 1.05 * optimum("Maze4-v0")
    assert returns(PlanningLCS, questions, 1500, 1, judge="Multiplexer11-v0") >= 0.99


@pytest.mark.parametrize(("bits", "steps"), [(6, 10_000), (11, 30_000), (20, 100_000)])
def test_classic_xcs_on_the_multiplexers(bits, steps):
    assert returns(XCS, f"Multiplexer{bits}-v0", steps, seeds=2, preset="classic").min() >= 0.99


@pytest.mark.parametrize(("method", "task_id"), [(XCS, "Wood1-v0"), (ACS2, "Maze4-v0")])
def test_the_classic_presets_on_a_maze(method, task_id):
    env = gym.make(task_id, reward="food", observe_body=False)
    assert np.median(path_lengths(method, env, 50_000, preset="classic")) <= 1.05 * optimum(task_id)


@pytest.mark.parametrize("task_id", ["Woods100-v0", "Woods101-v0"])
def test_the_planner_with_memory_tells_look_alike_cells_apart(task_id):
    env = gym.make(task_id, observe_body=False)
    assert np.median(path_lengths(PlanningLCS, env, 20_000, memory=True)) <= 1.05 * optimum(task_id)


@pytest.mark.parametrize("task_id", ["Woods100-v0", "Woods101-v0"])
def test_the_type_ii_brigade_beats_type_i(task_id):
    env = gym.make(task_id, observe_body=False)
    plain, with_board = (
        np.median(path_lengths(BucketBrigadeLCS, env, 30_000, seeds=5, memory=memory))
        for memory in (False, True)
    )
    assert with_board < 0.5 * plain


@pytest.mark.parametrize(
    ("task_id", "steps", "gamma", "least"),
    [
        ("FrozenLake-v1", 30_000, 0.99, 0.6),
        ("Taxi-v4", 20_000, 0.95, 7),
    ],
)
def test_the_planner_on_toy_text(task_id, steps, gamma, least):
    assert returns(PlanningLCS, task_id, steps, seeds=1, gamma=gamma) >= least


@pytest.mark.parametrize("fall", [-100, -1e6])
def test_a_huge_penalty_does_not_blur_small_ones(fall):
    env = TransformReward(gym.make("CliffWalking-v1"), lambda r: fall if r == -100 else r)
    for seed in range(8):
        agent = PlanningLCS(env, gamma=0.99, seed=seed).learn(1500)
        assert evaluate(agent, env, 1).mean_return == -13
