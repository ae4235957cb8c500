"""Where a mask follows from the observation, a policy keeps to it without being told."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from control_envs import NOT_YET
from lcs_agents import ControlLCS, PlanningLCS, ShortPolicy, load
from lcs_agents.encoding.actions import actions_for
from lcs_agents.encoding.wrappers import entries_of
from lcs_agents.rules import inputs, shortening
from lcs_agents.short import masks
from lcs_agents.short.masks import MaskMemory
from lcs_agents.short.rule_list import RuleList
from pipeline_envs import Battery, acting, exported, played

ENTRIES = entries_of(spaces.Box(-1, 1, (4,), np.float64))


@pytest.fixture(autouse=True)
def short_plays(monkeypatch):
    monkeypatch.setattr(inputs, "PLAYED_STEPS", 500)
    monkeypatch.setattr(shortening, "STEPS", 10 * 500)


@pytest.fixture(scope="module")
def trader():
    return PlanningLCS(Battery(), seed=0).learn(3000)


def forbidden_steps(act):
    _, steps = played(act, Battery(), range(30))
    return sum([False, obs[0] > 0.9, obs[0] < 0.25][action] for obs, action in steps)


def test_taxi_is_solved_where_no_mask_is_passed():
    agent = PlanningLCS("Taxi-v4", seed=0).learn(20_000)
    assert evaluate_policy(agent, agent.get_env(), 20, warn=False)[0] > 5


@pytest.mark.parametrize("form", ["population", "compact", "short", "control"])
@pytest.mark.filterwarnings(NOT_YET)
def test_a_battery_is_never_emptied(trader, form, tmp_path):
    policy = {
        "population": lambda: trader,
        "compact": trader.compact,
        "short": lambda: trader.compact(max_rules=3),
        "control": lambda: ControlLCS(Battery(), seed=0, effort=0.001).learn(600),
    }[form]()
    assert forbidden_steps(lambda obs: 2) > 100
    for act in (
        acting(policy),
        exported(policy, tmp_path),
        acting(load(policy.save(tmp_path / "a"))),
    ):
        assert forbidden_steps(act) == 0
    if form in ("short", "control"):
        assert forbidden_steps(acting(ShortPolicy(Battery(), str(policy.rules)))) == 0


def test_the_printed_rules_show_it_and_read_back(trader, tmp_path):
    assert "never sell if charge < 0.25" in str(trader.rules)
    assert trader.predict([0.3, 0.9])[0] == 2 != trader.predict([0.1, 0.9])[0]
    assert trader.explain([0.1, 0.9]).action != 2
    trader.rules.to_json(tmp_path / "rules.json")
    trader.rules.to_csv(tmp_path / "rules.csv")
    (tmp_path / "rules.txt").write_text(str(trader.rules))
    for path in tmp_path.iterdir():
        again = PlanningLCS(Battery(), rules=path, encoding=trader.encoding)
        assert sorted(r.text for r in again.rules) == sorted(r.text for r in trader.rules)


def test_a_given_mask_overrules_what_was_learned(trader, tmp_path):
    only_sell = [False, False, True]
    for policy in (trader, trader.compact(max_rules=3)):
        assert policy.predict([0.1, 0.9], action_masks=only_sell)[0] == 2
        assert exported(policy, tmp_path)([0.1, 0.9], only_sell) == 2


def test_bans_are_in_the_envs_own_units():
    agent = PlanningLCS(VecNormalize(DummyVecEnv([Battery] * 2)), seed=0).learn(2000)
    assert "never sell if charge < 0.25" in str(agent.rules)


def remembered(forbids, steps=3000, drift=False):
    """Rows are drawn anew on each step, or else wander."""
    rng, memory = np.random.default_rng(0), MaskMemory(4, 2)
    rows = rng.uniform(-1, 1, (steps, 4))
    for step, row in enumerate(np.sin(rows.cumsum(axis=0) / 10) if drift else rows):
        memory.see(0, row, np.uint8([1, not forbids(row, step, rng)]))
    return memory


def banned(memory, rows):
    rules = RuleList(ENTRIES, actions_for(spaces.Discrete(2)), bans=memory.bans(ENTRIES))
    return rules.compiled.act(rows).allowed[:, 1] == 0


@pytest.mark.parametrize("drift", [False, True])
@pytest.mark.parametrize(
    "forbids",
    [
        lambda x, *_: x[1] > 0.3,
        lambda x, *_: abs(x[2]) < 0.2,
        lambda x, *_: x[0] > 0.2 and x[3] < 0,
        lambda x, *_: x[0] > 0.5 or x[3] < -0.5,
        lambda x, *_: x[0] + 2 * x[1] > 0.5,
        lambda x, *_: x[0] > x[2],
        lambda x, *_: x[0] + x[1] + x[2] > 0.5,
        lambda x, *_: True,
    ],
    ids=["threshold", "band", "both", "either", "oblique", "two entries", "sum", "always"],
)
def test_a_mask_that_follows_from_the_observation_is_learned(forbids, drift):
    memory = remembered(forbids, drift=drift)
    rows = np.random.default_rng(1).uniform(-1, 1, (2000, 4))
    assert len(memory.bans(ENTRIES)) <= 2
    assert np.mean(banned(memory, rows) == [forbids(row) for row in rows]) > 0.99


@pytest.mark.parametrize("drift", [False, True])
@pytest.mark.parametrize(
    "forbids",
    [
        lambda x, step, rng: rng.random() < 0.5,
        lambda x, step, rng: rng.random() < 0.01,
        lambda x, step, rng: step % 50 < 10,
        lambda x, step, rng: step % 1000 < 300,
        lambda x, step, rng: x[0] > 0 and rng.random() < 0.5,
    ],
    ids=["random", "rare", "unseen clock", "slow clock", "partly random"],
)
def test_any_other_mask_gives_no_bans(forbids, drift):
    assert remembered(forbids, drift=drift).bans(ENTRIES) == ()


def test_the_search_is_bounded_where_a_mask_is_random(monkeypatch):
    memory = remembered(lambda x, step, rng: rng.random() < 0.5, 8000)
    sorted_rows, split = [], masks._best_split

    def counted(rows, forbidden):
        sorted_rows.append(len(rows))
        return split(rows, forbidden)

    monkeypatch.setattr(masks, "_best_split", counted)
    assert memory.bans(ENTRIES) == ()
    assert sum(sorted_rows) < 100 * 8000


def test_a_full_memory_keeps_a_rare_mask_and_survives_saving(monkeypatch):
    monkeypatch.setattr(masks, "MOST_ROWS", 400)
    memory, again = remembered(lambda x, *_: x[1] > 0.98, 8000), MaskMemory(4, 2)
    assert len(memory.arrays()["masks"]) <= 400
    again.restore(memory.arrays())
    assert again.bans(ENTRIES) == memory.bans(ENTRIES)
    assert banned(again, np.array([[0, 0.9, 0, 0], [0, 0.985, 0, 0]])).tolist() == [False, True]


def test_an_env_without_masks_has_no_bans():
    assert "never" not in str(PlanningLCS(gym.make("CartPole-v1"), seed=0).learn(200).rules)
