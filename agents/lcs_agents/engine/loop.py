"""The compiled ways in. A step at a time and the whole loop share their kernels, so they agree."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcs_agents.engine.bits import Words, copy_words
from lcs_agents.engine.jit import entry_point, kernel
from lcs_agents.engine.matching import match
from lcs_agents.engine.population import any_allowed
from lcs_agents.engine.rng import Rng
from lcs_agents.engine.state import Method, State, greedy_choice, situation_of
from lcs_agents.engine.streams import BEFORE, NOW, perceive, remember
from lcs_agents.engine.world import World, look, reset_world, step_world

Bits = NDArray[np.uint8]


@kernel
def begin_episode(state: State, stream: int) -> None:
    state.streams.records[stream].steps = 0
    state.streams.records[stream].count = 0  # no credit crosses from one episode to the next
    state.population.totals[0].episodes += 1


@kernel
def move_on(state: State, stream: int) -> None:
    copy_words(situation_of(state, stream, BEFORE), situation_of(state, stream, NOW))


@kernel
def take_in(state: State, stream: int, reward: float) -> None:
    if state.layout.board or state.layout.history:
        now, before = situation_of(state, stream, NOW), situation_of(state, stream, BEFORE)
        remember(state.layout, now, before, state.streams.records[stream].choice)
    totals = state.population.totals[0]
    if totals.lowest_reward > totals.highest_reward:  # the first of all
        totals.lowest_reward = totals.highest_reward = reward
    totals.lowest_reward = min(totals.lowest_reward, reward)
    totals.highest_reward = max(totals.highest_reward, reward)


@kernel
def action_of(state: State, choice: int) -> int:
    return choice % state.layout.actions if state.layout.board else choice


@kernel
def obey(state: State, mask: Bits) -> None:
    """From now on allow only these actions, with any message."""
    allowed, forbidden = state.population.allowed, 0
    for choice in range(state.population.choices):
        allowed[choice] = mask[action_of(state, choice)]
        forbidden |= allowed[choice] == 0
    allowed[-1] = forbidden


class EntryPoints(NamedTuple):
    choose: Callable[[State, int, Bits, Bits, bool], int]
    observe: Callable[[State, int, Bits, Bits, float, bool, bool], int]
    run: Callable[[State, World, NDArray[np.float64], int], None]
    predict: Callable[[State, Bits, Bits, Words, NDArray[np.float64], Rng, bool], None]


@cache
def entry_points(method: Method) -> EntryPoints:
    """Each is compiled when first called, so a user waits only for what is in use."""
    vote, sample, act, learn = method.vote, method.sample, method.act, method.learn

    def choose(state: State, stream: int, bits: Bits, mask: Bits, starts_episode: bool) -> int:
        obey(state, mask)
        if starts_episode:
            begin_episode(state, stream)
            perceive(situation_of(state, stream, NOW), bits)
        record = state.streams.records[stream]
        record.choice = act(state, stream)
        if not state.population.allowed[record.choice]:  # a method that knows nothing of masks
            record.choice, record.count = any_allowed(state.population, state.rng), 0
        return action_of(state, record.choice)

    def observe(
        state: State,
        stream: int,
        bits: Bits,
        mask: Bits,
        reward: float,
        terminated: bool,
        truncated: bool,
    ) -> int:
        obey(state, mask)
        move_on(state, stream)
        perceive(situation_of(state, stream, NOW), bits)
        take_in(state, stream, reward)
        learn(state, stream, reward, terminated, truncated)
        state.streams.records[stream].steps += 1
        return int(state.streams.records[stream].pauses)

    def run(state: State, world: World, draws: NDArray[np.float64], steps: int) -> None:
        record = state.streams.records[0]
        state.population.allowed[-1] = 0
        for choice in range(state.population.choices):
            state.population.allowed[choice] = 1
        for _ in range(steps):
            if not world.status[0].in_episode:
                reset_world(world, draws)
                begin_episode(state, 0)
                look(world, situation_of(state, 0, NOW), draws)
            record.choice = act(state, 0)
            reward, terminated, truncated = step_world(
                world, action_of(state, record.choice), draws
            )
            move_on(state, 0)
            look(world, situation_of(state, 0, NOW), draws)
            take_in(state, 0, reward)
            learn(state, 0, reward, terminated, truncated)
            record.steps += 1
            if record.pauses:
                break

    def predict(
        state: State,
        bits: Bits,
        masks: Bits,
        memories: Words,
        votes: NDArray[np.float64],
        rng: Rng,
        deterministic: bool,
    ) -> None:
        before = state.streams.situations[-1, BEFORE]  # the last stream is only scratch
        first_draw = rng[0]
        for row in range(len(bits)):
            now, last_choice = memories[row, :-1], memories[row, -1] - 1
            copy_words(before, now)
            perceive(now, bits[row])
            if last_choice >= 0:
                remember(state.layout, now, before, last_choice)
            obey(state, masks[row % len(masks)])
            matches = match(state.population, now)
            vote(state, matches)
            for choice in range(votes.shape[1]):
                votes[row, choice] = state.votes[0, choice]
            choice = greedy_choice(state, matches) if deterministic else sample(state, matches, rng)
            if choice < 0 or not state.population.allowed[choice]:
                choice = any_allowed(state.population, rng)
                if deterministic:
                    rng[0] = first_draw
            memories[row, -1] = choice + 1

    functions = (choose, observe, run, predict)
    return EntryPoints(*(entry_point(f, method.name) for f in functions))  # type: ignore[arg-type]
