"""All that a method's kernels work on, and what a method gives the engine."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcs_agents.engine.bits import Words
from lcs_agents.engine.jit import kernel, view
from lcs_agents.engine.population import Population, any_allowed
from lcs_agents.engine.rng import Rng, below, uniform
from lcs_agents.engine.streams import Layout, Streams

NO_VOTE = -np.inf
LARGEST = 1e150  # a figure's square must stay finite
LARGEST_WHOLE = 1e18  # leaves room to count on in an int64


class State(NamedTuple):
    population: Population
    streams: Streams
    layout: Layout
    settings: np.recarray  # one row, with the fields of the method's settings
    rng: Rng
    votes: NDArray[np.float64]  # scratch: row 0 rates each choice, row 1 is the method's own
    extra: Any  # the method's own state, if it has any


class Method(NamedTuple):
    """A method's kernels, and the figures that it keeps for each rule."""

    name: str
    rule: np.dtype
    planes: int
    vote: Callable[[State, int], None]
    """Rate each choice in `votes[0]`, given the size of the match set."""
    sample: Callable[[State, int, Rng], int]
    """The method's own random choice, given the size of the match set. Changes no rule."""
    act: Callable[[State, int], int]
    """Choose in a stream's situation NOW, while learning."""
    learn: Callable[[State, int, float, bool, bool], None]
    """Take a stream's reward, terminated and truncated, with NOW the situation that followed."""
    worth: str = "strength"
    """The figure that the population keeps a running sum of."""
    lowest: tuple[tuple[str, float], ...] = (("strength", 0.0),)
    """The least value of each figure that the kernels can work with."""
    stream: tuple[tuple[str, str], ...] = ()
    """Its own fields in each stream's record, as (name, dtype)."""
    totals: tuple[tuple[str, str], ...] = ()
    """Its own fields in the population's totals."""
    highest: tuple[tuple[str, float], ...] = ()
    """As `lowest`, the greatest."""

    def range_of(self, field: str) -> tuple[float, float]:
        """The values of a living rule's field that the kernels can work with."""
        largest = LARGEST if self.rule[field].kind == "f" else LARGEST_WHOLE
        lowest = dict(self.lowest, numerosity=1).get(field, -largest)
        return lowest, dict(self.highest).get(field, largest)


@view
def situation_of(state: State, stream: int, when: int) -> Words:
    return state.streams.situations[stream, when]


@kernel
def clear_votes(votes: NDArray[np.float64]) -> None:
    for choice in range(votes.shape[1]):
        votes[0, choice] = NO_VOTE
        votes[1, choice] = 0.0


@kernel
def best_vote(votes: NDArray[np.float64]) -> float:
    best = NO_VOTE
    for choice in range(votes.shape[1]):
        best = max(best, votes[0, choice])
    return best


@kernel
def best_choice(state: State, rng: Rng) -> int:
    """The allowed choice with the highest vote, drawn at random among equals."""
    votes, best, ties = state.votes, best_vote(state.votes), 0
    for choice in range(votes.shape[1]):
        ties += (votes[0, choice] == best) & (state.population.allowed[choice] > 0)
    skip = below(rng, ties) if ties > 1 else 0
    for choice in range(votes.shape[1]):
        skip -= (votes[0, choice] == best) & (state.population.allowed[choice] > 0)
        if skip < 0:
            break
    return choice


@kernel
def explores(state: State, rng: Rng) -> bool:
    """True with the chance that is set as `exploration`. A trace reads the outcome."""
    scratch = state.streams.records[-1]
    scratch.explored = uniform(rng) < state.settings[0].exploration
    return bool(scratch.explored)


@kernel
def best_or_any(state: State, rng: Rng) -> int:
    """As `best_choice`, but any allowed one if it `explores`."""
    if explores(state, rng):
        return any_allowed(state.population, rng)
    return best_choice(state, rng)


@kernel
def greedy_choice(state: State, matches: int) -> int:
    """As `best_choice`, but settled by the rules alone, whatever the numbers of the actions.

    A tie goes to the oldest matching rule and, if none matches, the oldest of all decides. Without
    any rule the result is -1.
    """
    population, best, oldest = state.population, best_vote(state.votes), -1
    rules = population.rules
    for index in range(matches if matches else 64 * population.totals[0].words):
        slot = population.matches[index] if matches else index
        rule = rules[slot]
        counts = rule.numerosity > 0 and population.allowed[rule.action] > 0
        is_older = oldest < 0 or rule.serial < rules[oldest].serial
        if counts and is_older and state.votes[0, rule.action] == best:
            oldest = slot
    return int(rules[oldest].action) if oldest >= 0 else -1


@kernel
def vote_by_fitness(state: State, matches: int) -> None:
    """The prediction array: each action's fitness-weighted mean prediction."""
    votes, population = state.votes, state.population
    clear_votes(votes)
    for choice in range(votes.shape[1]):
        votes[0, choice] = 0.0
    for index in range(matches):
        rule = population.rules[np.uint64(population.matches[index])]
        action, fitness = np.uint64(rule.action), rule.fitness
        votes[0, action] += rule.strength * fitness
        votes[1, action] += fitness
    for choice in range(votes.shape[1]):
        votes[0, choice] = votes[0, choice] / votes[1, choice] if votes[1, choice] > 0 else -np.inf
