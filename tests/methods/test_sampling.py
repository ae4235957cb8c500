"""Each shortcut in matching, crossover and sampling against the plain definition."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from lcs_agents import XCS, ZCS, BucketBrigadeLCS, ProportionalLCS
from lcs_agents.engine import discovery, strength
from lcs_agents.engine.bits import copy_words, pack, unpack
from lcs_agents.engine.jit import entry_point
from lcs_agents.engine.population import CARE, VALUE, copy_rule, first_child, new_population
from lcs_agents.methods import zcs
from lcs_agents.methods.xcs import credit as xcs_credit
from lcs_agents.methods.xcs import kernels as xcs_kernels
from lcs_agents.rules.rule import Rule
from methods.worlds import Corridor, Tangle, as_bits, matches, random_conditions, strengths

DRAWS = 100_000
LENGTHS = st.sampled_from([1, 2, 3, 5, 63, 64, 65, 127, 128, 129, 140])
SWAP, ONE_POINT, TWO_POINTS, IN_NICHE, FREELY, COVER = range(6)

seeded = settings(derandomize=True, deadline=None, max_examples=40, database=None)


def compiled(function):
    return entry_point(function, "test")


@compiled
def draw_in_xcs(state, members, deleted, parents):
    for index in range(len(deleted)):
        deleted[index] = xcs_credit.draw_for_deletion(state)
        parents[index] = xcs_kernels.select_parent(state, members)


@compiled
def draw_in_zcs(population, rng, deleted, parents):
    size, child = population.totals[0].size, first_child(population)
    for index in range(len(deleted)):
        parents[index] = strength.draw_by_strength(population, rng)
        strength.trim_weak(population, size - 1, rng)
        slot = 0
        while population.rules[slot].numerosity:
            slot += 1
        deleted[index] = slot
        copy_rule(population, child, slot)  # and put back, for the next draw
        strength.add_rule(population, child, population.rules[slot].strength)


@compiled
def shape_children(population, operator, rate, span, situation, rng, patterns, actions):
    child = first_child(population)
    for index in range(len(actions)):
        copy_rule(population, child, 0)
        copy_rule(population, child + 1, 1)
        if operator == SWAP:
            discovery.swap_span(population, span[0], span[1])
        elif operator == ONE_POINT:
            discovery.cross_at_one_point(population, rng)
        elif operator == TWO_POINTS:
            discovery.cross_at_two_points(population, rng)
        elif operator == IN_NICHE:
            discovery.mutate_in_niche(population, child, situation, rate, rng)
        elif operator == FREELY:
            discovery.mutate_freely(population, child, rate, rng)
        else:
            discovery.make_cover(population, situation, 0, rate, rng)
        actions[index] = population.rules[child].action
        for each in range(2):
            for plane in range(2):
                copy_words(patterns[index, each, plane], population.patterns[child + each, plane])


def offspring(operator, mother, father=None, rate=0.0, span=(0, 0), situation=None, count=20_000):
    """Symbols by (draw, child, position), and the first child's action, which starts as 0 of 4."""
    population = new_population(2, len(mother), 4, zcs.METHOD.rule, 2)
    parents = np.array([list(mother), list(father or mother)])
    population.patterns[:2] = pack(np.stack([parents != "#", parents == "1"], axis=1))
    patterns = np.zeros((count, *population.patterns[:2].shape), np.int64)
    situation, actions = pack(as_bits(situation or "0" * len(mother))), np.zeros(count, np.int64)
    rng = np.ones(1, np.uint64)
    shape_children(population, operator, float(rate), span, situation, rng, patterns, actions)
    bits = unpack(patterns, len(mother))
    return np.array(list("#0?1"))[bits[:, :, CARE] + 2 * bits[:, :, VALUE]], actions


def assert_distributed(draws, weights):
    """Chi-square, with the outcomes that are too rare for it taken together."""
    expected = len(draws) * np.asarray(weights) / np.sum(weights)
    counts = np.bincount(draws, minlength=len(expected))
    assert not counts[expected == 0].any()
    common = expected >= 5
    rare = np.argmin(np.where(common, expected, np.inf))
    counts[rare] += counts[~common].sum()
    expected[rare] += expected[~common].sum()
    assert common.sum() > 1
    assert stats.chisquare(counts[common], expected[common]).pvalue > 1e-4


