"""Loading, and running where the package's folder is shared or cannot be written.

After a change of format, `PYTHONPATH=tests python tests/agents/test_saving.py` stores a sample of
the new version.
"""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lcs_agents
from lcs_agents import XCS, ZCS, PlanningLCS, ProportionalLCS, evaluate, load
from lcs_agents.engine.population import CARE, CHANGE
from lcs_agents.storage import archive
from pipeline_envs import Track

STORED = Path(__file__).parent / "stored"
SAMPLES = json.loads((STORED / "version-1" / "index.json").read_text())
VERSION_2 = json.loads((STORED / "version-2" / "index.json").read_text())


@pytest.mark.parametrize("version", range(1, archive.VERSION + 1))
def test_the_stored_agent_loads_acts_and_learns(version):
    agent = load(STORED / f"agent-{version}.zip", "Multiplexer6-v0")
    assert (type(agent), agent.num_timesteps) == (PlanningLCS, 2000)
    assert agent.buffer.transitions["visits"].sum() == 2000
    assert evaluate(agent.learn(100), "Multiplexer6-v0").mean_return == 1


@pytest.mark.parametrize("name", SAMPLES)
def test_every_variant_of_version_1_opens_whole(name, tmp_path):
    sample = SAMPLES[name]
    env = gym.make(sample["env"], **sample["options"])
    agent = load(load(STORED / "version-1" / name).save(tmp_path / "again"), env)
    assert type(agent).__name__ == sample["class"]
    newer = {"doubt", "exception"}  # figures that version 1 did not have
    assert not any(rule.details.get(name) for rule in agent.rules for name in newer)
    details = [sorted(d for d in r.details.items() if d[0] not in newer) for r in agent.rules]
    rules = [[r.condition, r.action, d] for r, d in zip(agent.rules, details, strict=True)]
    assert hashlib.sha256(json.dumps(rules).encode()).hexdigest()[:16] == sample["digest"]
    batch = np.array([env.reset(seed=seed)[0] for seed in range(12)])
    votes = agent.action_values(batch)
    assert votes[range(12), sample["actions"]].tolist() == votes.max(axis=1).tolist()
    before = agent.save(tmp_path / "before").read_bytes()
    assert agent.learn(600, reset_num_timesteps=False).num_timesteps == 1200
    assert agent.save(tmp_path / "after").read_bytes() != before


def env_of_version_2(name):
    if name.startswith("normalised "):
        return gym.wrappers.NormalizeObservation(gym.make(name.split()[1]))
    own = {"Track": Track, "stacked Track": lambda: gym.wrappers.FrameStackObservation(Track(), 2)}
    return own[name]() if name in own else gym.make(name)


def assert_acts_alike(policy, sample):
    for obs, action in sample["cases"]:
        assert policy.predict(obs)[0] == pytest.approx(action, abs=1e-6)


@pytest.mark.parametrize("name", VERSION_2)
def test_every_variant_of_version_2_acts_as_it_did(name, tmp_path):
    sample, path = VERSION_2[name], STORED / "version-2" / name
    policy = load(path)
    assert (type(policy).__name__, policy.rule_count) == (sample["class"], sample["rules"])
    assert_acts_alike(policy, sample)
    assert_acts_alike(load(policy.save(tmp_path / "again")), sample)
    env = env_of_version_2(sample["env"])
    policy = load(path, env)
    if name != "short-normalised-maze.zip":  # it reads the bits through the new statistics
        assert_acts_alike(policy, sample)
    assert len(evaluate(policy, env, 1).returns) == 1


@pytest.mark.parametrize("name", [name for name in VERSION_2 if "rule file" in VERSION_2[name]])
def test_the_rule_files_of_version_2_act_as_they_did(name):
    sample = VERSION_2[name]
    rules, env = STORED / "version-2" / sample["rule file"], env_of_version_2(sample["env"])
    with pytest.warns(match="own units") if "normalised-names" in name else nullcontext():
        assert_acts_alike(PlanningLCS(env, rules=rules, encoding=sample["encoding"]), sample)
    encoding = load(STORED / "version-2" / name).encoding
    assert_acts_alike(PlanningLCS(env, rules=rules, encoding=encoding), sample)


def test_a_planner_opens_through_the_name_that_it_was_saved_under():
    assert type(XCS.load(STORED / "version-1" / "xcs")) is PlanningLCS
    assert lcs_agents.ACS2.load(STORED / "version-1" / "acs2").settings.anticipate


def test_empty_slots_take_no_room(tmp_path):
    assert PlanningLCS("Wood1-v0").learn(50).save(tmp_path / "agent").stat().st_size < 20_000


def test_a_class_loads_only_its_own_agents(tmp_path):
    class Mine(ZCS):
        pass

    path = ZCS("Wood1-v0").save(tmp_path / "zcs")
    assert type(Mine.load(path)) is Mine
    with pytest.raises(ValueError, match="class ZCS, not XCS"):
        XCS.load(path)
    with pytest.raises(ValueError, match="no env"):
        load(path).learn(1)


