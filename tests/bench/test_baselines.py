"""What the baselines are given: settings for the task and the budget, and actions they can use."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from gymnasium.envs.classic_control import CartPoleEnv, PendulumEnv
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from lcs_agents.bench.agents import Agent
from lcs_agents.bench.defaults import TUNED
from lcs_agents.bench.experiment import Experiment
from lcs_agents.bench.run import train
from lcs_agents.bench.sweep import plan
from lcs_agents.bench.tasks import Task

LANDER = "LunarLanderContinuous-v3"
SHORT = {"max_episode_steps": 5}


class Valve(gym.Env):
    """Pays most for 70% of the way from the box's low end to its high one."""

    observation_space = spaces.Box(0, 1, (1,))

    def __init__(self, box):
        self.action_space = box

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.np_random.random(1, np.float32), {}

    def step(self, action):
        box = self.action_space
        assert np.asarray(action) in box
        miss = np.abs(action - (0.3 * box.low + 0.7 * box.high)).sum()
        return np.ones(1, np.float32), -float(miss), True, False, {}


gym.register("BenchValve-v0", Valve, disable_env_checker=True)


def valve(box, **more):
    return Task("BenchValve-v0", {"box": box}, episodes=1, **more)


@pytest.mark.parametrize(
    ("agent", "task_id", "budget", "expected"),
    [
        (Agent("sac"), LANDER, 8000, {"learning_starts": 625}),
        (Agent("ppo"), LANDER, 8000, {"n_envs": 1, "n_steps": 512}),
        (Agent("ppo"), LANDER, 20_000, {"n_envs": 1}),
        (Agent("ppo"), LANDER, 1_000_000, {}),
        (Agent("ppo"), "CartPole-v1", 1000, {"n_envs": 2, "batch_size": 64}),
        (Agent("ppo", {"n_envs": 4}), LANDER, 8000, {"n_steps": 128}),
        (Agent("ppo", {"n_steps": 1024}), LANDER, 8000, {}),
        (Agent("sac", {"learning_starts": 9000}), LANDER, 8000, {}),
        (
            Agent("dqn"),
            "CartPole-v1",
            1000,
            {"learning_starts": 62, "train_freq": 64, "gradient_steps": 32},
        ),
        (Agent("dqn"), "CartPole-v1", 50_000, {}),
        (Agent("stable_baselines3:DQN"), "Wood1-v0", 8000, {"target_update_interval": 625}),
        (Agent("ppo"), "Wood1-v0", 255, {"n_envs": 4}),
    ],
)
def test_settings_are_fitted_to_the_budget(agent, task_id, budget, expected):
    env = gym.make(task_id)
    settings, source = agent.settings_on(env, budget)
    assert settings == agent.settings_on(env)[0] | expected
    assert ("fitted to the budget" in source) == bool(expected)


@pytest.mark.parametrize(("name", "budget"), [("dqn", 51), ("ppo", 256), ("recurrent-ppo", 256)])
def test_tuned_settings_stay_wherever_they_train(name, budget):
    assert Agent(name).settings_on(gym.make("Wood1-v0"), budget)[0] == TUNED[name]
    for steps in (budget - 1, budget):
        assert train(name, "Wood1-v0", 0, [steps], deterministic=True).agent._n_updates > 0


@pytest.mark.parametrize("budget", [8, 37])
@pytest.mark.parametrize(
    ("name", "task_id"),
    [
        ("sac", LANDER),
        ("sac", "MountainCarContinuous-v0"),
        ("ppo", LANDER),
        ("ppo", "Taxi-v4"),
        ("dqn", "MountainCar-v0"),
        ("recurrent-ppo", "Acrobot-v1"),
        ("stable_baselines3:TD3", "Pendulum-v1"),
        ("sb3_contrib:TRPO", "CartPole-v1"),
    ],
)
def test_every_baseline_trains_within_its_budget(name, task_id, budget):
    agent = train(name, Task(task_id, SHORT, episodes=1), 0, [budget], deterministic=True).agent
    assert agent.num_timesteps == budget and agent._n_updates >= 4
    assert np.isfinite(agent.policy.parameters_to_vector()).all()


def test_fitted_settings_are_in_the_key(monkeypatch):
    experiment = Experiment([LANDER], ["sac"], 1)
    before = plan(experiment)[0].key
    monkeypatch.setattr("lcs_agents.bench.agents.ROUNDS", 20)
    assert plan(experiment)[0].key != before


def test_ppo_finds_the_setting_of_a_valve_from_0_to_100():
    run = train("ppo", valve(spaces.Box(0, 100, (1,))), 0, [8000], deterministic=True)
    assert run.curve[-1].evaluation.mean_return > -2


