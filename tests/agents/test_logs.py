"""`learn_from` takes a log in the forms that users have, and pairs its columns truly."""

from enum import StrEnum

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium import spaces
from gymnasium.vector.utils import concatenate, create_empty_array
from stable_baselines3.common.buffers import DictReplayBuffer, ReplayBuffer

from control_envs import NOT_YET
from lcs_agents import ControlLCS, PlanningLCS
from lcs_agents.training.logged import logged_steps
from pipeline_envs import DictTrack, SmoothTrack, Track, exported

NAMES = ["place", "wind"]


def rows_of(env, steps=120):
    env.action_space.seed(0)
    rows, (obs, _) = [], env.reset(seed=0)
    for _ in range(steps):
        action = env.action_space.sample()
        following, reward, terminated, truncated, _ = env.step(action)
        rows.append((obs, action, reward, following, terminated, truncated))
        obs = env.reset()[0] if terminated or truncated else following
    return rows


def columns_of(env):
    return [np.array(column) for column in zip(*rows_of(env), strict=True)]


def learned(*columns, env=None):
    return PlanningLCS(env or Track(), seed=0).learn_from(*columns).rules


@pytest.fixture(scope="module")
def table():
    obs, actions, rewards, following, terminated, truncated = columns_of(Track())
    named = {"action": actions, "reward": rewards, "end": terminated, "cut": truncated}
    frames = pd.DataFrame(obs, columns=NAMES), pd.DataFrame(following, columns=NAMES)
    return pd.concat([frames[0], frames[1].add_prefix("next_"), pd.DataFrame(named)], axis=1)


def from_table(table, names=NAMES):
    following = table[[f"next_{name}" for name in names]]
    return table[names], table.action, table.reward, following, table.end, table.cut


def test_a_tables_rows_are_paired_whatever_their_order(table):
    expected = learned(*columns_of(Track()))
    assert learned(*from_table(table)) == learned(*from_table(table[::-1])) == expected
    shuffled = from_table(table.sample(frac=1, random_state=0))
    assert learned(*shuffled) == learned(*(column.to_numpy() for column in shuffled))
    obs, actions, *others = from_table(table)
    with pytest.raises(ValueError, match="actions has the rows of observations in another order"):
        learned(obs, actions[::-1], *others)


def test_named_columns_are_read_by_name(table):
    agent = PlanningLCS(Track(), seed=0).learn_from(*from_table(table, NAMES[::-1]))
    assert agent.rules == learned(*columns_of(Track()))
    expected = agent.predict(table[NAMES].to_numpy())[0].tolist()
    assert len(set(expected)) == 2
    for given in (table[NAMES[::-1]], table, table.to_records()):
        assert agent.predict(given)[0].tolist() == expected
    assert [agent.predict(row)[0] for _, row in table[NAMES[::-1]].iterrows()] == expected
    assert agent.predict(table[NAMES[::-1]].to_dict("records"))[0].tolist() == expected
    with pytest.raises(ValueError, match="none is named 'place'"):
        agent.predict(table[["wind", "reward"]])


@pytest.mark.parametrize("steps", [3, 60])  # Blackjack's Tuple has 3 parts too
@pytest.mark.parametrize("name", [Track, DictTrack, "Blackjack-v1", "FrozenLake-v1"])
def test_rows_may_be_zipped(name, steps):
    env = gym.make(name) if isinstance(name, str) else name()
    zipped = list(zip(*rows_of(env, steps), strict=True))
    columns, space = list(zipped), env.observation_space
    for place in (0, 3):
        columns[place] = concatenate(space, zipped[place], create_empty_array(space, steps))
    assert learned(*zipped, env=env) == learned(*columns, env=env)


@pytest.mark.parametrize(("kind", "buffer"), [(Track, ReplayBuffer), (DictTrack, DictReplayBuffer)])
def test_sb3s_buffers(kind, buffer):
    env, rows = kind(), rows_of(kind())
    stored = buffer(len(rows), env.observation_space, env.action_space, "cpu")
    for obs, action, reward, following, terminated, _ in rows:
        stored.add(obs, following, np.array([action]), reward, terminated, [{}])
    assert stored.actions.shape == (120, 1, 1)
    expected = [*zip(*rows, strict=True)][:5]
    expected[2] = np.float32(expected[2])
    columns = stored.observations, stored.actions, stored.rewards, stored.next_observations
    assert learned(*columns, stored.dones, env=env) == learned(*expected, env=env)


def test_a_gap_in_a_log_is_not_taken_for_a_time_limit():
    def length(columns):
        agent = PlanningLCS(Track())
        return logged_steps(agent.entries, agent.actions, columns).episode_length(None)

    columns = columns_of(Track())
    assert length(columns) == length([*columns[:5], None]) == (12, True)
    assert length([np.delete(column, [3, 40], axis=0) for column in columns]) == (12, True)
    assert length([*(np.delete(column[:12], 3, axis=0) for column in columns[:5]), None]) == (
        8,
        False,
    )


def test_actions_may_be_a_column():
    obs, actions, *others = columns_of(Track())
    assert learned(obs, actions[:, None], *others) == learned(obs, actions, *others)


@pytest.mark.filterwarnings(NOT_YET)
def test_actions_that_the_env_cannot_have_taken_are_named():
    obs, actions, *others = columns_of(SmoothTrack())
    agent = ControlLCS(SmoothTrack(), seed=0, effort=0.001)
    with pytest.raises(ValueError, match=r"actions\[\d+\]: action is .* bounds of -2 and 2"):
        agent.learn_from(obs, 2 * actions, *others)
    with pytest.warns(UserWarning, match="unscale_action"):
        agent.learn_from(obs, actions.clip(-1, 1), *others)
    with pytest.raises(ValueError, match=r"actions\[0\]: .* none of the env's 2 actions"):
        learned(obs, np.full(len(obs), 2), *others)


class Key(StrEnum):
    PLACE, WIND = "place", "wind"


@pytest.mark.parametrize("key", [np.str_, Key])
@pytest.mark.parametrize("kind", [PlanningLCS, ControlLCS])
@pytest.mark.filterwarnings(NOT_YET)
def test_keys_that_are_not_plain_strings(kind, key, tmp_path):
    inner = DictTrack()
    space = spaces.Dict({key(name): each for name, each in inner.observation_space.items()})
    env = gym.wrappers.TransformObservation(
        inner, lambda obs: {key(name): each for name, each in obs.items()}, space
    )
    agent = kind(env, seed=0, **{"effort": 0.001} if kind is ControlLCS else {}).learn(200)
    act, loaded = exported(agent, tmp_path), kind.load(agent.save(tmp_path / "agent"), env)
    assert agent.entries.names == ("place", "wind")
    for obs, *_ in rows_of(env, 20):
        assert act(obs) == agent.predict(obs)[0] == loaded.predict(obs)[0]
