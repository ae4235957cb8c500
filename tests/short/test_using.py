"""Memory, explanations, evaluation and files."""

import copy
import pickle
import runpy

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from scipy import stats

from lcs_agents import ShortPolicy, evaluate, load
from lcs_agents.short.seen import Seen
from lcs_agents.storage import archive
from short.cases import env_of, heater

FILLING = "sum = total(gap, 3)\nif previous(pour) > 1: pour = 0\notherwise: pour = 0.5 sum"


class Tank(gym.Env):
    """Pour to close a gap, for six steps."""

    observation_names, action_names = ("gap",), ("pour",)
    observation_space = spaces.Box(-20, 20, (1,), np.float64)
    action_space = spaces.Box(0, 2, (1,), np.float64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.gap, self.time = self.np_random.uniform(0, 5), 0
        return np.array([self.gap]), {}

    def step(self, action):
        self.gap, self.time = self.gap - action[0], self.time + 1
        return np.array([self.gap]), -abs(self.gap), False, self.time == 6, {}


def by_hand(gap):
    """The return of `FILLING` from that gap, and how often its first rule acts."""
    total = pour = score = pauses = 0
    for _ in range(6):
        total = np.clip(total + gap, -3, 3)
        pauses += pour > 1
        pour = 0 if pour > 1 else max(0.5 * total, 0)
        gap -= pour
        score -= abs(gap)
    return score, pauses


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("total(x)", [1, 3, 7, 2]),
        ("total(x, 4)", [1, 3, 4, -1]),
        ("previous(x)", [1, 1, 2, 4]),
        ("previous(2 x, 2)", [2, 2, 2, 4]),
        ("previous(total(x))", [1, 1, 3, 7]),
        ("previous(y, 2) + 6", [6, 6, 9, 9]),
        ("20 x - previous(y)", [9, 9, 9, -9]),
        ("previous(y) + 3 x", [3, 9, 9, -6]),  # it is the clipped amount that is remembered
    ],
)
def test_what_memory_holds(value, expected):
    policy, state = ShortPolicy(env_of(["x"], ["y"], spaces.Box(-9, 9)), f"y = {value}"), None
    for x, wanted in zip([1, 2, 4, -5], expected, strict=True):
        action, state = policy.predict([x], state)
        assert action.tolist() == [wanted]


def test_each_row_of_a_batch_has_a_memory_that_its_episode_start_clears():
    policy = ShortPolicy(env_of(["x"], ["y"], spaces.Box(-99, 99)), "y = total(x) + previous(x)")
    _, state = policy.predict([[1], [2], [3]])
    kept = copy.deepcopy(state)
    actions, later = policy.predict([[10]] * 3, state, np.array([False, True, False]))
    assert actions.ravel().tolist() == [12, 20, 16]
    assert policy.predict([[0]] * 3, later)[0].ravel().tolist() == [21, 20, 23]
    assert np.array_equal(state, kept)
    with pytest.raises(ValueError, match="state does not fit 2 observations"):
        policy.predict([[1], [2]], state)
    assert policy.has_memory and ShortPolicy(Tank(), "pour = gap").predict([1])[1] is None


def test_sb3_carries_the_memory_through_episodes():
    from stable_baselines3.common.evaluation import evaluate_policy
    from stable_baselines3.common.vec_env import DummyVecEnv

    envs, gaps = DummyVecEnv([Tank] * 2), []
    envs.seed(0)
    for seed in 0, 1:
        env = Tank()
        gaps += [env.reset(seed=seed)[0][0], env.reset()[0][0]]
    returns, _ = evaluate_policy(
        ShortPolicy(envs, FILLING), envs, 4, return_episode_rewards=True, warn=False
    )
    assert sorted(returns) == pytest.approx(sorted(by_hand(gap)[0] for gap in gaps))


def test_an_explanation_shows_each_rule_that_was_tried():
    text = "error = setpoint - temp\nnever high if temp > 50\nif error < 0: off\n"
    policy = ShortPolicy(env_of(), text + "else if error > 5: high\notherwise: low")
    decision = policy.explain([52, 60])
    assert (decision.action, decision.rule, decision.outside) == (1, policy.rules[2], ())
    assert str(decision).splitlines() == [
        "temp = 52, setpoint = 60, error = 8",
        "never high if temp > 50",
        "    this applies",
        "if error < 0: off",
        "    error < 0 fails, at 8",
        "else if error > 5: high",
        "    error > 5 holds, at 8; its action is forbidden",
        "otherwise: low",
        "    this rule acts",
    ]
    cornered = policy.explain([52, 60], action_masks=[1, 0, 1])
    assert (cornered.action, cornered.rule) == (0, None) and "first allowed" in cornered.reason


def test_an_explanation_reads_the_memory_and_leaves_it_alone():
    policy = ShortPolicy(Tank(), FILLING)
    _, state = policy.predict([1.0])
    for _ in range(2):
        lines = policy.explain([1.5], state).lines
        assert lines[0] == "gap = 1.5, sum = 2.5, previous(pour) = 0.5"
        assert lines[-1].strip() == "this rule acts, with 1.25"