def sampled_actions(agent, situation):
    return agent.predict(np.tile(as_bits(situation), (DRAWS, 1)), deterministic=False)[0]


@seeded
@given(LENGTHS, st.sampled_from([1, 63, 64, 65, 600]), st.integers(0, 99))
def test_matching(bits, count, seed):
    env, rng = Tangle(seed, bits, actions=3, situations=4), np.random.default_rng(seed)
    conditions = random_conditions(rng, count, bits, specified=3) + env.names
    rules = [Rule(c, int(rng.integers(3)), 1 + rng.random()) for c in conditions]
    engine = ZCS(env, rules=rules, discovery=False).engine
    memories = engine.blank_memories(len(env.views))
    votes = engine.predict(np.array(env.views), memories)[1]
    for situation, vote in zip(env.names, votes, strict=True):
        matching = [rule for rule in rules if matches(rule.condition, situation)]
        sums = [sum(r.strength for r in matching if r.action == a) or -np.inf for a in range(3)]
        assert vote == pytest.approx(sums)


@seeded
@given(LENGTHS, st.data())
def test_crossover_swaps_a_span(bits, data):
    cuts = st.integers(0, bits) | st.sampled_from([*range(0, bits, 64), bits])
    start, stop = sorted([data.draw(cuts), data.draw(cuts)])
    one, other = random_conditions(np.random.default_rng(start), 2, bits, specified=bits)
    children = offspring(SWAP, one, other, span=(start, stop), count=1)[0][0]
    assert ["".join(each) for each in children] == [
        one[:start] + other[start:stop] + one[stop:],
        other[:start] + one[start:stop] + other[stop:],
    ]


def test_crossover_points_are_uniform():
    swapped = offspring(ONE_POINT, "0" * 70, "1" * 70)[0][:, 0] == "1"
    assert_distributed(swapped.argmax(axis=1), [0] + [1] * 69)
    swapped = offspring(TWO_POINTS, "0" * 70, "1" * 70)[0][:, 0] == "1"
    spans = [abs(first - second) for first in range(71) for second in range(71)]
    assert_distributed(swapped.sum(axis=1), np.bincount(spans))


@pytest.mark.parametrize("operator", [IN_NICHE, FREELY])
@pytest.mark.parametrize(("repeats", "rate"), [(1, 0.5), (33, 0.04)])
def test_mutation_is_an_independent_trial_at_each_position(operator, repeats, rate):
    parent, situation = "01##" * repeats, "0101" * repeats
    children, actions = offspring(operator, parent, rate=rate, situation=situation)
    children = children[:, 0]
    changed = children != np.array(list(parent))
    trials = len(parent)
    assert_distributed(changed.sum(axis=1), stats.binom.pmf(range(trials + 1), trials, rate))
    assert_distributed(changed.nonzero()[1], [1] * trials)
    assert_distributed(actions, [1 - rate] + [rate / 3] * 3)
    for position, flipped in enumerate("##01"):
        new = children[:, position::4][changed[:, position::4]]
        if operator == IN_NICHE:
            assert set(new) == {flipped}
        else:
            assert set(new) == set("01#") - {parent[position]}
            assert_distributed(new == new[0], [1, 1])


@pytest.mark.parametrize(("rate", "child"), [(0, "01##"), (1, "##01")])
def test_mutation_at_the_ends_of_its_range(rate, child):
    children, actions = offspring(IN_NICHE, "01##", rate=rate, situation="0101", count=100)
    assert {"".join(row) for row in children[:, 0]} == {child}
    assert set(actions != 0) == {bool(rate)}


def test_covering_matches_and_has_its_share_of_wildcards():
    situation = "011" * 44
    covers = offspring(COVER, "1" * 132, rate=0.3, situation=situation)[0][:, 0]
    assert ((covers == "#") | (covers == np.array(list(situation)))).all()
    assert_distributed((covers == "#").sum(axis=1), stats.binom.pmf(range(133), 132, 0.3))


