"""Bad settings are refused by name, and a method that cannot learn says so."""

import warnings
from dataclasses import fields, replace
from functools import cache, partial

import gymnasium as gym
import pytest

from lcs_agents import ACS2, XCS, ZCS, BucketBrigadeLCS, PlanningLCS, ProportionalLCS, load
from methods.worlds import Corridor

STRENGTH_METHODS = [ProportionalLCS, BucketBrigadeLCS, ZCS]
METHODS = [*STRENGTH_METHODS, XCS, ACS2, PlanningLCS]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("value", [-1, float("nan"), float("inf"), "0.5", [1]])
def test_every_setting_refuses_nonsense(method, value):
    for setting in (s for s in fields(method.Settings) if (s.name, value) != ("shares", [1])):
        with pytest.raises(ValueError, match=f"^{setting.name} is .*; expected"):
            method("Wood1-v0", **{setting.name: value})


@pytest.mark.parametrize(
    ("method", "chosen", "cause"),
    [
        (ProportionalLCS, {"action_depth": 0}, "action_depth is 0"),
        (ProportionalLCS, {"action_depth": 2.5}, "action_depth is 2.5"),
        (ProportionalLCS, {"reward_max": 0}, "reward_max is 0"),
        (ProportionalLCS, {"preset": "classic"}, "preset is 'classic'.*'literal'"),
        (ProportionalLCS, {"discovery": False}, "needs rules="),
        (BucketBrigadeLCS, {"bid_coefficient": 0.9, "tax": 0.2}, "pay 1.11 times its strength"),
        (BucketBrigadeLCS, {"memory": True, "population_size": 10}, "each of the 32 choices"),
        (ZCS, {"gamma": 1.5}, "gamma is 1.5.* from 0 to 1"),
        (ZCS, {"gamma": None}, "gamma is None"),
        (ZCS, {"rules": ["#" * 16 + ":0 strength=-1"]}, "has strength -1"),
        (XCS, {"gama": 0.9}, "did you mean 'gamma'"),
        (XCS, {"learning_rate": 0}, "learning_rate is 0"),
        (PlanningLCS, {"replay_size": 2**22}, "with 8 actions it can be at most"),
        (XCS, {"rules": ["#" * 16 + ":0 fitness=0"]}, "has fitness 0"),
        (XCS, {"rules": ["#" * 16 + ":0 numerosity=9"], "population_size": 8}, "9 rules were"),
        (XCS, {"replay": 0}, "it is one of PlanningLCS"),
        (ACS2, {"planning": 64}, "it is one of PlanningLCS"),
        (XCS, {"preset": "classic", "exploration": 0.3}, "no setting 'exploration'"),
        (PlanningLCS, {"learning_rate": 0.9}, "no setting 'learning_rate'"),
        (PlanningLCS, {"history": 2}, "history would do nothing without memory=True"),
        (BucketBrigadeLCS, {"message_bits": 3}, "message_bits would do nothing"),
        (ZCS, {"rules": ["#" * 16 + ":0"], "random_start": True}, "would do nothing"),
        (ACS2, {"memory": True}, "no setting 'memory'"),
    ],
)
def test_the_error_names_the_cause(method, chosen, cause):
    with pytest.raises(ValueError, match=cause):
        method("Wood1-v0", **chosen)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("reward", [-1, 0, 1e-6])
def test_only_a_strength_method_that_was_never_paid_warns(method, reward):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        method(Corridor(["0", "1", "0"], [-1, reward])).learn(300)
    warned = [w for w in caught if "only from positive rewards" in str(w.message)]
    assert len(warned) == (method in STRENGTH_METHODS and reward <= 0)
    assert all(warning.filename == __file__ for warning in warned)


def other_values(setting, now):
    """A few values far from the present one."""
    if isinstance(now, bool):
        return [not now]
    if setting.name == "skip_repeats":
        return [True, False]
    if setting.name in ("shares", "selection"):
        return [[1, 5] if now is None else "roulette"]
    limits = setting.metadata["check"].keywords
    near = [40, 2 * (now or 1), 0.5 if isinstance(now, float) else 1]
    values = [limits["low"], *near, *([1.0] if isinstance(now, float) else [])]
    return [v for v in values if limits["low"] <= v <= limits["high"] and v != now]


