"""Proportional credit (after Doeben-Henisch): the last n actions share a reward 1:2:...:n."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from lcs_agents.base import settings as base
from lcs_agents.base.niche_agent import NicheAgent, NicheSettings
from lcs_agents.engine import niches
from lcs_agents.engine.bits import Words, copy_words, same_words, words_for
from lcs_agents.engine.growth import Growth
from lcs_agents.engine.jit import kernel, view
from lcs_agents.engine.journal import CAP, MATCHED, SHARE, TAX, WON, is_traced, note
from lcs_agents.engine.matching import match, match_among
from lcs_agents.engine.population import any_allowed
from lcs_agents.engine.rng import Rng, below
from lcs_agents.engine.state import Method, State, best_vote, explores, situation_of
from lcs_agents.engine.streams import NOW, Layout
from lcs_agents.engine.strength import pay
from lcs_gym import checks

LONGEST_MEMORY = 100_000  # actions
# An entry of the action memory: the winner's slot (or -1) and serial, the choice, the situation.
SLOT, SERIAL, CHOICE, SITUATION = range(4)


def _weights(name: str, value: Any) -> tuple[float, ...]:
    listed = isinstance(value, Sequence | np.ndarray) and not isinstance(value, str)
    if not listed or not 0 < len(value) <= LONGEST_MEMORY:
        raise ValueError(
            f"{name} is {value!r:.80}; expected weights, newest first, as in [4, 2, 1]"
        )
    weights = tuple(checks.number(name, weight, 0) for weight in value)
    if not any(weights):
        raise ValueError(f"{name} is {value!r:.80}; expected at least one weight above 0")
    return weights


@dataclass(frozen=True, kw_only=True)
class ProportionalSettings(NicheSettings):
    """Settings of `ProportionalLCS`, besides those of `NicheSettings`.

    Attributes:
        action_depth: how many of the latest actions share a reward (n). None is every action
            since the last reward, up to 100,000.
        falloff: multiplies the weights n : ... : 2 : 1 once more for each step back.
        shares: weights of your own, newest action first, in place of those two.
        drop_loops: on coming back to a situation, settle the actions since then with nothing.
        reward_max: the cap on a strength, in units of reward. None is no cap.
        exploration: the chance of a random action while learning.
        tax: the share of its strength that a rule loses each time it acts.
        initial_strength: of a rule made by covering, or given without one.
    """

    PRESETS: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "literal": {
            **{"action_depth": 3, "reward_max": 10.0, "exploration": 0.0, "tax": 0.0},
            **{"falloff": 1.0, "drop_loops": False},
            **{"niches": False, "wildcard_probability": 0.0},
        },
    }
    FIXED: ClassVar = ("population_size", "action_depth", "falloff", "shares", "niches")

    action_depth: int | None = base.whole(50, 1, LONGEST_MEMORY)
    falloff: float = base.number(0.7, 0.01, 1)
    shares: tuple[float, ...] | None = field(default=None, metadata={"check": _weights})
    drop_loops: bool = base.flag(True)
    reward_max: float | None = base.number(None, 1e-12)
    exploration: float = base.share(0.3)
    tax: float = base.share(0.01)
    initial_strength: float = base.number(0.0)
    exception_fine: float = base.share(0.05)

    @property
    def depth(self) -> int:
        return len(self.shares) if self.shares else self.action_depth or LONGEST_MEMORY

    def idle(self) -> dict[str, str]:
        genetic, rates = ("ga_period", "mutation_rate"), ("exception_fine", "exception_bonus")
        reviewing = ("exceptions", "niche_size", *genetic, *rates)
        return (
            base.idle_if(self.shares, "with shares=", "action_depth", "falloff")
            | base.idle_if(not self.tax, "with tax=0, where strengths only grow", *reviewing)
            | base.idle_if(not self.niches, "with niches=False", *genetic)
            | super().idle()
        )

    def numbers(self) -> dict[str, Any]:
        cap = self.reward_max or np.inf
        own = {"action_depth": self.depth, "reward_max": cap, "shares": bool(self.shares)}
        return super().numbers() | own


def proportional_shares(payoff: float, actions: int) -> list[float]:
    """How a payoff is shared among that many actions, newest first."""
    payoff, actions = checks.number("payoff", payoff), checks.whole_number("actions", actions, 1)
    return [payoff * (actions - age) / (actions * (actions + 1) / 2) for age in range(actions)]


@kernel
def weight_of(state: State, actions: int, age: int) -> float:
    """Of the action that is `age` steps older than the newest of that many."""
    return float(state.extra[age] * (1 if state.settings[0].shares else actions - age))


@view
def remembered(state: State, stream: int, age: int) -> Words:
    size = SITUATION + state.streams.situations.shape[2]
    start = size * ((state.streams.records[stream].newest - age) % state.settings[0].action_depth)
    return state.streams.notes[stream, start : start + size]


@kernel
def acting_rule(state: State, matches: int, rng: Rng) -> int:
    """The strongest matching rule, with ties broken at random; now and then that of any action.

    The vote must have been taken.
    """
    rules, slots = state.population.rules, state.population.matches
    wanted, best, winner, ties = -1, best_vote(state.votes), -1, 0
    if explores(state, rng):
        while wanted < 0 or state.votes[0, wanted] < 0:
            wanted = any_allowed(state.population, rng)
        best = state.votes[0, wanted]
    for index in range(matches):
        if state.population.weights[index] != best or niches.offer_of(state, index) != best:
            continue
        if wanted < 0 or rules[slots[index]].action == wanted:
            ties += 1
            winner = slots[index] if ties == 1 or below(rng, ties) == 0 else winner
    return winner


@kernel
def sample(state: State, matches: int, rng: Rng) -> int:
    if matches == 0:
        return any_allowed(state.population, rng)
    niches.vote_by_standing(state, matches)
    return int(state.population.rules[acting_rule(state, matches, rng)].action)


@kernel
def settle(state: State, stream: int, age: int, share: float) -> None:
    """Pay a remembered action's share to its winner or, with niches, to each of its backers."""
    population, settings, entry = (
        state.population,
        state.settings[0],
        remembered(state, stream, age),
    )
    if entry[SLOT] < 0:
        return
    backers, count, best = state.streams.members[stream], 0, 0.0
    if settings.niches:
        matches = match_among(population, len(population.slices) - 1, entry[SITUATION:])
        niches.vote_by_standing(state, matches)
        best = max(best_vote(state.votes), 0.0)
        for index in range(matches):
            backers[count] = population.matches[index]
            count += population.rules[backers[count]].action == entry[CHOICE]
    else:
        rule, backers[0] = population.rules[entry[SLOT]], entry[SLOT]
        count = int(rule.numerosity > 0 and rule.serial == entry[SERIAL])
    for slot in backers[: count if share else 0]:
        pay(population, slot, share, SHARE)
        if population.rules[slot].strength > settings.reward_max:
            pay(population, slot, settings.reward_max - population.rules[slot].strength, CAP)
    if settings.niches and settings.tax > 0:
        earned = min(share / settings.tax, settings.reward_max)
        niches.review(state, backers[:count], entry[SITUATION:], entry[CHOICE], earned, best)


