"""The planner where chance plays a part, against computed optima and plain Python."""

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lcs_agents import PlanningLCS, evaluate, load
from lcs_agents.engine.bits import pack
from lcs_agents.engine.rng import new_rng
from lcs_agents.methods.planning.trees import estimate, grow_forest


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.integers(0, 999), st.sampled_from([1.0, 16.0, 1e100]), st.sampled_from([1e-9, 4.0]))
def test_estimates_shrink_along_the_path_from_the_root(seed, state_shrinkage, action_shrinkage):
    rng = np.random.default_rng(seed)
    bits = np.unique(rng.integers(2, size=(20, 70), dtype=np.uint8), axis=0)
    counts = rng.integers(4, size=(2, len(bits), 3)).astype(float)
    sums = counts * rng.normal(size=counts.shape)
    forest = grow_forest(pack(bits), 70, counts, sums[..., None], new_rng(rng))
    paths = [[leaf] for leaf in forest.leaves[0]]
    assert len(set(forest.leaves[0])) == len(bits)
    for path in paths:
        while path[0]:
            path.insert(0, forest.parents[0, path[0]])
    found = estimate(forest, counts[0], sums[0], (state_shrinkage, action_shrinkage), range(1))
    for state, path in enumerate(paths):
        expected = np.zeros(3)
        for node in path:
            below = [node in other for other in paths]
            n, total = counts[0, below].sum(axis=0), sums[0, below].sum(axis=0)
            expected += (total - n * expected).sum() / (n.sum() + state_shrinkage * bool(node))
            expected += (total - n * expected) / (n + action_shrinkage)
        assert found[state] == pytest.approx(expected, abs=1e-5)


def test_what_follows_a_question_is_not_fitted():
    env = gym.make("Multiplexer11-v0", questions=20)
    assert evaluate(PlanningLCS(env, seed=0).learn(3000), env, episodes=50).mean_return >= 19.9


def test_noisy_views_are_pooled():
    env = gym.make("Maze4-v0", slip=0.1, noise=0.05)
    assert evaluate(PlanningLCS(env, seed=0).learn(12_000), env, episodes=400).mean_steps < 4.5


def test_a_rare_goal_is_not_pooled_away():
    rng, place, rows = np.random.default_rng(0), 0, []

    def view(place):
        return np.append(np.arange(12) < place, rng.integers(2, size=20)).astype(np.int8)

    env, obs = gym.Env(), view(0)
    env.observation_space, env.action_space = gym.spaces.MultiBinary(32), gym.spaces.Discrete(2)
    for action in (rng.random(1500) < 0.42).astype(int):
        place = max(0, place + 2 * action - 1)
        rows.append((obs, action, -1.0, after := view(place), place == 12))
        place, obs = (0, view(0)) if place == 12 else (place, after)
    agent = PlanningLCS(env, seed=0).learn_from(*map(np.array, zip(*rows, strict=True)))
    assert 1 <= sum(row[-1] for row in rows) <= 5
    near, far = ([max(agent.explain(view(at)).votes.values()) for _ in range(20)] for at in (11, 0))
    assert np.mean(near) > np.mean(far) + 0.2


def test_a_remembered_card_is_repeated():
    env = pytest.importorskip("popgym.envs").RepeatPreviousEasy()
    agent = PlanningLCS(env, seed=0, memory=True).learn(5000)
    assert evaluate(agent, env, episodes=20).mean_return > 0.98


@pytest.mark.parametrize("seed", range(4))
def test_a_step_back_among_places_that_look_alike_is_not_taken_for_a_step_on(seed):
    rows = "OOOOOOOOOOOOO", "O...........O", "OOO.O.O.OFOOO", "OOOOOOOOOOOOO"
    env = gym.make("Maze4-v0", layout="\n".join(rows), slip=0.15)
    assert evaluate(PlanningLCS(env, seed=seed).learn(8000), env, episodes=200).mean_return > 0.88