def test_a_users_encoding_is_saved(tmp_path):
    encoding = {"names": ["x", "v", "angle", "spin"], "thresholds": [[], [], [0], [0]]}
    agent = ProportionalLCS("CartPole-v1", encoding=encoding, rules=["#1:1", "#0:0"])
    loaded = load(agent.save(tmp_path / "pole"), "CartPole-v1")
    assert loaded.rules.describe(loaded.rules[0]) == "spin > 0: action 1"
    assert loaded.predict([[0, 0, 0, 0.1], [0, 0, 0, -0.1]])[0].tolist() == [1, 0]


def test_a_stored_env_id_imports_nothing(tmp_path):
    header, arrays = archive.read(XCS("Wood1-v0").save(tmp_path / "agent"))
    header["env"]["id"] = "this:Wood1-v0"
    load(archive.write(tmp_path / "agent", header, arrays)).compact()
    assert "this" not in sys.modules


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    agent = PlanningLCS("Multiplexer6-v0", seed=0, population_size=200).learn(200)
    path = agent.save(tmp_path_factory.mktemp("saving") / "agent")
    return path, *archive.read(path)


def test_every_field_of_the_header_is_checked(parts):
    path, header, arrays = parts
    edits = [{key: [[]]} for key in header.keys() - {"tensorboard_log", "agreement"}]
    edits += [{"settings": header["settings"] | {"population_size": n}} for n in (8, 2_000_001)]
    for edit in edits:
        with pytest.raises(ValueError, match="is damaged"):
            load(archive.write(path, header | edit, arrays))


def test_a_half_made_rule_is_no_damage(parts):
    path, header, arrays = parts
    patterns = arrays["patterns"].copy()
    patterns[-1, CARE], patterns[-1, CHANGE] = 0, 1
    loaded = load(archive.write(path, header, arrays | {"patterns": patterns}))
    assert loaded.rule_count == np.count_nonzero(arrays["rules"]["numerosity"])


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.data())
def test_an_edited_array_is_refused_or_harmless(parts, data):
    path, header, arrays = parts
    name = data.draw(st.sampled_from(sorted(arrays)))
    array = arrays[name].copy()
    column = array[data.draw(st.sampled_from(array.dtype.names))] if array.dtype.names else array
    value = data.draw(st.sampled_from([-1, 0, 63, 2**31 - 1, -(2**31)]))
    column[: data.draw(st.integers(1, 40))] = np.array(value).astype(column.dtype)
    try:
        agent = load(archive.write(path, header, arrays | {name: array}), "Multiplexer6-v0")
    except ValueError as error:
        assert "is damaged" in str(error)
    else:
        assert {rule.action for rule in agent.learn(200).rules} <= {0, 1}


PREDICT = """
import lcs_agents, sys
assert lcs_agents.__file__.startswith(sys.argv[1])
agent = lcs_agents.ProportionalLCS("Multiplexer6-v0", rules=["######:1"])
print(agent.predict([0] * 8)[0])
"""


@pytest.mark.parametrize("writable", [True, False], ids=["at once", "read-only"])
def test_processes_compile(tmp_path, writable):
    package = tmp_path / "lcs_agents"
    source = Path(lcs_agents.__file__).parent
    shutil.copytree(source, package, ignore=shutil.ignore_patterns("__pycache__"))
    variables = os.environ | {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": ""}
    if not writable:
        # Files in the place of the cache folders stop even root, which permissions would not.
        for marker in package.rglob("__init__.py"):
            marker.with_name("__pycache__").touch()
        variables |= dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(package / "__pycache__"))
    command = [sys.executable, "-c", PREDICT, tmp_path]
    for count in (2, 1) if writable else (1,):
        runs = [
            subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True)
            for _ in range(count)
        ]
        assert [run.communicate()[0] for run in runs] == ["1\n"] * count
    assert any(package.rglob("*.nbi")) == writable


#: Of the files that released versions wrote. A new release adds a line, and changes none.
RELEASED = {
    "agents/stored/*-1.*": "7b9b13d57fc2",
    "agents/stored/version-1/*.zip": "0063ea55a66b",
    "bench/stored_results/**/*.json": "3cc044e98b2b",
    "agents/stored/agent-2.zip": "a5caf6aa177f",
    "agents/stored/version-2/*.zip": "a6264011949b",
    "bench/stored_results_2/**/*.json": "cb9a9718089c",
}


@pytest.mark.parametrize("pattern", RELEASED)
def test_the_samples_of_released_formats_are_never_overwritten(pattern):
    files = sorted(STORED.parents[1].glob(pattern))
    content = b"".join(file.read_bytes().replace(b"\r\n", b"\n") for file in files)
    assert hashlib.sha256(content).hexdigest()[:12] == RELEASED[pattern]


if __name__ == "__main__":
    with (STORED / f"agent-{archive.VERSION}.zip").open("xb") as sample:
        PlanningLCS("Multiplexer6-v0", seed=0, population_size=400).learn(2000).save(sample)