@kernel
def act(state: State, stream: int) -> int:
    population, settings = state.population, state.settings[0]
    situation, record = situation_of(state, stream, NOW), state.streams.records[stream]
    population.totals[0].time += 1
    matches = match(population, situation)
    niches.vote_by_standing(state, matches)
    if settings.discovery and niches.lacks_a_choice(state):
        matches = niches.cover(state, situation, matches)
        niches.vote_by_standing(state, matches)
    record.newest, record.count = record.newest + 1, min(record.count + 1, settings.action_depth)
    entry = remembered(state, stream, 0)
    copy_words(entry[SITUATION:], situation)
    if matches == 0:
        entry[SLOT], entry[CHOICE] = -1, any_allowed(population, state.rng)
        return int(entry[CHOICE])
    winner = entry[SLOT] = acting_rule(state, matches, state.rng)
    entry[SERIAL], entry[CHOICE] = population.rules[winner].serial, population.rules[winner].action
    for index in range(matches * is_traced(population)):
        slot = population.matches[index]
        note(
            population, slot, WON if slot == winner else MATCHED, niches.offer_of(state, index), 0.0
        )
    for slot in population.matches[: niches.list_backers(state, matches, winner)]:
        pay(population, slot, -settings.tax * population.rules[slot].strength, TAX)
    return int(entry[CHOICE])


@kernel
def learn(state: State, stream: int, reward: float, terminated: bool, truncated: bool) -> None:
    settings, record = state.settings[0], state.streams.records[stream]
    settled, portion = 0, 0.0
    places = record.count
    if reward > 0:
        total = 0.0
        for age in range(min(places, len(state.extra))):
            total += weight_of(state, places, age)
        settled, portion = record.count, reward / total if total else 0.0
    elif terminated:
        settled = record.count
    elif settings.drop_loops:
        for age in range(record.count):
            if same_words(
                remembered(state, stream, age)[SITUATION:], situation_of(state, stream, NOW)
            ):
                settled = age + 1
                break
    for age in range(settled):
        weight = weight_of(state, places, age) if age < len(state.extra) else 0.0
        settle(state, stream, age, portion * weight)
    record.newest, record.count = record.newest - settled, record.count - settled


METHOD = Method(
    *("ProportionalLCS", niches.RULE, 2, niches.vote_by_standing, sample, act, learn),
    lowest=niches.LOWEST,
    highest=niches.HIGHEST,
    stream=(("newest", "i8"),),  # where the action memory's ring has its latest entry
)


class ProportionalLCS(NicheAgent):
    """The strongest matching rule acts, and each reward is shared among the latest actions."""

    Settings = ProportionalSettings
    METHOD = METHOD

    def __init__(self, *policy_and_env: Any, **arguments: Any) -> None:
        if arguments.get("preset") == "literal" and arguments.get("rules") is not None:
            arguments.setdefault("discovery", False)  # the method as described never adds a rule
        super().__init__(*policy_and_env, **arguments)

    def new_extra(self, layout: Layout) -> np.ndarray:
        """A factor for each age, as far as it is more than nothing."""
        settings = self.settings
        if settings.shares:
            return np.array(settings.shares)
        factors = settings.falloff ** np.arange(settings.depth)
        return factors[factors > 1e-30]

    def notes_per_stream(self, layout: Layout) -> int:
        return self.settings.depth * (SITUATION + words_for(layout.length))

    def after_growth(self, old: State, growth: Growth) -> None:
        super().after_growth(old, growth)
        before, now = (
            s.streams.notes.reshape(len(s.streams.notes) * self.settings.depth, -1)
            for s in (old, self.engine.state)
        )
        now[:, :SITUATION] = before[:, :SITUATION]
        now[:, SITUATION:] = growth.of_situations(before[:, SITUATION:])

    def waiting_for_credit(self) -> list[int]:
        streams, depth = self.engine.state.streams, self.settings.depth
        record, ring = streams.records[0], streams.notes[0].reshape(depth, -1)
        entries = ring[(record["newest"] - np.arange(record["count"])) % depth]
        return entries[entries[:, SLOT] >= 0, SERIAL].tolist()
