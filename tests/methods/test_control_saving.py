"""A ControlLCS in files and among threads.

After a change of format, `PYTHONPATH=tests python tests/methods/test_control_saving.py` stores
samples of the new version.
"""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from control_envs import HASTY, NOT_YET, Ferry, Quadrants
from lcs_agents import ControlLCS, ShortPolicy, evaluate, load
from lcs_agents.methods.control import rounds
from lcs_agents.storage import archive

pytestmark = pytest.mark.filterwarnings(NOT_YET, "error:overflow")
STORED = Path(__file__).parents[1] / "agents" / "stored"
FRAME = {
    "inputs": "lead = 2 place - previous(place)",
    "guards": "if lead > 1.5: rudder = -2",
    "rules": "always: rudder = 1 - lead - 0.1 total(place)",
}


def all_of(agent):
    return {
        name: array.tolist() if array.dtype.kind == "U" else array.tobytes()
        for name, array in agent.arrays().items()
    }


@pytest.mark.parametrize(
    ("make", "arguments", "steps"),
    [
        (Ferry, FRAME, 530),
        (partial(Ferry, True), {"buffer_size": 150}, 530),
        (Quadrants, {"buffer_size": 300}, 1300),  # more episodes than it keeps starts of
        (Ferry, {}, 130),
    ],
    ids=["framed", "thinned", "many starts", "before a round"],
)
def test_a_loaded_or_pickled_agent_goes_on_exactly(make, arguments, steps, tmp_path):
    agent = ControlLCS(make(), **HASTY, **arguments).learn(steps)
    twin, loaded = pickle.loads(pickle.dumps(agent)), load(agent.save(tmp_path / "a"), threads=1)
    assert repr(loaded) == repr(agent) and all_of(loaded) == all_of(agent) and loaded.threads == 1
    for each in agent, twin:
        each.learn(75, reset_num_timesteps=False)
    assert all_of(twin) == all_of(agent)
    loaded = load(agent.save(tmp_path / "a"), threads=1)
    for each in agent, loaded:
        each.set_env(make())
        each.learn(300)
    assert all_of(loaded) == all_of(agent)


@pytest.mark.parametrize("make", [Ferry, partial(Ferry, True)])
def test_threads_do_not_change_the_result(make):
    one, *more = (ControlLCS(make(), **HASTY | {"threads": n}).learn(450) for n in (1, 2, 3))
    assert one.n_updates > 1
    assert [all_of(agent) for agent in more] == [all_of(one)] * 2


def test_other_threads_can_use_and_save_agents_during_a_round(tmp_path, monkeypatch):
    agent = ControlLCS(Ferry(), **HASTY, buffer_size=100).learn(399)
    other, next_race, done = ControlLCS(Ferry(), **HASTY), rounds.next_race, []

    def use():
        other.learn(10).save(tmp_path / "other")
        return agent.save(tmp_path / "agent"), agent.predict([0.5, 1])[0]

    def interrupted(*arguments):
        done.append(pool.submit(use).result(timeout=60))  # which would wait for a held lock
        return next_race(*arguments)

    with ThreadPoolExecutor(1) as pool, monkeypatch.context() as patch:
        patch.setattr(rounds, "next_race", interrupted)
        agent.learn(1, reset_num_timesteps=False)
    ((path, action),) = done
    loaded = load(path, Ferry(), threads=1)
    assert loaded.predict([0.5, 1])[0] == action and loaded.compact(max_rules=1).rule_count == 1
    assert (loaded.n_updates, loaded.learn(1).n_updates) == (1, 2)


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    agent = ControlLCS(Ferry(), **HASTY | {"effort": 0.001}, **FRAME, horizon=5).learn(560)
    return archive.read(agent.save(tmp_path_factory.mktemp("control") / "agent"))


