"""What must hold of the population and the stored steps after any training, with any settings."""

import faulthandler
import math
from dataclasses import fields

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st

from lcs_agents import ACS2, XCS, ZCS, BucketBrigadeLCS, PlanningLCS, ProportionalLCS
from lcs_agents.engine.bits import unpack
from lcs_agents.engine.population import BREEDING, CARE, CHANGE, DELETION, VALUE
from lcs_agents.engine.strength import NEGLIGIBLE
from lcs_agents.methods.planning.buffer import PROBES, hash_words
from lcs_agents.methods.planning.steps import Steps
from methods.worlds import Tangle

VARIANTS = {
    "proportional": (ProportionalLCS, {}),
    "proportional-general": (ProportionalLCS, {"wildcard_probability": 0.5, "action_depth": None}),
    "brigade": (BucketBrigadeLCS, {"ga_period": 3}),
    "brigade-memory": (BucketBrigadeLCS, {"ga_period": 3, "memory": True}),
    "brigade-goldberg": (BucketBrigadeLCS, {"preset": "goldberg", "ga_period": 10}),
    "zcs": (ZCS, {}),
    "zcs-classic": (ZCS, {"preset": "classic"}),
    "planning": (PlanningLCS, {"replay_size": 64}),
    "planning-memory": (PlanningLCS, {"replay_size": 64, "memory": True}),
    "planning-anticipating": (PlanningLCS, {"replay_size": 64, "anticipate": True}),
    "xcs-classic": (XCS, {"preset": "classic", "ga_threshold": 2, "subsumption_threshold": 2}),
    "xcs-subsuming": (XCS, {"ga_threshold": 2, "action_set_subsumption": True}),
    "acs2-classic": (ACS2, {"preset": "classic"}),
    "acs2-genetic": (ACS2, {"genetic_generalisation": True, "action_set_size": 3}),
}
SIZES = {
    "population_size",
    "replay",
    "replay_size",
    "planning",
    "drafts",
    "history",
    "message_bits",
    "action_depth",
}

pytestmark = pytest.mark.filterwarnings("ignore:.*learns only from positive rewards")
each_variant = pytest.mark.parametrize(("method", "chosen"), VARIANTS.values(), ids=VARIANTS)


def seeded(examples):
    return settings(derandomize=True, deadline=None, max_examples=examples, database=None)


@pytest.fixture(autouse=True)
def end_a_hung_kernel():
    """No signal reaches a loop in compiled code."""
    faulthandler.dump_traceback_later(300, exit=True)
    yield
    faulthandler.cancel_dump_traceback_later()


def check_population(agent):
    population, name = agent.engine.state.population, agent.engine.method.name
    slots, length, totals = len(population.matches), population.length, population.totals[0]
    rules, bits = population.rules[:slots], unpack(population.patterns[:slots], length) > 0
    alive = rules["numerosity"] > 0
    live = rules[alive]
    assert rules["numerosity"].min() >= 0
    assert totals["size"] == live["numerosity"].sum() <= agent.settings.population_size
    assert totals["words"] == np.flatnonzero(alive).max(initial=-1) // 64 + 1
    assert alive[: 64 * totals["first_free"]].all()
    assert len(set(live["serial"])) == len(live)
    assert all(np.isfinite(live[field]).all() for field in live.dtype.names)
    for field in live.dtype.names:
        lowest, highest = agent.engine.method.range_of(field)
        assert ((lowest <= live[field]) & (live[field] <= highest)).all(), field

    care, value = bits[:, CARE].T & alive, bits[:, VALUE].T & alive
    slices = unpack(population.slices, slots) > 0
    assert not (value & ~care).any()
    assert np.array_equal(slices[0 : 2 * length : 2], ~value)
    assert np.array_equal(slices[1 : 2 * length : 2], ~care | value)
    for choice in range(population.choices):
        assert np.array_equal(slices[2 * length + choice], alive & (rules["action"] == choice))
    assert np.array_equal(slices[-1], alive)
    if agent.anticipates:
        assert not (bits[alive, CHANGE] & ~bits[alive, CARE]).any()
    if name in ("XCS", "PlanningLCS"):
        assert len({rule.text for rule in agent.rules}) == len(live)
    if name == "ACS2":
        assert len({(rule.text, rule.effect) for rule in agent.rules}) == len(live)

    for tree in population.sum_trees:
        assert np.array_equal(tree[1:slots], tree[2::2] + tree[3::2])
        assert not tree[slots:][~alive].any()
    bounds = population.sum_trees[:, slots:][:, alive]
    if name == "XCS":
        assert totals["worth"] == pytest.approx(live["fitness"].sum(), abs=1e-9)
        each, ceiling = live["fitness"] / live["numerosity"], totals["worth_ceiling"]
        unfit = live["experience"] > agent.settings.deletion_threshold
        unfit &= each < agent.settings.unfit_share * ceiling
        votes = live["set_size"] * live["numerosity"] * np.where(unfit, ceiling / each, 1)
        assert (bounds[DELETION] >= votes * (1 - 1e-12)).all()
    elif agent.NEEDS_POSITIVE_REWARD:
        assert totals["worth"] == pytest.approx(live["strength"].sum(), abs=1e-5)
        assert (bounds[BREEDING] >= live["strength"] + NEGLIGIBLE).all()
        assert (bounds[DELETION] >= 1 / (live["strength"] + NEGLIGIBLE)).all()


