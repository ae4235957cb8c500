"""What every registered task promises. A new task is tested by being registered."""

import copy
import json
import pickle
import subprocess
import sys
import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence

import lcs_gym
from lcs_gym.task import Task

every_task = pytest.mark.parametrize("task_id", lcs_gym.TASKS)


@pytest.fixture(autouse=True)
def no_display(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setitem(Task.metadata, "render_fps", 1000)


def needed(task_id):
    return {"layout": ["S..O", ".O.F"], "torus": False} if task_id == "CustomMaze-v0" else {}


def make(task_id, **options):
    return gym.make(task_id, **needed(task_id), **options)


def play(env, steps=80):
    history = []
    for action in np.random.default_rng(0).integers(env.action_space.n, size=steps):
        history.append(env.step(action))
        if history[-1][2] or history[-1][3]:
            history.append(env.reset())
    return history


@every_task
def test_passes_both_checkers_without_a_warning(task_id):
    from stable_baselines3.common.env_checker import check_env as sb3_check_env

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(make(task_id).unwrapped)
        sb3_check_env(make(task_id), skip_render_check=True)


@every_task
def test_observation_and_info_report_the_body(task_id):
    env = make(task_id)
    body = env.unwrapped.body
    for observation, *rest, info in [env.reset(seed=0), *play(env)]:
        assert observation in env.observation_space
        assert set(observation[:-1]) <= {0, 1} or "Real" in task_id
        assert observation[-2] == info["vital"] == (info["energy"] > body.threshold)
        assert observation[-1] == np.float32(info["energy"] / body.capacity)
        assert not rest or isinstance(info["is_success"], bool)


@every_task
def test_without_the_body_only_the_perception_is_left(task_id):
    whole, bare = make(task_id), make(task_id, observe_body=False)
    assert np.array_equal(whole.reset(seed=1)[0][:-2], bare.reset(seed=1)[0])
    assert whole.observation_space.bit_names == (*bare.observation_space.bit_names, "vital")
    assert bare.observation_space.shape == (len(bare.observation_space.bit_names),)


@every_task
def test_bits_and_actions_have_names(task_id):
    env = pickle.loads(pickle.dumps(make(task_id)))
    names, features = env.observation_space.bit_names, env.observation_space.features
    assert len(set(names)) == len(names) == env.observation_space.shape[0] - 1
    assert json.loads(json.dumps(features)) == features
    assert [bit for feature in features for bit in feature["bits"]] == list(range(len(names)))
    assert len(set(env.unwrapped.action_names)) == env.action_space.n
    observation, _ = env.reset(seed=0)
    for feature in (feature for feature in features if feature["codes"]):
        assert "".join(str(int(bit)) for bit in observation[feature["bits"]]) in feature["codes"]


@every_task
def test_a_copy_made_in_mid_episode_goes_on_alike(task_id):
    env = make(task_id, **({"questions": 30} if "Multiplexer" in task_id else {}))
    env.reset(seed=2)
    play(env, 3)
    copies = [copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
    history = play(env)
    assert all(data_equivalence(history, play(other), exact=True) for other in copies)


@every_task
def test_changing_an_observation_does_not_change_the_task(task_id):
    env = make(task_id)
    first, _ = env.reset(seed=0)
    kept = first.copy()
    first[:] = 0.5
    assert np.array_equal(env.reset(seed=0)[0], kept)


@every_task
@pytest.mark.parametrize("mode", ["ansi", "rgb_array"])
def test_renders_show_the_state(task_id, mode):
    env = make(task_id, render_mode=mode, **({"questions": 9} if "Multi" in task_id else {}))
    env.reset(seed=0)
    first = env.render()
    assert np.array_equal(first, env.render())
    env.unwrapped.energy /= 2
    assert not np.array_equal(first, env.render())
    if mode == "rgb_array":
        assert first.dtype == np.uint8 and first.shape == env.render().shape


@every_task
def test_trains_under_dqn_and_ppo(task_id):
    from stable_baselines3 import DQN, PPO

    for model in (
        DQN("MlpPolicy", make(task_id), learning_starts=8, buffer_size=32),
        PPO("MlpPolicy", make(task_id), n_steps=16, batch_size=16, n_epochs=1),
    ):
        before = model.policy.parameters_to_vector()
        assert not np.array_equal(before, model.learn(16).policy.parameters_to_vector())


@every_task
def test_a_vector_env_steps_like_single_ones(task_id):
    vector, single = gym.make_vec(task_id, 2, **needed(task_id)), make(task_id)
    assert np.array_equal(vector.reset(seed=4)[0][1], single.reset(seed=5)[0])
    assert np.array_equal(vector.step(np.array([0, 1]))[0][1], single.step(1)[0])


def test_every_task_runs_in_a_subprocess():
    from stable_baselines3.common.vec_env import SubprocVecEnv

    # Forked, because a fresh interpreter would import torch again for each task.
    for task_id in lcs_gym.TASKS if sys.platform == "linux" else ["Wood1-v0"]:
        method = "fork" if sys.platform == "linux" else None
        vector, single = SubprocVecEnv([lambda i=task_id: make(i)], method), make(task_id)
        vector.seed(3)
        assert np.array_equal(vector.reset()[0], single.reset(seed=3)[0])
        assert vector.step(np.array([1]))[1][0] == single.step(1)[1]
        assert vector.observation_space.bit_names == single.observation_space.bit_names
        vector.close()


@every_task
def test_bad_input_is_named(task_id):
    env = make(task_id)
    env.reset(seed=0)
    for action in (-1, env.action_space.n, 0.5, "north", None, [0, 1]):
        with pytest.raises(ValueError, match=r"action is .*from 0 to"):
            env.step(action)
    with pytest.raises(ValueError, match="'strat'"):
        env.reset(options={"strat": (0, 0)})
    with pytest.raises(ValueError, match=r"'treshold'.*'threshold'"):
        make(task_id, body={"treshold": 1})


@every_task
def test_evaluation_starts_cover_what_reset_draws(task_id):
    env = make(task_id)
    starts = env.unwrapped.evaluation_starts()
    if starts is None:
        assert env.unwrapped.n_bits > 11 or "Real" in task_id
        return
    listed = {env.reset(options=options)[0].tobytes() for options in starts}
    assert {env.reset(seed=seed)[0].tobytes() for seed in range(30)} <= listed


def test_the_tasks_import_nothing_heavy():
    script = """
import sys, gymnasium
env = gymnasium.make("lcs_gym:Wood1-v0", render_mode="rgb_array")
env.reset(), env.render(), env.unwrapped.optimal_steps, env.unwrapped.random_steps
print({"numba", "torch", "scipy", "PIL", "pygame", "lcs_agents"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