def test_a_rare_loss_keeps_its_true_weight():
    class Lottery(gym.Env):
        observation_space, action_space = gym.spaces.MultiBinary(1), gym.spaces.Discrete(2)

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            return np.zeros(1, np.int8), {}

        def step(self, action):
            reward = action * (1 - 20.0 * (self.np_random.random() < 0.02))
            return np.zeros(1, np.int8), reward, True, False, {}

    agent = PlanningLCS(Lottery(), seed=0).learn(20_000)
    assert agent.action_values([0])[0] == pytest.approx([0, 0.6], abs=0.1)


def test_an_agent_of_a_stochastic_task_goes_on_after_loading(tmp_path):
    agent = PlanningLCS("Blackjack-v1", seed=0).learn(2000)
    loaded = load(agent.save(tmp_path / "agent"))
    for each in (agent, loaded):
        each.learn_from(*logged(gym.make("Blackjack-v1"), 200))
    assert loaded.rules == agent.rules


def logged(env, steps):
    rows, (obs, _) = [], env.reset(seed=0)
    env.action_space.seed(0)
    for _ in range(steps):
        after, reward, terminated, truncated, _ = env.step(action := env.action_space.sample())
        rows.append((obs, action, reward, after, terminated))
        obs = env.reset()[0] if terminated or truncated else after
    columns = list(map(np.array, zip(*rows, strict=True)))
    if isinstance(env.observation_space, gym.spaces.Tuple):
        columns[0], columns[3] = tuple(columns[0].T), tuple(columns[3].T)
    return columns


def test_a_random_walk_in_a_log_teaches_the_optimum():
    env = gym.make("Maze5-v0")
    agent = PlanningLCS("Maze5-v0", seed=0).learn_from(*logged(env, 8000))
    assert agent.num_timesteps == 0
    assert evaluate(agent, env).mean_steps == pytest.approx(env.unwrapped.optimal_steps)


def test_a_slippery_log_teaches_nearly_the_best_policy():
    env = gym.make("FrozenLake-v1")
    agent = PlanningLCS(env, seed=0, gamma=0.99).learn_from(*logged(env, 30_000))
    assert evaluate(agent, env, episodes=300).mean_return > 0.6  # the best is 0.74


def test_a_bad_log_teaches_nothing():
    columns, agent = logged(gym.make("Wood1-v0"), 20), PlanningLCS("Wood1-v0")
    columns[3][-1, 0] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        agent.learn_from(*columns)
    assert not agent.rules


def test_a_full_log_is_carried_over_when_a_sensor_gains_levels(monkeypatch):
    class Dial(gym.Env):
        observation_space, action_space = gym.spaces.Box(0, 99, (1,)), gym.spaces.Discrete(2)
        levels = 2

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.obs = np.float32(self.np_random.integers(self.levels, size=1))
            return self.obs, {}

        def step(self, action):
            return self.obs, self.np_random.normal(action == self.obs[0] % 2, 0.1), True, False, {}

    monkeypatch.setattr("lcs_agents.methods.planning.buffer.STORED_STEPS", 256)
    agent = PlanningLCS(env := Dial(), seed=0).learn(700)
    room, env.levels = len(agent.buffer.log), 9
    assert agent.buffer.counters["logged"] > room
    assert len(agent.learn(1500).buffer.log) > room
    assert agent.predict(np.float32(range(9))[:, None])[0].tolist() == [0, 1] * 4 + [0]


def test_a_change_in_a_deterministic_world_is_planned_for_at_once():
    def corridor():
        return gym.make("CustomMaze-v0", layout=["SF"], torus=False, moves=4, observe_body=False)

    agent = PlanningLCS(corridor(), seed=0).learn(5000)
    agent.exploration = 0
    before = agent.action_values(start := agent.env.reset()[0]).max()
    agent.set_env(gym.wrappers.TransformReward(corridor(), lambda r: r + 10 * (r > 0)))
    agent.learn(1, reset_num_timesteps=False)
    assert agent.action_values(start).max() == pytest.approx(before + 10, rel=0.05)
