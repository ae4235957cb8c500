"""Random policies, a plain reference for how they act, and their exports as functions."""

import ctypes
import math
import runpy
import shutil
import subprocess
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from lcs_agents import ShortPolicy
from lcs_agents.base.short_policy import blank_rules
from lcs_agents.short.rules import (
    ITS_NUMBER,
    Condition,
    Interval,
    Previous,
    ShortRule,
    Sum,
    Taken,
    Total,
)

ODD_NAMES = [
    *("a", "A", "a b", "a  b", "a and b", "a-b", "a/b", "a.", "a[0]", "a (1 step ago)", "b", "e5"),
    *("if", "Or", "not a", "is", "never", "allowed", "otherwise", "to", "time to go", "action"),
    *("total", "previous", "total(a)", "previous(a, 2)", "obs[1]", "action 1", "action[0]"),
    *("", " ", "1", "-2", "0.5", "2 a", "a: b", "a:// b", "a # b", "a = 1", "a > b", "a, b", "a)"),
    *('"', '"a"', "it's", "\\", "a\nb", "\r\0\u2028", "größe", "İ", "温度", "a\u2212b", "{x}", "@"),
    *("*/ x /*", "??/", "double", "linux", "NULL", "lambda", "memory", "obs", "x", "policy_act"),
]
ACTION_SPACES = [
    spaces.Discrete(3),
    spaces.Discrete(3, start=-2),
    spaces.MultiDiscrete([2, 2], start=[1, -1]),
    spaces.MultiBinary(2),
    spaces.Box(-2, 2, (1,), np.float64),
    spaces.Box(-np.inf, np.inf, (2, 1), np.float64),
]
WARNINGS = "all extra pedantic error shadow conversion double-promotion float-equal undef"
WARNINGS += " missing-prototypes strict-prototypes cast-qual unused-const-variable"
# Few values, so that observations often land on a threshold.
ROUND = st.sampled_from([-2.0, -1.0, -0.5, 0.0, 0.1, 1.0, 1.2, 2.0])
NAMES = st.sampled_from(ODD_NAMES) | st.text(max_size=4)


def examples(count):
    checks = list(HealthCheck)
    return settings(
        max_examples=count,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=checks,
    )


def env_of(inputs=("temp", "setpoint"), actions=("off", "low", "high"), space=None, dtype=float):
    return SimpleNamespace(
        observation_space=spaces.Box(-100, 100, (len(inputs),), dtype),
        action_space=space or spaces.Discrete(len(actions)),
        observation_names=inputs,
        action_names=actions,
    )


def heater():
    return env_of(actions=["power"], space=spaces.Box(0, 1, (1,), np.float64))


@st.composite
def policies(draw, numbers=ROUND):
    """An env, and rules for it that were never text."""
    space = draw(st.sampled_from(ACTION_SPACES))
    env = env_of("abc", None, space, draw(st.sampled_from([np.float32, np.float64])))
    count = len(blank_rules(env, None).actions.names)
    names = draw(st.lists(NAMES, min_size=3, max_size=3, unique=True))
    outputs = st.lists(NAMES | st.sampled_from(names), min_size=count, max_size=count, unique=True)
    blank = blank_rules(env, {"names": names, "action_names": draw(st.none() | outputs)})
    is_discrete, known = bool(blank.actions.count), blank.language.inputs
    # An action that shares its name with an input has no name of its own in `previous`.
    taken = [Taken(i) for i, name in enumerate(blank.actions.names) if name not in known]
    if is_discrete and "action" not in known and "action" not in blank.language.outputs:
        taken.append(Taken(ITS_NUMBER))

    def a_source(depth):
        kind = draw(st.integers(0, 5)) if depth else 0
        if kind == 3:
            return Total(a_sum(depth - 1), draw(st.sampled_from([math.inf, 1.5])))
        if kind > 3:
            of = draw(st.sampled_from(taken)) if kind == 5 and taken else a_sum(depth - 1)
            return Previous(of, draw(st.integers(1, 3)))
        return draw(st.sampled_from(names))

    def a_sum(depth=2, fewest=0):
        sources = dict.fromkeys(a_source(depth) for _ in range(draw(st.integers(fewest, 2))))
        return Sum(tuple((draw(numbers) or 1.0, source) for source in sources), draw(numbers))

    def an_interval():
        return Interval(*sorted([draw(numbers), draw(numbers)]))

    def a_condition():
        left = Sum(a_sum(fewest=1).terms) if draw(st.booleans()) else Sum.of(a_source(1))
        kind = draw(st.sampled_from(["<", "<=", ">", ">=", "=", "!=", "range", "set"]))
        if kind == "range":
            ends = an_interval()[:2]
            intervals = (Interval(*ends, draw(st.booleans()), draw(st.booleans())),)
        elif kind == "set":
            intervals = tuple(an_interval() for _ in range(draw(st.integers(2, 3))))
        else:
            return Condition.where(left, kind, draw(numbers))
        return Condition(left, intervals, draw(st.booleans()))

    def a_rule(most):
        conditions = tuple(a_condition() for _ in range(most - draw(st.integers(0, most))))
        if is_discrete:
            return ShortRule(conditions, draw(st.integers(0, count - 1)))
        return ShortRule(conditions, amounts=tuple(a_sum() for _ in range(count)))

    inputs = []
    for name in draw(st.lists(st.sampled_from(["error", "time", "int", "größer"]), unique=True)):
        if name not in known and name not in blank.language.outputs:
            inputs.append((name, a_sum() if draw(st.booleans()) else Sum.of(a_source(1))))
            names = [*names, name]
    bans = tuple(a_rule(2) for _ in range(draw(st.integers(0, 2 * is_discrete))))
    rules = (*(a_rule(2) for _ in range(draw(st.integers(0, 3)))), a_rule(0))
    return env, replace(blank, rules=rules, inputs=tuple(inputs), bans=bans)


