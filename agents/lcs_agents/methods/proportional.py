"""Proportional credit (after Doeben-Henisch): the last n actions share a reward 1:2:...:n."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from lcs_agents.base import settings as base
from lcs_agents.base.rule_agent import RuleAgent
from lcs_agents.engine.jit import kernel
from lcs_agents.engine.matching import match
from lcs_agents.engine.population import RULE_FIELDS, any_allowed
from lcs_agents.engine.rng import Rng, below, uniform
from lcs_agents.engine.state import Method, State, situation_of
from lcs_agents.engine.streams import NOW
from lcs_agents.engine.strength import cover_every_choice, set_strength, vote_by_strength
from lcs_gym import checks

LONGEST_MEMORY = 100_000  # actions
_SLOT_BITS = 22  # a remembered rule is its serial number, then its slot


@dataclass(frozen=True, kw_only=True)
class ProportionalSettings(base.RuleSettings):
    """Settings of `ProportionalLCS`.

    Attributes:
        action_depth: how many of the latest actions share a reward (n). None is every action
            since the last reward, up to 100,000.
        reward_max: the cap on a strength, in units of reward. None is no cap.
        exploration: the chance that a random matching rule acts while learning.
        tax: the share of its strength that a rule loses each time it acts.
        initial_strength: of a new rule.
        wildcard_probability: the chance of # at each position of a new rule.
    """

    PRESETS: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "literal": {"action_depth": 3, "reward_max": 10.0, "exploration": 0.0, "tax": 0.0},
    }
    FIXED: ClassVar = ("population_size", "action_depth")
    DISCOVERY: ClassVar = ("wildcard_probability",)

    action_depth: int | None = base.whole(8, 1, LONGEST_MEMORY)
    reward_max: float | None = base.number(None, 1e-12)
    exploration: float = base.share(0.2)
    tax: float = base.share(0.1)
    initial_strength: float = base.number(0.0)
    wildcard_probability: float = base.share(0.0)

    def numbers(self) -> dict[str, Any]:
        depth, cap = self.action_depth or LONGEST_MEMORY, self.reward_max or np.inf
        return super().numbers() | {"action_depth": depth, "reward_max": cap}


@kernel
def share_of(payoff: float, actions: int, age: int) -> float:
    """The share of the action that is `age` steps older than the newest."""
    return payoff * (actions - age) / (actions * (actions + 1) / 2)


def proportional_shares(payoff: float, actions: int) -> list[float]:
    """How a payoff is shared among that many actions, newest first."""
    payoff, actions = checks.number("payoff", payoff), checks.whole_number("actions", actions, 1)
    return [share_of(payoff, actions, age) for age in range(actions)]


@kernel
def acting_rule(state: State, matches: int, rng: Rng) -> int:
    """The strongest matching rule, with ties broken at random; now and then any."""
    rules, slots = state.population.rules, state.population.matches
    if uniform(rng) < state.settings[0].exploration:
        return int(slots[below(rng, matches)])
    best, ties = int(slots[0]), 1
    for index in range(1, matches):
        lead = rules[slots[index]].strength - rules[best].strength
        ties = 1 if lead > 0 else ties + (lead == 0)
        if lead > 0 or (lead == 0 and below(rng, ties) == 0):
            best = int(slots[index])
    return best


@kernel
def sample(state: State, matches: int, rng: Rng) -> int:
    if matches == 0:
        return any_allowed(state.population, rng)
    return int(state.population.rules[acting_rule(state, matches, rng)].action)


@kernel
def act(state: State, stream: int) -> int:
    population, settings = state.population, state.settings[0]
    situation, record = situation_of(state, stream, NOW), state.streams.records[stream]
    matches = match(population, situation)
    if settings.discovery:
        matches = cover_every_choice(state, situation, matches)
    place = record.count % settings.action_depth
    record.count += 1
    if matches == 0:
        state.streams.members[stream, place] = -1
        return any_allowed(population, state.rng)
    slot = acting_rule(state, matches, state.rng)
    rule = population.rules[slot]
    state.streams.members[stream, place] = rule.serial << _SLOT_BITS | slot
    set_strength(population, slot, rule.strength * (1 - settings.tax))
    return int(rule.action)


@kernel
def learn(state: State, stream: int, reward: float, terminated: bool, truncated: bool) -> None:
    if reward <= 0:
        return
    population, settings = state.population, state.settings[0]
    record = state.streams.records[stream]
    actions = min(record.count, settings.action_depth)
    for age in range(actions):
        entry = state.streams.members[stream, (record.count - 1 - age) % settings.action_depth]
        if entry < 0:  # no rule matched
            continue
        slot = entry & ((1 << _SLOT_BITS) - 1)
        rule = population.rules[slot]
        if rule.numerosity > 0 and rule.serial == entry >> _SLOT_BITS:
            earned = min(rule.strength + share_of(reward, actions, age), settings.reward_max)
            set_strength(population, slot, earned)
    record.count = 0


METHOD = Method("ProportionalLCS", np.dtype(RULE_FIELDS), 2, vote_by_strength, sample, act, learn)


class ProportionalLCS(RuleAgent):
    """The strongest matching rule acts, and each reward is shared among the latest actions."""

    Settings = ProportionalSettings
    METHOD = METHOD
    NEEDS_POSITIVE_REWARD = True

    def __init__(self, *policy_and_env: Any, **arguments: Any) -> None:
        if arguments.get("preset") == "literal" and arguments.get("rules") is not None:
            arguments.setdefault("discovery", False)  # the method as described never adds a rule
        super().__init__(*policy_and_env, **arguments)

    def most_waiting(self) -> int:
        return int(self.settings.action_depth or LONGEST_MEMORY)
