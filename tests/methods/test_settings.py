"""Bad settings are refused by name, and a method that cannot learn says so."""

import warnings
from dataclasses import fields

import pytest

from lcs_agents import ACS2, XCS, ZCS, BucketBrigadeLCS, ProportionalLCS
from methods.worlds import Corridor

STRENGTH_METHODS = [ProportionalLCS, BucketBrigadeLCS, ZCS]
METHODS = [*STRENGTH_METHODS, XCS, ACS2]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("value", [-1, float("nan"), float("inf"), "0.5", [1]])
def test_every_setting_refuses_nonsense(method, value):
    for setting in fields(method.Settings):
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
        (ZCS, {"rules": ["#" * 16 + ":0 strength=-1"]}, "strength is -1"),
        (XCS, {"gama": 0.9}, "did you mean 'gamma'"),
        (XCS, {"learning_rate": 0}, "learning_rate is 0"),
        (XCS, {"replay_size": 2**22}, "with 8 actions it can be at most"),
        (XCS, {"rules": ["#" * 16 + ":0 fitness=0"]}, "fitness is 0"),
        (XCS, {"rules": ["#" * 16 + ":0 numerosity=9"], "population_size": 8}, "9 rules were"),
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
