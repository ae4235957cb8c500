"""A method of your own on the engine: each rule's strength is a running estimate of its payoff.

Try also: lcs-gym train Maze4-v0 --agent examples.own_method:PayoffLCS
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from lcs_agents import RuleAgent, evaluate
from lcs_agents.base import settings
from lcs_agents.engine.jit import kernel
from lcs_agents.engine.journal import UPDATE
from lcs_agents.engine.matching import match
from lcs_agents.engine.population import RULE_FIELDS
from lcs_agents.engine.rng import Rng
from lcs_agents.engine.state import (
    Method,
    State,
    best_or_any,
    best_vote,
    clear_votes,
    situation_of,
)
from lcs_agents.engine.streams import NOW, list_action_set, survivors
from lcs_agents.engine.strength import cover_every_choice, pay


@dataclass(frozen=True, kw_only=True)
class PayoffSettings(settings.RuleSettings):
    DISCOVERY: ClassVar = ("wildcard_probability",)

    learning_rate: float = settings.share(0.5)
    gamma: float = settings.share(0.8)
    exploration: float = settings.share(0.3)
    initial_strength: float = settings.number(1.0)  # this and the next are read by covering
    wildcard_probability: float = settings.share(0.0)


@kernel
def vote(state: State, matches: int) -> None:
    clear_votes(state.votes)
    for slot in state.population.matches[:matches]:
        rule = state.population.rules[slot]
        state.votes[0, rule.action] = max(state.votes[0, rule.action], rule.strength)


@kernel
def sample(state: State, matches: int, rng: Rng) -> int:
    vote(state, matches)
    return best_or_any(state, rng)


@kernel
def act(state: State, stream: int) -> int:
    situation = situation_of(state, stream, NOW)
    matches = match(state.population, situation)
    if state.settings[0].discovery:
        matches = cover_every_choice(state, situation, matches)
    choice = sample(state, matches, state.rng)
    list_action_set(state.population, state.streams, stream, matches, choice)
    return choice


@kernel
def learn(state: State, stream: int, reward: float, terminated: bool, truncated: bool) -> None:
    population, payoff = state.population, reward
    if not terminated:
        vote(state, match(population, situation_of(state, stream, NOW)))
        payoff += state.settings[0].gamma * max(best_vote(state.votes), 0.0)
    for slot in survivors(population, state.streams, stream):
        old = population.rules[slot].strength
        pay(population, slot, state.settings[0].learning_rate * (payoff - old), UPDATE)


class PayoffLCS(RuleAgent):
    Settings = PayoffSettings
    METHOD = Method("PayoffLCS", np.dtype(RULE_FIELDS), 2, vote, sample, act, learn)


if __name__ == "__main__":
    agent = PayoffLCS("Maze4-v0", seed=0).learn(20_000)
    print(agent, evaluate(agent, "Maze4-v0"), sep="\n")
