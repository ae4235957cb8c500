"""The engine as Python sees it."""

import copy
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numba import typeof
from numba.core import event
from numpy.typing import NDArray

from lcs_agents.engine import journal, snapshot
from lcs_agents.engine.bits import Words, unpack, words_for
from lcs_agents.engine.growth import Growth
from lcs_agents.engine.jit import compile_notice, jit_enabled
from lcs_agents.engine.loop import Bits, EntryPoints, entry_points
from lcs_agents.engine.population import new_population
from lcs_agents.engine.rng import Rng, new_rng
from lcs_agents.engine.state import Method, State
from lcs_agents.engine.streams import Layout, new_streams
from lcs_agents.engine.world import World

_KINDS = {bool: "?", int: "i8", float: "f8"}


class Engine:
    """One agent's compiled state. Actions are indices from 0, and perceptions are uint8 bits."""

    def __init__(
        self,
        method: Method,
        layout: Layout,
        settings: Mapping[str, bool | int | float],
        generator: np.random.Generator,
        extra: Any = None,
        notes: int = 0,
        groups: np.ndarray | None = None,
    ) -> None:
        """`notes` is how many words of its own the method keeps for each stream."""
        self.method, self.layout = method, layout
        size = int(settings["population_size"])
        population = new_population(
            size, layout.length, layout.choices, method.rule, method.planes, method.totals
        )
        population = population if groups is None else population._replace(groups=groups)
        dtype = np.dtype([(k, _KINDS[type(v)]) for k, v in settings.items()], align=True)
        self._sizes = len(population.rules), notes
        self.state = State(
            population=population,
            streams=new_streams(2, layout, *self._sizes, method.stream),
            layout=layout,
            settings=np.zeros(1, dtype),  # type: ignore[arg-type]
            rng=new_rng(generator),
            votes=np.zeros((2, layout.choices)),
            extra=extra,
        )
        self._no_mask = np.ones((1, layout.actions), np.uint8)
        self.set_settings(settings)

    def set_settings(self, settings: Mapping[str, bool | int | float]) -> None:
        self.state.settings[0] = tuple(settings.values())

    def take_over(self, longer: "Engine", growth: Growth) -> None:
        """Become `longer`, a new engine with more positions, with all that has been learned here
        and the episodes in progress. The method's `extra` and `notes` are for the caller."""
        old = self.state
        longer.open_streams(len(old.streams.records) - 1)
        longer.open_journal(len(old.population.journal))
        population, streams = longer.state.population, longer.state.streams
        arrays = self.arrays()
        longer.restore(arrays | {"patterns": growth.of_patterns(arrays["patterns"])})
        streams.records[:] = old.streams.records
        streams.situations[:] = growth.of_situations(old.streams.situations)
        streams.members[:, : old.streams.members.shape[1]] = old.streams.members
        noted = slice(int(population.totals["noted"][0]))
        population.journal[noted] = old.population.journal[noted]
        population.journal_rules[noted] = old.population.journal_rules[noted]
        population.journal_patterns[noted] = growth.of_patterns(
            old.population.journal_patterns[noted]
        )
        vars(self).update(vars(longer))

    def with_rules(self, records: np.ndarray, patterns: Bits) -> "Engine":
        """A copy that has these rules, for trying out what they would choose."""
        twin, method, layout = copy.copy(self), self.method, self.layout
        population = new_population(
            int(records["numerosity"].sum()),
            *(layout.length, layout.choices, method.rule, method.planes, method.totals),
        )
        twin.state = self.state._replace(population=population)
        twin.write_rules(records, patterns)
        return twin

    @property
    def rule_count(self) -> int:
        return int(np.bitwise_count(self.state.population.slices[-1].view("u8")).sum())

    @property
    def kernels(self) -> EntryPoints:
        return entry_points(self.method)

    @property
    def highest_reward(self) -> float:
        return float(self.state.population.totals["highest_reward"][0])

    def open_streams(self, count: int) -> None:
        """Drop the episodes in progress, and make room for `count` at a time."""
        streams = new_streams(count + 1, self.layout, *self._sizes, self.method.stream)
        self.state = self.state._replace(streams=streams)

    def prepare_steps(self) -> tuple[Any, Any]:
        """`kernels.choose` and `kernels.observe`, for this state and contiguous uint8 bits only.

        They skip numba's look at the arguments' types, which costs more than a step does.
        """
        bits = np.zeros(1, np.uint8)
        return (
            self.compiled(self.kernels.choose, 0, bits, bits, True),
            self.compiled(self.kernels.observe, 0, bits, bits, 0.0, True, True),
        )

    def prepare_loop(self, world: World) -> None:
        """Have `kernels.run` ready."""
        if not self.kernels.run.overloads:  # type: ignore[attr-defined]
            self.compiled(self.kernels.run, world, np.zeros(1), 0)

    def blank_memories(self, count: int) -> Words:
        """A row for each episode: its last situation, then 1 + the choice made there, or 0."""
        return np.zeros((count, words_for(self.layout.length) + 1), np.int64)

    def predict(
        self, bits: Bits, memories: Words, rng: Rng | None = None, masks: Bits | None = None
    ) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """For each row of bits, the choice and the vote for every choice (-inf if no rule votes).

        `memories` is moved on in place, so it then holds the situations that were matched. With
        `rng`, the choice is the method's own random one.
        """
        rows = len(bits)
        if bits.shape != (rows, self.layout.perception) or memories.shape != (
            rows,
            words_for(self.layout.length) + 1,
        ):
            raise ValueError(f"bits {bits.shape} and memories {memories.shape} do not fit")
        votes = np.empty((rows, self.layout.choices))
        chance = (self.state.rng, True) if rng is None else (rng, False)
        masks = self._no_mask if masks is None else np.array(masks, np.uint8, order="C", ndmin=2)
        if masks.shape not in ((1, self.layout.actions), (rows, self.layout.actions)):
            raise ValueError(f"there are {len(masks)} action masks, for {rows} observations")
        arguments = np.require(bits, np.uint8, ["C", "W"]), masks, memories, votes, *chance
        if not self.kernels.predict.overloads:  # type: ignore[attr-defined]
            self.compiled(self.kernels.predict, *arguments)
        self.kernels.predict(self.state, *arguments)
        return memories[:, -1] - 1, votes

    def read_rules(self, only_matched: bool = False) -> tuple[np.ndarray, Bits]:
        """The records and patterns (rule, plane, position), oldest first, of all the rules or of
        those that matched the last row given to `predict`."""
        return snapshot.read_rules(self.state.population, only_matched)

    def read_packed(self) -> tuple[np.ndarray, Words]:
        """As `read_rules`, in the order of their slots and with the patterns as words."""
        population = self.state.population
        used = 64 * int(population.totals["words"][0])
        slots = np.flatnonzero(population.rules["numerosity"][:used])
        return population.rules[slots], population.patterns[slots]

    def open_journal(self, entries: int) -> None:
        self.state = self.state._replace(population=journal.opened(self.state.population, entries))

    def take_journal(self) -> tuple[np.ndarray, np.ndarray, Bits]:
        """The entries since the last call, each with its rule's record and pattern."""
        population = self.state.population
        count, population.totals["noted"] = int(population.totals["noted"][0]), 0
        patterns = unpack(population.journal_patterns[:count], population.length)
        return population.journal[:count], population.journal_rules[:count], patterns

    def write_rules(self, records: np.ndarray, patterns: Bits) -> None:
        """Fill an empty population with what `read_rules` would return."""
        snapshot.write_rules(self.method, self.state.population, records, patterns)

    def arrays(self) -> dict[str, np.ndarray]:
        """All that learning has changed, apart from episodes in progress. Not copies."""
        return snapshot.arrays(self.state)

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Take over another engine's `arrays`. A ValueError says why they are not safe to run."""
        snapshot.restore(self.method, self.state, arrays)

    @cached_property
    def _state_type(self) -> Any:
        """It never changes, and finding it costs as much as dozens of steps."""
        return typeof(self.state)

    def compiled(self, entry_point: Any, *arguments: Any) -> Any:
        """It takes the state and such arguments, and does not look at their types again."""
        with (
            event.install_listener("numba:compile", compile_notice(self.method.name)),
            jit_enabled(),
        ):
            return entry_point.compile((self._state_type, *map(typeof, arguments)))
