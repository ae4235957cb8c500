"""A list of rules as tables, and the kernels that act on them.

Each input has a slot. The first slots are given, and the others are derived from those before.
"""

import math
from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
from numba import typeof

from lcs_agents.encoding.amounts import Amounts, AnyActions
from lcs_agents.encoding.entries import LARGEST, Entries
from lcs_agents.engine.jit import entry_point, jit_enabled, kernel
from lcs_agents.short.rules import ITS_NUMBER, Condition, ShortRule, Source, Sum, Taken, Total

WEIGHTED, TOTAL, EARLIER_INPUT, EARLIER_ACTION = range(4)
NO_RULE = -1
_SPAN = [("first", "i8"), ("stop", "i8")]  # rows of another table
_TABLES: dict[str, Any] = {
    "terms": [("weight", "f8"), ("slot", "i8")],
    "sums": [*_SPAN, ("constant", "f8")],
    # `of` is a sum, or the index of what is `Taken`. The span is of the memory.
    "derived": [("kind", "i8"), ("of", "i8"), *_SPAN, ("limit", "f8")],
    "intervals": [("low", "f8"), ("high", "f8")],
    "conditions": [("left", "i8"), *_SPAN, ("is_negated", "i8")],
    "rules": [*_SPAN, ("choice", "i8"), ("first_amount", "i8"), ("is_ban", "i8")],
    "amounts": [("low", "f8"), ("high", "f8")],
}


class Program(NamedTuple):
    terms: np.ndarray
    sums: np.ndarray
    derived: np.ndarray
    intervals: np.ndarray
    conditions: np.ndarray
    rules: np.ndarray
    amounts: np.ndarray
    first_action: int  # the env's number for the choice of index 0