def test_an_explanation_says_which_inputs_are_out_of_the_ordinary(tmp_path):
    typed = ShortPolicy(heater(), "power = 0.01 temp")
    assert typed.explain([-100, 100]).outside == ()
    assert "temp = -500 lies outside what was declared by the env, -100 to 100" in str(
        typed.explain([-500, 0])
    )
    seen = Seen.of(typed.entries.names, np.array([[20.0, 35], [60, 55]]))
    learned = load(ShortPolicy.of(typed.rules, seen).save(tmp_path / "policy"))
    assert learned.explain([20, 55]).outside == ()
    assert learned.explain([19, 56]).outside == ("temp", "setpoint")
    assert "seen in training, 20 to 60" in str(learned.explain([61, 40]))


def test_an_evaluation_has_an_interval_the_worst_episode_and_each_rules_share():
    gaps = []

    class Noted(Tank):
        def reset(self, **arguments):
            obs, info = super().reset(**arguments)
            gaps.append(obs[0])
            return obs, info

    result = evaluate(ShortPolicy(Tank(), FILLING), Noted(), episodes=20)
    returns, pauses = np.transpose([by_hand(gap) for gap in gaps])
    assert result.returns == pytest.approx(returns)
    margin = 2.093024 * stats.sem(returns)  # Student's t for 19 degrees of freedom
    assert result.interval == pytest.approx((returns.mean() - margin, returns.mean() + margin))
    worst = by_hand(Tank().reset(**result.worst_reset)[0][0])[0]
    assert result.worst_return == pytest.approx(worst) == min(returns)
    assert result.rule_shares == pytest.approx([pauses.mean() / 6, 1 - pauses.mean() / 6])
    assert pauses.any()


def test_a_plain_function_and_an_export_score_as_their_rules_do(tmp_path):
    plain = evaluate(lambda obs: min(max(0.5 * obs[0], 0), 2), Tank(), episodes=5)
    assert plain == evaluate(ShortPolicy(Tank(), "pour = 0.5 gap"), Tank(), episodes=5)
    assert plain.rule_shares is None
    policy = ShortPolicy(Tank(), FILLING)
    act = runpy.run_path(policy.export(tmp_path / "policy.py"))["act"]
    assert evaluate(act, Tank(), episodes=5) == evaluate(policy, Tank(), episodes=5)
    with pytest.raises(ValueError, match="the function gave 'left'"):
        evaluate(lambda obs: "left", "CartPole-v1")


@pytest.mark.parametrize("env", [Tank(), env_of(["gap"], ["pour"], Tank.action_space)])
def test_a_copy_has_the_same_rules_and_takes_over_the_memory(env, tmp_path):
    policy = ShortPolicy(env, FILLING)
    _, state = policy.predict([1.0])
    for twin in (
        load(policy.save(tmp_path / "policy")),
        ShortPolicy.load(tmp_path / "policy", Tank()),
        pickle.loads(pickle.dumps(policy)),
        copy.deepcopy(policy),
        ShortPolicy(Tank(), policy.rules),
    ):
        assert twin.rules == policy.rules
        assert twin.predict([1.5], state)[0].tolist() == [1.25]


def test_given_names_replace_the_envs_own_and_places_still_serve():
    names = {"names": ["level"], "action_names": ["flow"]}
    policy = ShortPolicy(Tank(), "action = obs + level", names)
    assert str(policy.rules) == "always: flow = 2 level"
    with pytest.raises(ValueError, match="takes only a dict with 'names'"):
        ShortPolicy(Tank(), "pour = 1", {"bins": 3})


def test_a_bad_observation_is_refused():
    policy = ShortPolicy(heater(), "power = temp")
    for obs, cause in ([0, np.nan], "setpoint is NaN"), ([1, 2, 3], "expected the shape"):
        with pytest.raises(ValueError, match=cause):
            policy.predict(obs)


def test_a_damaged_file_is_refused(tmp_path):
    rules = ShortPolicy("Wood1-v0", "if food to the north: 0\notherwise: 1").rules
    policy = ShortPolicy.of(rules, Seen.of(rules.entries.names, np.zeros((1, 18))))
    header, arrays = archive.read(policy.save(tmp_path / "policy"))
    for edits, array_edits in [
        ({"rules": "always: 9"}, {}),
        ({"rules": None}, {}),
        ({"rules": "always: __import__('os')"}, {}),
        ({"actions": header["actions"] | {"sizes": [3]}}, {}),
        ({"encoding": header["encoding"] | {"names": ["a"]}}, {}),
        ({"encoding": header["encoding"] | {"words": [[{"kind": "symbols"}, [0]]]}}, {}),
        ({}, {"seen_ranges": np.zeros((2, 3))}),
    ]:
        with pytest.raises(ValueError, match="is damaged"):
            load(archive.write(tmp_path / "bad", header | edits, arrays | array_edits))