def check_experience(store):
    used, length = store.counters["states"][0], store.length
    situations = unpack(store.situations[:used], length).T > 0
    slices = unpack(store.slices, len(store.states)) > 0
    assert len(np.unique(store.situations[:used], axis=0)) == used
    assert np.array_equal(slices[0 : 2 * length : 2, :used], ~situations)
    assert np.array_equal(slices[1 : 2 * length : 2, :used], situations)
    assert not slices[:, used:].any()

    entries = np.flatnonzero(store.lookup)
    assert sorted(store.lookup[entries]) == list(range(1, used + 1))
    for entry in entries:
        with np.errstate(over="ignore"):
            digest = hash_words(store.situations[store.lookup[entry] - 1])
        assert 0 <= entry - digest % (len(store.lookup) - PROBES) < PROBES

    twins = store.states["twin"][:used]
    assert np.array_equal(twins[twins], np.arange(used))
    differences = (situations != situations[:, twins]).nonzero()[0]
    assert set(differences) <= {store.vital}
    steps = Steps(store)
    assert (steps.counts <= store.transitions["visits"][:, :used].T).all()
    assert np.isfinite(store.transitions["payoff"]).all()


def check(agent):
    check_population(agent)
    if hasattr(agent, "buffer"):
        check_experience(agent.buffer)


@each_variant
@seeded(8)
@given(
    bits=st.sampled_from([8, 3, 64, 65, 130]),
    actions=st.integers(2, 4),
    size=st.sampled_from([70, 16, 200]),
    slip=st.sampled_from([0.3, 0]),
    seed=st.integers(0, 999),
)
def test_after_random_training(method, chosen, bits, actions, size, slip, seed):
    env = Tangle(seed, bits, actions, situations=150, slip=slip)
    agent = method(env, population_size=size, seed=seed, **chosen)
    for steps in (7, 500):
        check(agent.learn(steps))


@each_variant
def test_after_training_with_a_vital_bit(method, chosen):
    env = gym.make("Maze5-v0", noise=0.02, body={"start": 160})
    agent = method(env, population_size=100, seed=0, **chosen).learn(3000)
    check(agent)
    assert agent.engine.state.population.totals["serial"] > agent.rule_count
    if (store := getattr(agent, "buffer", None)) is not None:
        assert store.counters["serial"] > store.counters["states"]


def extremes(setting):
    """The ends of a setting's range, or a large value where it has no upper end."""
    if setting.name in ("shares", "selection"):
        return st.sampled_from([(0, 1), (1e9,)] if setting.default is None else ["roulette"])
    limits = getattr(setting.metadata["check"], "keywords", None)
    if limits is None:
        return st.booleans()
    high = limits["high"] if limits["high"] < math.inf else 1000.0
    return st.sampled_from([limits["low"], limits["low"] + 1 if setting.name in SIZES else high])


@each_variant
@seeded(25)
@given(st.data())
def test_with_extreme_settings(method, chosen, data):
    ranges = {s.name: extremes(s) for s in fields(method.Settings) if s.name != "discovery"}
    ranges["population_size"] = st.sampled_from([30, 2, 3, 4, 8])
    extreme = data.draw(st.fixed_dictionaries({}, optional=ranges))
    bits, actions = data.draw(st.sampled_from([(1, 1), (1, 2), (3, 1), (4, 2)]))
    unchecked = {name: value for name, value in (chosen | extreme).items() if name != "preset"}
    idle = method.Settings(
        **method.Settings.PRESETS.get(chosen.get("preset"), {}) | unchecked
    ).idle()
    used = {name: value for name, value in (chosen | extreme).items() if name not in idle}
    try:
        agent = method(Tangle(1, bits, actions, slip=0.2), seed=0, **used)
    except ValueError as refusal:
        assert "needs room" in str(refusal) or "in bid and tax" in str(refusal)
        reject()
    check(agent.learn(150))
    assert agent.predict(agent.env.views[0], deterministic=False)[0] in range(actions)


@pytest.mark.parametrize(
    ("method", "chosen"),
    [
        (XCS, {"learning_rate": 1, "accuracy_power": 100, "deletion_threshold": 0}),
        (
            BucketBrigadeLCS,
            {"specificity_bidding": True, "bid_base": 0, "winner_tax": 0, "exploration": 1},
        ),
    ],
    ids=["fitness falls to nothing in one step", "a rule of wildcards bids nothing"],
)
def test_with_settings_that_invite_a_division_by_zero(method, chosen):
    for seed in range(4):
        agent = method(Tangle(seed, bits=2, slip=0.2), population_size=20, seed=0, **chosen)
        for _ in range(60):
            check(agent.learn(1, reset_num_timesteps=False))