@kernel
def _clipped(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@kernel
def _value(program: Program, row: int, slots: np.ndarray) -> float:
    total, each = 0.0, program.sums[row]
    for term in range(each.first, each.stop):
        total += program.terms[term].weight * slots[program.terms[term].slot]
    return total + each.constant


@kernel
def _holds(program: Program, row: int, slots: np.ndarray) -> bool:
    condition, is_within = program.conditions[row], False
    value = _value(program, condition.left, slots)
    for index in range(condition.first, condition.stop):
        is_within |= program.intervals[index].low <= value <= program.intervals[index].high
    return is_within != bool(condition.is_negated)


@kernel
def _matches(program: Program, rule: Any, slots: np.ndarray) -> bool:
    row = rule.first
    while row < rule.stop and _holds(program, row, slots):
        row += 1
    return row == rule.stop


@kernel
def derive(program: Program, slots: np.ndarray, memory: np.ndarray) -> None:
    """Fill the derived slots. A memory starts as zeros; its first entry says if it has begun."""
    given = len(slots) - len(program.derived)
    for row in range(len(program.derived)):
        step = program.derived[row]
        value = 0.0 if step.kind == EARLIER_ACTION else _value(program, step.of, slots)
        if step.kind == TOTAL:
            value = _clipped(memory[step.first] + value, -step.limit, step.limit)
            memory[step.first] = value
        elif step.kind != WEIGHTED:
            if not memory[0]:
                for place in range(step.first, step.stop):
                    memory[place] = value
            oldest = memory[step.stop - 1]
            for place in range(step.stop - 1, step.first, -1):
                memory[place] = memory[place - 1]
            memory[step.first] = value  # an action's is still to come
            value = oldest
        slots[given + row] = value
    memory[0] = 1


@kernel
def apply_bans(program: Program, slots: np.ndarray, allowed: np.ndarray) -> None:
    """Change `allowed` from the mask to what is left of it."""
    for rule in program.rules:
        if rule.is_ban and allowed[rule.choice] == 1 and _matches(program, rule, slots):
            allowed[rule.choice] = 2
    is_any_left = False
    for choice in range(len(allowed)):
        is_any_left |= allowed[choice] == 1
    for choice in range(len(allowed)):
        allowed[choice] = allowed[choice] == 1 if is_any_left else allowed[choice] > 0


@kernel
def decide(program: Program, slots: np.ndarray, allowed: np.ndarray, action: np.ndarray) -> int:
    """Write the amounts, or the index of the choice, and return the place of the rule."""
    for place in range(len(program.rules)):
        rule = program.rules[place]
        if rule.is_ban or (rule.choice >= 0 and not allowed[rule.choice]):
            continue
        if _matches(program, rule, slots):
            action[0] = rule.choice
            for index in range(len(program.amounts)):
                amount = _value(program, rule.first_amount + index, slots)
                bounds = program.amounts[index]
                action[index] = _clipped(amount, bounds.low, bounds.high)
            return place
    for choice in range(len(allowed) - 1, -1, -1):
        action[0] = choice if allowed[choice] else action[0]
    return NO_RULE


@kernel
def remember(program: Program, memory: np.ndarray, action: np.ndarray) -> None:
    for step in program.derived:
        if step.kind == EARLIER_ACTION and len(program.amounts):
            memory[step.first] = action[step.of]
        elif step.kind == EARLIER_ACTION:
            number = action[0] + program.first_action
            memory[step.first] = number if step.of == ITS_NUMBER else action[0] == step.of


def _act(
    program: Program,
    rows: np.ndarray,
    memories: np.ndarray,
    allowed: np.ndarray,
    slots: np.ndarray,
    outcomes: np.ndarray,
) -> bool:
    """False if a value is unfit. A row of `outcomes` is the rule's place and then the action."""
    for row in range(len(rows)):
        own, memory = slots[row % len(slots)], memories[row % len(memories)]
        for entry in range(rows.shape[1]):
            own[entry] = rows[row, entry]
            if not abs(own[entry]) <= LARGEST:
                return False
        derive(program, own, memory)
        apply_bans(program, own, allowed[row])
        outcomes[row, 0] = decide(program, own, allowed[row], outcomes[row, 1:])
        remember(program, memory, outcomes[row, 1:])
    return True


_act_on_rows = entry_point(_act, "short")


@cache
def _actor() -> Any:
    """It skips numba's look at the arguments' types, which costs more than acting does."""
    program, table = _program({name: [] for name in _TABLES}, 0), np.zeros((1, 1))
    arguments = program, table, table, table.astype(np.uint8), table, table
    with jit_enabled():
        return _act_on_rows.compile(tuple(map(typeof, arguments)))  # type: ignore[attr-defined]


def _program(rows: dict[str, list[tuple[Any, ...]]], first_action: int) -> Program:
    tables: Any = (np.array(rows[name], dtype) for name, dtype in _TABLES.items())
    return Program(*tables, first_action)  # type: ignore[call-arg]


class Outcome(NamedTuple):
    """A row for each observation.

    Attributes:
        places: of the rule that acts, or `NO_RULE`.
        actions: the amounts, or the index of the choice.
        allowed: what the bans leave of the mask.
        slots: only the last row's, unless all were asked for.
    """

    places: np.ndarray
    actions: np.ndarray
    allowed: np.ndarray
    slots: np.ndarray


class Compiled:
    """
    Args:
        also_given: inputs that follow the entries in each row, and so are not derived.

    Attributes:
        slots: of each input.
        memory_size: 1 if nothing is remembered.
    """

    def __init__(
        self,
        entries: Entries,
        actions: AnyActions,
        inputs: Sequence[tuple[str, Sum]],
        bans: Sequence[ShortRule],
        rules: Sequence[ShortRule],
        also_given: Sequence[Source] = (),
    ) -> None:
        self.entries, self.actions = entries, actions
        self.memory_size = 1
        self.slots = {source: slot for slot, source in enumerate([*entries.names, *also_given])}
        self._given = len(self.slots)
        self._rows = {name: list[Any]() for name in _TABLES}
        for name, each in inputs:
            if name not in self.slots:
                self._add_derived(name, WEIGHTED, self._add_sums(each))
        for place, rule in enumerate([*rules, *bans]):
            span = self._add("conditions", list(map(self._condition, rule.conditions)))
            amounts = self._add_sums(*rule.amounts)
            self._add("rules", [(*span, rule.choice, amounts, place >= len(rules))])
        if isinstance(actions, Amounts):
            self._add("amounts", list(zip(actions.low, actions.high, strict=True)))
        self.program = _program(self._rows, getattr(actions, "first", 0))
        #: The slots that some sum reads.
        self.read = set(self.program.terms["slot"].tolist())
        self._outcome_size = 1 + max(1, len(self.program.amounts))

    def act(
        self,
        rows: np.ndarray,
        masks: np.ndarray | None = None,
        memories: np.ndarray | None = None,
        all_slots: bool = False,
    ) -> Outcome:
        """`rows` are contiguous float64. `memories`, one for each, are moved on in place."""
        count = len(rows)
        if rows.shape[1] != self._given:
            raise ValueError(f"a row has {rows.shape[1]} values; the rules read {self._given}")
        if memories is None:
            memories = np.zeros((count if self.memory_size > 1 else 1, self.memory_size))
        allowed = np.empty((count, self.actions.count), np.uint8)
        allowed[...] = 1 if masks is None else masks
        slots = np.empty((count if all_slots else 1, len(self.slots)))
        outcomes = np.zeros((count, self._outcome_size))
        if not _actor()(self.program, rows, memories, allowed, slots, outcomes):
            self.entries.checked(rows[:, : len(self.entries)])
            raise ValueError(f"a derived input is not a finite number below {LARGEST:g}")
        actions = outcomes[:, 1] if self.actions.count else outcomes[:, 1:]
        return Outcome(outcomes[:, 0], actions, allowed, slots)

    def findings(self, place: int, slots: np.ndarray) -> list[tuple[float, bool]]:
        """For each condition of that rule, its sum and whether it holds. Bans follow the rules."""
        program = self._for_python
        rows = range(program.rules[place].first, program.rules[place].stop)
        return [
            (_value(program, program.conditions[row].left, slots), _holds(program, row, slots))
            for row in rows
        ]

    def remember(self, memory: np.ndarray, action: Any) -> None:
        """Put the action that was really taken in place of the one that `act` gave."""
        if self.memory_size > 1:
            remember(self._for_python, memory, np.ravel(action))

    def thresholds(self, condition: Condition) -> list[list[tuple[str, float]]]:
        """The `sides` of each interval, as they are compared."""
        slot = self.slots.get(condition.left.lone_source, self._given)  # type: ignore[arg-type]
        found = [interval.sides for interval in condition.intervals]
        if slot >= len(self.entries):
            return found
        return [
            [(sign, self.entries.compared(slot, sign, at)) for sign, at in own] for own in found
        ]

    @cached_property
    def _for_python(self) -> Program:
        """With fields as attributes, so that kernels also run as they are written."""
        tables: Any = (getattr(self.program, name).view(np.recarray) for name in _TABLES)
        return Program(*tables, self.program.first_action)  # type: ignore[call-arg]

    def _condition(self, condition: Condition) -> tuple[int, ...]:
        intervals = []
        for sides in self.thresholds(condition):
            ends = {">": -math.inf, "<": math.inf}
            for sign, threshold in sides:
                inward = -math.inf if sign[0] == "<" else math.inf
                ends[sign[0]] = threshold if "=" in sign else math.nextafter(threshold, inward)
            intervals.append(tuple(ends.values()))
        span = self._add("intervals", intervals)
        return self._add_sums(condition.left), *span, condition.is_negated

    def _add(self, table: str, rows: list[Any]) -> tuple[int, int]:
        self._rows[table] += rows
        return len(self._rows[table]) - len(rows), len(self._rows[table])

    def _add_sums(self, *sums: Sum) -> int:
        """The row of the first. The others follow it."""
        rows = []
        for each in sums:
            terms = [(weight, self._slot(source)) for weight, source in each.terms]
            rows.append((*self._add("terms", terms), each.constant))
        return self._add("sums", rows)[0]

    def _slot(self, source: Source) -> int:
        if source in self.slots or isinstance(source, str):
            return self.slots[source]
        if isinstance(source, Total):
            self._add_derived(source, TOTAL, self._add_sums(source.of), 1, source.limit)
        elif isinstance(source.of, Taken):
            self._add_derived(source, EARLIER_ACTION, source.of.index, source.steps)
        else:
            self._add_derived(source, EARLIER_INPUT, self._add_sums(source.of), source.steps)
        return self.slots[source]

    def _add_derived(
        self, source: Source, kind: int, of: int, size: int = 0, limit: float = 0
    ) -> None:
        self._add("derived", [(kind, of, self.memory_size, self.memory_size + size, limit)])
        self.slots[source] = len(self.slots)
        self.memory_size += size