@pytest.mark.parametrize(
    ("task", "middle", "ends"),
    [
        (valve(spaces.Box(0, 100, ())), 50, (0, 100)),
        (valve(spaces.Box(0.1, 0.7, (2, 2), np.float64)), 0.4, (0.1, 0.7)),
        (valve(spaces.Box(-3, 9, (1,), np.int64)), 3, (-3, 9)),
        (valve(spaces.Box(5, 5, (1,))), 5, (5, 5)),
        (valve(spaces.Box(0, 9, (1,)), wrappers=["ClipAction", "OrderEnforcing"]), 4.5, (0, 9)),
    ],
)
@pytest.mark.parametrize("name", ["ppo", "sac"])
def test_any_box_is_reached_from_end_to_end(name, task, middle, ends):
    adapter = train(name, task, 0, [8]).agent.adapter
    for scaled, expected in zip((0, -1, 1), (middle, *ends), strict=True):
        action = adapter.to_env(np.full(adapter.action_space.shape, scaled))
        assert action == pytest.approx(np.full(task.make().action_space.shape, expected))


@pytest.mark.parametrize("agent", [Agent("ppo"), Agent("ppo", {"use_sde": True}), Agent("sac")])
def test_a_kept_model_acts_in_the_tasks_own_units(agent, tmp_path):
    task = valve(spaces.Box(np.float32([[0, -30]]), np.float32([[100, -20]])))
    trained, obs = train(agent, task, 0, [16]).agent, np.ones(1, np.float32)
    expected = trained.predict(obs, deterministic=True)[0]
    trained.save(tmp_path / "agent.zip")
    assert np.array_equal(trained.predict(obs, deterministic=True)[0], expected)
    env = VecNormalize.load(tmp_path / "agent.vecnormalize.pkl", DummyVecEnv([task.make]))
    loaded = type(trained.model).load(tmp_path / "agent.zip", env)
    action = loaded.predict(env.normalize_obs(obs), deterministic=True)[0]
    assert action == pytest.approx(expected, abs=1e-4)


class OwnPendulum(PendulumEnv):
    pass


def source(env):
    return Agent("ppo").settings_on(env)[1]


@pytest.mark.parametrize(
    ("task_id", "entry_point"),
    [
        ("mylab/Hopper-v0", OwnPendulum),
        ("mylab/Pendulum-v1", PendulumEnv),
        ("Pendulum-v1", OwnPendulum),
        ("Pendulum-v7", CartPoleEnv),
        ("Pendulum-v1", lambda: wrappers.ClipReward(PendulumEnv(), -1, 0)),
    ],
)
def test_a_name_does_not_make_a_task_the_zoos(task_id, entry_point):
    assert source(gym.make(gym.envs.registration.EnvSpec(task_id, entry_point))) == (
        "the general set"
    )


def test_the_zoos_settings_go_to_its_tasks_unless_a_wrapper_changes_them():
    for task_id in ("Acrobot-v1", "MountainCarContinuous-v0", LANDER, "BipedalWalkerHardcore-v3"):
        env = wrappers.RecordEpisodeStatistics(gym.make(task_id, **SHORT))
        assert source(env) == f"rl_zoo3's for {task_id}"
    magnified = wrappers.TransformObservation(gym.make("Pendulum-v1"), lambda obs: 100 * obs, None)
    assert source(magnified) == "the general set"
    wrapper = {"name": "DiscretizeAction", "options": {"bins": 5}}
    task = Task("Pendulum-v1", SHORT, episodes=1, wrappers=[wrapper])
    assert not train("ppo", task, 0, [16]).agent.use_sde


def test_minigrid_is_the_zoos_under_the_zoos_wrapper():
    flat = pytest.importorskip("minigrid.wrappers").FlatObsWrapper
    task_id = "MiniGrid-DoorKey-5x5-v0"
    assert source(flat(gym.make(task_id))) == f"rl_zoo3's for {task_id}"


@pytest.mark.parametrize("name", ["ppo", "recurrent-ppo", "sac"])
def test_gsde_draws_anew_for_each_action_and_leaves_training_alone(name):
    agent = Agent(name, {"use_sde": True, "policy_kwargs": {"log_std_init": -3}})
    task, obs = Task("Pendulum-v1", SHORT, episodes=1), np.float32([1, 0, 0.5])
    watched = train(agent, task, 0, range(1, 42, 4), deterministic=False).agent
    unwatched = train(agent, task, 0, [41], deterministic=True).agent
    assert np.array_equal(*(each.policy.parameters_to_vector() for each in (watched, unwatched)))
    assert len({watched.predict(obs)[0].item() for _ in range(5)}) == 5
    assert len(np.unique(watched.predict(np.tile(obs, (5, 1)))[0])) == 5
