"""ZCS (Wilson 1994): whole action sets share strength, and pass it back with a discount."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from lcs_agents.base import settings as base
from lcs_agents.base.rule_agent import RuleAgent
from lcs_agents.engine import journal
from lcs_agents.engine.discovery import cross_at_one_point, mutate_freely
from lcs_agents.engine.jit import kernel
from lcs_agents.engine.matching import match
from lcs_agents.engine.population import RULE_FIELDS, any_allowed, copy_rule, first_child
from lcs_agents.engine.rng import Rng, uniform
from lcs_agents.engine.state import Method, State, best_vote, clear_votes, situation_of
from lcs_agents.engine.streams import NOW, list_action_set, survivors
from lcs_agents.engine.strength import (
    add_rule,
    cover_one_choice,
    draw_by_strength,
    draw_from_matches,
    pay,
    trim_weak,
)


@dataclass(frozen=True, kw_only=True)
class ZCSSettings(base.RuleSettings):
    """Settings of `ZCS`.

    Attributes:
        learning_rate: the share of its strength that an acting rule passes on (beta).
        gamma: the discount on what is passed back.
        tax: the share that matching rules lose when another action is taken (tau).
        initial_strength: of the first rules (S0).
        random_start: True starts from a random population; False grows one by covering.
        wildcard_probability: the chance of # at each position of a new rule (P#).
        covering_threshold: a match set weaker than this share of the mean strength gets a new
            rule (phi).
        ga_rate: the chance on each step that the genetic algorithm runs (rho).
        crossover_probability: chi.
        mutation_rate: for each position, and for the action (mu).
    """

    PRESETS: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "classic": {
            "population_size": 400,
            "learning_rate": 0.2,
            "gamma": 0.71,
            "tax": 0.1,
            "initial_strength": 0.02,
            "random_start": True,
            "wildcard_probability": 0.33,
            "covering_threshold": 0.5,
            "ga_rate": 0.25,
            "crossover_probability": 0.5,
            "mutation_rate": 0.002,
        },
    }
    FIXED: ClassVar = ("population_size", "random_start", "initial_strength")
    DISCOVERY: ClassVar = (
        *("random_start", "wildcard_probability", "covering_threshold", "ga_rate"),
        *("crossover_probability", "mutation_rate"),
    )

    learning_rate: float = base.share(0.4)
    gamma: float = base.share(0.5)
    tax: float = base.share(0.005)
    initial_strength: float = base.number(0.2)
    random_start: bool = base.flag(False)
    wildcard_probability: float | None = base.share(None)
    covering_threshold: float = base.share(0.5)
    ga_rate: float = base.share(0.25)
    crossover_probability: float = base.share(0.5)
    mutation_rate: float | None = base.share(None)

    def idle(self) -> dict[str, str]:
        genetic = "crossover_probability", "mutation_rate"
        return base.idle_if(not self.ga_rate, "with ga_rate=0", *genetic) | super().idle()

    def sized(self, length: int, choices: int) -> Self:
        return self.filled(
            population_size=min(max(800, 10 * length * choices), 20_000),
            wildcard_probability=max(0.1, 1 - 15 / length),
            mutation_rate=0.4 / length,
        )


@kernel
def vote(state: State, matches: int) -> None:
    clear_votes(state.votes)
    for index in range(matches):
        rule = state.population.rules[state.population.matches[index]]
        state.votes[1, rule.action] += rule.strength
        state.votes[0, rule.action] = state.votes[1, rule.action]


@kernel
def sample(state: State, matches: int, rng: Rng) -> int:
    """An action in proportion to the summed strength of its rules."""
    if matches == 0:
        return any_allowed(state.population, rng)
    return int(state.population.rules[draw_from_matches(state.population, matches, rng)].action)


@kernel
def pay_action_set(state: State, stream: int, amount: float, reason: int) -> None:
    members = survivors(state.population, state.streams, stream)
    for slot in members:
        pay(state.population, slot, amount / len(members), reason)


@kernel
def match_and_cover(state: State, stream: int) -> int:
    population, settings = state.population, state.settings[0]
    situation, totals = situation_of(state, stream, NOW), population.totals[0]
    matches, strength = match(population, situation), 0.0
    for index in range(matches):
        strength += population.rules[population.matches[index]].strength
    mean = max(totals.worth, 0.0) / totals.size if totals.size else settings.initial_strength
    if settings.discovery and (matches == 0 or strength < settings.covering_threshold * mean):
        return cover_one_choice(state, situation, mean)
    return matches


@kernel
def act(state: State, stream: int) -> int:
    population, settings = state.population, state.settings[0]
    matches = match_and_cover(state, stream)
    choice, bucket = sample(state, matches, state.rng), 0.0
    for index in range(matches):
        slot = int(population.matches[index])
        rule = population.rules[slot]
        acts = rule.action == choice
        paid = rule.strength * (settings.learning_rate if acts else settings.tax)
        bucket += paid * acts
        pay(population, slot, -paid, journal.BID if acts else journal.TAX)
    pay_action_set(state, stream, settings.gamma * bucket, journal.NEXT_BID)
    list_action_set(population, state.streams, stream, matches, choice)
    return choice


@kernel
def breed(state: State) -> None:
    """Two parents from the whole population each give half their strength to a child."""
    population, settings, rng = state.population, state.settings[0], state.rng
    rules, child = population.rules, first_child(population)
    parents = draw_by_strength(population, rng), draw_by_strength(population, rng)
    for each in range(2):
        pay(population, parents[each], -rules[parents[each]].strength / 2, journal.OFFSPRING)
        copy_rule(population, child + each, parents[each])
    if uniform(rng) < settings.crossover_probability:
        cross_at_one_point(population, rng)
        mean = (rules[child].strength + rules[child + 1].strength) / 2
        rules[child].strength = rules[child + 1].strength = mean
    trim_weak(population, settings.population_size - 2, rng)
    for each in range(child, child + 2):
        mutate_freely(population, each, settings.mutation_rate, rng)
        add_rule(population, each, rules[each].strength)


@kernel
def learn(state: State, stream: int, reward: float, terminated: bool, truncated: bool) -> None:
    settings, payoff = state.settings[0], max(reward, 0.0)
    if truncated and not terminated:  # the chain was cut, not ended
        vote(state, match(state.population, situation_of(state, stream, NOW)))
        payoff += settings.gamma * max(best_vote(state.votes), 0.0)
    if payoff > 0:
        pay_action_set(state, stream, settings.learning_rate * payoff, journal.REWARD)
    if settings.discovery and uniform(state.rng) < settings.ga_rate:
        breed(state)


METHOD = Method("ZCS", np.dtype(RULE_FIELDS), 2, vote, sample, act, learn)


class ZCS(RuleAgent):
    """The zeroth-level classifier system: an action's vote is the summed strength of its rules."""

    Settings = ZCSSettings
    VOTING = "sum"
    METHOD = METHOD
    NEEDS_POSITIVE_REWARD = True

    def __init__(self, *policy_and_env: Any, **arguments: Any) -> None:
        if "random_start" in arguments and arguments.get("rules") is not None:
            raise ValueError(
                "random_start would do nothing with rules= to start from; leave it out"
            )
        super().__init__(*policy_and_env, **arguments)

    def starts_with_random_rules(self) -> bool:
        return bool(self.settings.random_start)
