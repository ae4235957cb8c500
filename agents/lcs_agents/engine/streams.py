"""What an agent holds for each episode in progress: one stream for each sub-environment.

A situation is the perception, followed by the agent's memory, if it has one. A choice is an
action, plus `actions` times the message that is posted with it.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcs_agents.engine.bits import Words, copy_words, get_bit, put_bit, words_for
from lcs_agents.engine.jit import kernel, view
from lcs_agents.engine.population import Population

NOW, BEFORE, SCRATCH = 0, 1, 2  # a stream's situations

STREAM_FIELDS = [
    ("steps", "i8"),  # finished in this episode
    ("choice", "i8"),  # the latest
    ("explored", "i8"),  # in the last stream: whether the latest choice was a random try
    ("pauses", "i8"),  # set by `learn`, if the method has work to do in Python after this step
    ("count", "i8"),  # of the rules that wait for credit
    ("serial", "i8"),  # the population's when they were listed
    ("reward", "f8"),  # that they have earned so far
]


class Layout(NamedTuple):
    perception: int  # bits
    actions: int
    vital: int = -1  # the vital bit's position, if there is one
    board: int = 0  # bits of the message board
    history: int = 0  # earlier perceptions remembered, each with the action that left it
    action_bits: int = 0  # of a remembered action, counted from 1 so that 0 means none yet
    skips_repeats: bool = False  # a step that changes nothing is not remembered

    @property
    def length(self) -> int:
        return self.perception + self.board + self.history * (self.perception + self.action_bits)

    @property
    def choices(self) -> int:
        return self.actions << self.board

    def message_of(self, choice: int) -> str:
        """As it will stand on the board; empty if there is none."""
        return f"{choice // self.actions:0{self.board}b}"[::-1] if self.board else ""

    def with_history(self, history: int, skips_repeats: bool) -> "Layout":
        return self._replace(
            history=history, action_bits=self.actions.bit_length(), skips_repeats=skips_repeats
        )


class Streams(NamedTuple):
    records: np.recarray
    situations: Words  # stream, NOW / BEFORE / SCRATCH, word
    members: NDArray[np.int64]  # stream, index: the rules that wait for credit
    notes: NDArray[np.int64]  # stream, index: the method's own


def new_streams(
    count: int, layout: Layout, members: int, notes: int, own: Sequence[Any]
) -> Streams:
    return Streams(
        records=np.zeros(count, [*STREAM_FIELDS, *own]),  # type: ignore[arg-type]
        situations=np.zeros((count, 3, words_for(layout.length)), np.int64),
        notes=np.zeros((count, notes), np.int64),
        members=np.zeros((count, members), np.int64),
    )


@kernel
def perceive(situation: Words, bits: NDArray[np.uint8]) -> None:
    """Make the situation these perception bits with an empty memory."""
    for word in range(len(situation)):
        packed = 0
        for position in range(64 * word, min(64 * word + 64, len(bits))):
            packed |= int(np.int64(bits[position] & 1)) << (position & 63)
        situation[word] = packed


@kernel
def remember(layout: Layout, now: Words, before: Words, choice: int) -> None:
    """Fill in the memory of the situation that follows `choice` in `before`."""
    for bit in range(layout.board):
        put_bit(now, layout.perception + bit, (choice // layout.actions >> bit) & 1)
    if layout.history == 0:
        return
    changed = 0
    for position in range(layout.perception):
        changed |= get_bit(now, position) ^ get_bit(before, position)
    if (
        layout.skips_repeats and not changed
    ):  # walking into a wall must not push out what is worth remembering
        copy_words(now, before)
        return
    span = layout.perception + layout.action_bits
    for position in range(layout.perception):
        put_bit(now, layout.perception + position, get_bit(before, position))
    for bit in range(layout.action_bits):
        put_bit(now, 2 * layout.perception + bit, (choice + 1) >> bit & 1)
    for position in range(layout.perception, layout.perception + (layout.history - 1) * span):
        put_bit(now, position + span, get_bit(before, position))


@kernel
def list_action_set(
    population: Population, streams: Streams, stream: int, matches: int, choice: int
) -> None:
    """Make the matching rules that advocate `choice` the ones that wait for credit."""
    members, count = streams.members[stream], 0
    for index in range(matches):
        slot = population.matches[index]
        members[count] = slot
        count += population.rules[slot].action == choice
    streams.records[stream].count = count
    streams.records[stream].serial = population.totals[0].serial


@kernel
def drop_deleted(population: Population, streams: Streams, stream: int) -> int:
    record, members, count = streams.records[stream], streams.members[stream], 0
    for index in range(record.count):
        rule = population.rules[members[index]]
        members[count] = members[index]
        count += (rule.numerosity > 0) & (rule.serial < record.serial)
    record.count = count
    return count


@view
def survivors(population: Population, streams: Streams, stream: int) -> NDArray[np.int64]:
    """The waiting rules, without those deleted meanwhile, whose slots others may have taken."""
    return streams.members[stream, : drop_deleted(population, streams, stream)]