DAMAGE = {
    "shorter": lambda old: old[1:],
    "narrower": lambda old: old[..., :-1],
    "zero": np.zeros_like,
    "negative": lambda old: np.full(old.shape, -1).astype(old.dtype),
    "huge": lambda old: np.full(old.shape, 2**31 - 1).astype(old.dtype),
    "NaN": lambda old: np.full(old.shape, np.nan, old.dtype if old.dtype.kind == "f" else float),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_array_is_refused_or_harmless(parts, damage, tmp_path):
    header, arrays = parts
    for name, array in arrays.items():
        if not array.ndim or (name[-1].isdigit() and name[-1] != "0"):
            continue
        path = archive.write(tmp_path / "agent", header, arrays | {name: DAMAGE[damage](array)})
        try:
            agent = load(path, Ferry(), threads=1).learn(45)  # which takes in a round
        except ValueError as error:
            assert "is damaged" in str(error) or "does not fit" in str(error), name
        else:
            assert agent.predict([0.5, 1])[0] in agent.action_space, name


@pytest.mark.parametrize("name", ["rules_0", "weights_0", "starts"])
def test_a_released_file_whose_arrays_do_not_fit_is_refused(name, tmp_path):
    header, arrays = archive.read(STORED / "version-2" / "control-cartpole.zip")
    arrays[name] = arrays[name] + 3 if name == "rules_0" else arrays[name][1:]
    with pytest.raises(ValueError, match=r"damaged.*do not fit"):
        load(archive.write(tmp_path / "agent", header, arrays))


@pytest.mark.parametrize("name", ["control-cartpole.zip", "control-normalised.zip"])
def test_a_released_agent_acts_alike_and_goes_on_learning(name, tmp_path):
    sample = json.loads((STORED / "version-2" / "index.json").read_text())[name]
    env = gym.make(sample["env"].split()[-1])
    env = gym.wrappers.NormalizeObservation(env) if "normalised" in name else env
    agent = load(STORED / "version-2" / name, env, threads=1, effort=0.01)
    for obs, action in sample["cases"]:
        assert agent.predict(obs)[0] == pytest.approx(action, abs=1e-6)
    steps, updates = agent.arrays()["counts"][0], agent.n_updates
    loaded = load(agent.learn(250).save(tmp_path / "agent"))
    assert loaded.arrays()["counts"][0] == steps + 250 and loaded.n_updates > updates
    assert loaded.rules == agent.rules


def actions_of(policy):
    """Along one made-up episode, since the rules have memory."""
    memory, found = None, []
    for step in range(30):
        action, memory = policy.predict([(step * 7 % 13 - 6) / 5, step % 4], memory)
        found.append(action.item())
    return found


@pytest.mark.parametrize("version", range(3, archive.VERSION + 1))
@pytest.mark.parametrize("name", ["control", "short"])
def test_the_stored_samples_act_as_they_did(version, name):
    folder = STORED / f"version-{version}"
    sample = json.loads((folder / "index.json").read_text())[name]
    policy = load(folder / name, Ferry(name == "short"))
    assert (type(policy).__name__, str(policy.rules)) == (sample["class"], sample["rules"])
    assert actions_of(policy) == pytest.approx(sample["actions"], abs=1e-6)
    assert len(evaluate(policy, policy.env, 2).returns) == 2
    if name == "short":
        policy = ControlLCS(Ferry(True), **HASTY, rules=str(policy.rules))
    policy.threads, policy.effort, updates = 1, 0.01, policy.n_updates
    assert policy.learn(400).n_updates > updates


if __name__ == "__main__":
    (folder := STORED / f"version-{archive.VERSION}").mkdir()  # a stored sample is never replaced
    text = "never left if cars > 2\nif total(place, 2) > 0.3: left\n"
    text += "else if cars is 1, 3 and previous(place) < 0: right\notherwise: wait"
    samples = {
        "control": ControlLCS(Ferry(), seed=0, threads=1, **FRAME, buffer_size=150).learn(1230),
        "short": ShortPolicy(Ferry(True), text),
    }
    index = {}
    for name, policy in samples.items():
        policy.save(folder / name)
        kind = type(policy).__name__
        index[name] = {"class": kind, "rules": str(policy.rules), "actions": actions_of(policy)}
    (folder / "index.json").write_text(json.dumps(index) + "\n")