@pytest.mark.parametrize("steps", [0, 3000], ids=["given", "trained"])
def test_xcs_deletion_and_tournaments(steps):
    make = partial(XCS, "Multiplexer6-v0", preset="classic", population_size=150, seed=0)
    agent = make().learn(3000)
    state = (agent if steps else make(rules=agent.rules)).engine.state
    rules = state.population.rules[: len(state.population.matches)]
    members, (deleted, parents) = np.flatnonzero(rules["numerosity"]), np.zeros((2, DRAWS), int)
    draw_in_xcs(state, members[:12], deleted, parents)

    copies, fitness = rules["numerosity"][members], rules["fitness"][members]
    mean, each = fitness.sum() / copies.sum(), fitness / copies
    unfit = (rules["experience"][members] > 20) & (each < 0.1 * mean)
    assert unfit.any()
    votes = rules["set_size"][members] * copies * np.where(unfit, mean / each, 1)
    assert_distributed(np.searchsorted(members, deleted), votes)

    wins, nobody_fitter = np.zeros(12), 1.0
    for index in np.argsort(-each[:12], kind="stable"):
        wins[index] = nobody_fitter * (1 - 0.6 ** copies[index])
        nobody_fitter *= 0.6 ** copies[index]
    assert_distributed(np.searchsorted(members, parents), wins)


@pytest.mark.parametrize("steps", [0, 2000], ids=["given", "trained"])
def test_roulettes_on_strength_and_its_inverse(steps):
    rng = np.random.default_rng(0)
    rules = [Rule(c, int(rng.integers(2)), rng.lognormal()) for c in random_conditions(rng, 150, 6)]
    slow = {"learning_rate": 0.002, "tax": 0.002}  # or one weak rule would take every deletion
    agent = ZCS("Multiplexer6-v0", rules=rules, discovery=False, seed=0, **slow).learn(steps)
    weights, (deleted, parents) = np.array(strengths(agent)), np.zeros((2, DRAWS), int)
    draw_in_zcs(agent.engine.state.population, agent.engine.state.rng, deleted, parents)
    assert_distributed(parents, weights)
    assert_distributed(deleted, 1 / weights)


def test_roulette_selection_is_by_fitness():
    rules = [f"{bits:06b}:0 fitness={bits / 10} numerosity={7 - bits}" for bits in range(1, 6)]
    state = XCS("Multiplexer6-v0", rules=rules, selection="roulette", seed=0).engine.state
    deleted, parents = np.zeros((2, DRAWS), int)
    draw_in_xcs(state, np.arange(5), deleted, parents)
    assert_distributed(parents, range(1, 6))


def test_zcs_acts_in_proportion_to_summed_strength():
    rules = [Rule("0", 0, 1), Rule("#", 0, 2), Rule("0", 1, 4), Rule("#", 3, 1), Rule("1", 2, 9)]
    agent = ZCS(Corridor(["0"], [], actions=4), rules=rules, seed=0)
    assert_distributed(sampled_actions(agent, "0"), [3, 4, 0, 1])


def test_the_auction_adds_normal_noise_to_each_bid():
    bids, noise = np.array([0.1, 0.8, 0.9, 1.0, 1.0, 1.05]), 0.075
    rules = [Rule("0", action, 10 * bid) for action, bid in enumerate(bids)]
    agent = BucketBrigadeLCS(Corridor(["0"], [], actions=6), preset="goldberg", rules=rules, seed=0)
    offers = np.linspace(0, 2, 2001)[:, None]
    below, density = stats.norm.cdf(offers, bids, noise), stats.norm.pdf(offers, bids, noise)
    wins = (density / below * below.prod(axis=1, keepdims=True)).sum(axis=0)
    assert_distributed(sampled_actions(agent, "0"), wins)


def test_proportional_credit_breaks_ties_and_explores_evenly():
    rules = [Rule("0", action, s) for action, s in enumerate([1, 1, 2, 0, 2, 2])]
    agent = ProportionalLCS(Corridor(["0"], [], actions=6), rules=rules, exploration=0.3, seed=0)
    best = np.array([0, 0, 1, 0, 1, 1])
    assert_distributed(sampled_actions(agent, "0"), 0.7 * best / 3 + 0.3 / 6)
