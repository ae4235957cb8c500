"""All that a method's kernels work on, and what a method gives the engine."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcs_agents.engine.bits import Words
from lcs_agents.engine.jit import kernel, view
from lcs_agents.engine.population import Population
from lcs_agents.engine.rng import Rng
from lcs_agents.engine.streams import Layout, Streams

NO_VOTE = -np.inf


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


@view
def situation_of(state: State, stream: int, when: int) -> Words:
    return state.streams.situations[stream, when]


@kernel
def clear_votes(votes: NDArray[np.float64]) -> None:
    for choice in range(votes.shape[1]):
        votes[0, choice] = NO_VOTE
        votes[1, choice] = 0.0


@kernel
def best_choice(votes: NDArray[np.float64]) -> int:
    """The highest vote; the lowest choice among equals, and choice 0 if no rule voted."""
    best = 0
    for choice in range(1, votes.shape[1]):
        if votes[0, choice] > votes[0, best]:
            best = choice
    return best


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