TASKS = [
    ("Maze4-v0", {"slip": 0.1, "noise": 0.02, "body": {"start": 156}}),
    ("Multiplexer6-v0", {"questions": 3}),
    ("Wood1-v0", {"body": {"start": 156}}),
]
#: Each task with a share of the steps. Most settings show at once, so short runs come first.
TRIALS = [(share, *task) for share in (0.1, 1) for task in TASKS]


def outcome(method, chosen, trial):
    """The rules that are learned in that trial."""
    (share, task_id, options), arguments = TRIALS[trial], dict(chosen)
    if not arguments.get("discovery", True):
        bits = 7 if task_id == "Multiplexer6-v0" else 17
        starts = ["#", "1", "0", "#1", "#0", "##1", "1#0", "1#01#0"]
        arguments["rules"] = [f"{s.ljust(bits, '#')}:{a}" for s in starts for a in (0, 1)]
        arguments["rules"].append(f"0{'#' * (bits - 1)}:0 effect=1{'#' * (bits - 1)}")
    steps = {"PlanningLCS": 500, "ACS2": 3000, "XCS": 12_000}.get(method.__name__, 6000)
    return method(gym.make(task_id, **options), seed=0, **arguments).learn(int(share * steps)).rules


def variants():
    for method in METHODS:
        switches = [s for s in fields(method.Settings) if isinstance(s.default, bool)]
        choices = [{}, *({"preset": name} for name in method.Settings.PRESETS)]
        for chosen in choices + [{s.name: not s.default} for s in switches]:
            yield pytest.param(method, chosen, id=f"{method.__name__}-{'-'.join(chosen)}")


@pytest.mark.filterwarnings("ignore:.*learns only from positive rewards")
@pytest.mark.parametrize(("method", "chosen"), variants())
def test_every_setting_changes_what_is_learned_or_is_refused(method, chosen):
    usual, settings = cache(partial(outcome, method, chosen)), method.Settings.of(None, {})
    settings = replace(settings, **settings.PRESETS.get(chosen.get("preset"), chosen))
    settings, inert = settings.sized(17, 8), []

    def matters(name, value, trial):
        try:
            return outcome(method, chosen | {name: value}, trial) != usual(trial)
        except ValueError as refusal:
            return "would do nothing" in str(refusal)

    for setting in (s for s in fields(settings) if s.name not in chosen):
        values = other_values(setting, getattr(settings, setting.name))
        if not any(matters(setting.name, v, trial) for trial in range(len(TRIALS)) for v in values):
            inert.append(setting.name)
    assert not inert


@pytest.mark.parametrize("method", [ZCS, XCS, ACS2, PlanningLCS])
def test_an_assigned_setting_takes_effect_and_is_saved(method, tmp_path):
    made, by_name, whole = (method("Wood1-v0", seed=0, gamma=g) for g in (0.3, 0.9, 0.9))
    by_name.gamma = 0.3
    whole.settings = replace(whole.settings, gamma=0.3)
    assert made.learn(500).rules == by_name.learn(500).rules == whole.learn(500).rules
    assert load(by_name.save(tmp_path / "agent")).gamma == 0.3


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("gamma", 2, "gamma is 2"),
        ("population_size", 99, "fixed once"),
        ("memory", True, "fixed once"),
        ("replay", 5, "PlanningLCS"),
        ("settings", {"gamma": 0.5}, "expected a XCSSettings"),
        ("preset", "classic", "no setter"),
    ],
)
def test_an_assignment_that_cannot_take_effect_raises(name, value, cause):
    agent = XCS("Wood1-v0")
    with pytest.raises((ValueError, AttributeError), match=cause):
        setattr(agent, name, value)
    assert agent.settings == XCS("Wood1-v0").settings