def episode(policy, seed, steps=12):
    """Observations, on the thresholds and just beside them, and masks."""
    rng, actions = np.random.default_rng(seed), policy.actions
    dtype = np.float32 if policy.entries.facts["single"][0] else np.float64
    for _ in range(steps):
        obs = rng.choice([-2, -1, -0.5, 0, 0.1, 1, 1.2, 2], len(policy.entries)).astype(dtype)
        obs = np.nextafter(obs, obs + rng.choice([-1, 0, 0, 1], len(obs)).astype(dtype))
        mask = None
        if actions.count and rng.random() < 0.5:
            parts = [np.arange(size) == rng.integers(size) for size in actions.sizes]
            mask = np.concatenate(parts) | (rng.random(sum(actions.sizes)) < 0.4)
        yield obs, mask


def predicted(policy, steps):
    state = None
    for obs, mask in steps:
        action, state = policy.predict(obs, state, action_masks=mask)
        yield np.ravel(action).tolist()


class Reference:
    """It keeps the whole episode, and works everything out from that on each step."""

    def __init__(self, rules):
        self.rules, self.observations, self.taken = rules, [], []

    def value(self, each, time):
        total = 0.0
        for weight, source in each.terms:
            total += weight * self.source(source, time)
        return total + each.constant

    def source(self, source, time):
        if source in self.rules.entries.names:
            return float(self.observations[time][self.rules.entries.names.index(source)])
        if isinstance(source, str):
            return self.value(dict(self.rules.inputs)[source], time)
        if isinstance(source, Total):
            before = self.source(source, time - 1) if time else 0.0
            return min(max(before + self.value(source.of, time), -source.limit), source.limit)
        if isinstance(source.of, Sum):
            return self.value(source.of, max(time - source.steps, 0))
        if time < source.steps:
            return 0.0
        taken, index = self.taken[time - source.steps], source.of.index
        if isinstance(taken, list):
            return taken[index]
        return taken + self.rules.actions.first if index == ITS_NUMBER else float(taken == index)

    def holds(self, condition):
        value, inside = self.value(condition.left, len(self.taken)), False
        is_entry = condition.left.lone_source in self.rules.entries.names
        for low, high, low_is_open, high_is_open in condition.intervals:
            if is_entry:
                low, high = map(float, np.array([low, high], self.observations[0].dtype))
            above = value > low or (value == low and not low_is_open)
            inside |= above and (value < high or (value == high and not high_is_open))
        return inside != condition.is_negated

    def act(self, obs, mask):
        self.observations.append(obs)
        actions = self.rules.actions
        matching = [rule for rule in self.rules if all(map(self.holds, rule.conditions))]
        if not actions.count:
            amounts = [self.value(each, len(self.taken)) for each in matching[0].amounts]
            self.taken.append(np.clip(amounts, actions.low, actions.high).tolist())
            return self.taken[-1]
        values = list(np.ndindex(actions.sizes))
        offsets = np.cumsum([0, *actions.sizes[:-1]])
        offered = [i for i, at in enumerate(values) if mask is None or mask[offsets + at].all()]
        banned = [ban.choice for ban in self.rules.bans if all(map(self.holds, ban.conditions))]
        allowed = [i for i in offered if i not in banned] or offered
        choices = [rule.choice for rule in matching if rule.choice in allowed]
        self.taken.append((choices or allowed)[0])
        return np.add(values[self.taken[-1]], actions.starts).tolist()


class InPython:
    def __init__(self, policy, folder):
        module = runpy.run_path(policy.export(folder / "policy.py"))
        self.reset, self.function = module["reset"], module["act"]

    def act(self, obs, mask=None):
        return np.ravel(self.function(obs, mask)).tolist()


class InC:
    def __init__(self, policy, folder, stem="policy", prefix="policy"):
        if not (compiler := shutil.which("cc")):
            pytest.skip("there is no C compiler")
        source = policy.export(folder / f"{stem}.c")
        self.path = folder / f"{len(list(folder.iterdir()))}.so"  # a path is loaded only once
        flags = ["-std=c99", "-O2", "-shared", "-fPIC", "-nostdlib", "-fno-stack-protector"]
        flags += [f"-W{warning}" for warning in WARNINGS.split()]
        built = subprocess.run([compiler, *flags, source, "-o", self.path], capture_output=True)
        assert built.returncode == 0, built.stderr.decode()
        library = ctypes.CDLL(str(self.path))
        self._act, self._reset = library[f"{prefix}_act"], library[f"{prefix}_reset"]
        memory = ctypes.c_double * policy.rules.compiled.memory_size
        fields = {"_fields_": [("memory", memory), ("rule", ctypes.c_long)]}
        self.state = type("State", (ctypes.Structure,), fields)()
        self.width = math.prod(policy.actions.shape)
        self.reset()

    def reset(self):
        self._reset(ctypes.byref(self.state))

    def act(self, obs, mask=None):
        obs, action = np.array(obs, float), np.full(self.width, 777.0)
        mask = None if mask is None else np.array(mask, bool).ctypes
        self._act(ctypes.byref(self.state), obs.ctypes, mask, action.ctypes)
        return action.tolist()


def reread(env, rules):
    names = {"names": rules.entries.names, "action_names": rules.actions.names}
    return ShortPolicy(env, str(rules), names)
