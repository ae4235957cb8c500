"""A policy as a Python file that imports nothing."""

import re
from collections.abc import Iterator

import numpy as np

from lcs_agents.encoding.actions import Actions
from lcs_agents.encoding.entries import LARGEST, Entries
from lcs_agents.short.code import Writer, indented
from lcs_agents.short.rule_list import RuleList

_READ = """

def numbers(value):
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, (list, tuple)):
        return [number for each in value for number in numbers(each)]
    return [float(value)]


def read(obs):
    x = {values}
    if len(x) != {count} or not all(abs(value) <= {largest} for value in x):
        raise ValueError(f"expected an observation of {count} finite numbers, not {{obs!r}}")
"""
_UNITS = """\
    # The observation is normalised, and the rules are in the env's own units.
    for i, (scale, offset, steps, low, high) in enumerate({table}):
        x[i] = min(max(round((x[i] * scale + offset) * steps) / steps, low), high)
"""
_ACTIONS = """

# Each action, and the places in an action mask that it needs.
ACTIONS = [
{actions}]


def allowed_by(action_masks):
    allowed = [action_masks is None or all(action_masks[i] for i in at) for _, at in ACTIONS]
    if not any(allowed):
        raise ValueError("the action mask allows no action")
    return allowed
"""
# Each comes before those that it calls.
_HELPERS = {
    "earlier": """
def earlier(memory, first, stop, value):
    if not memory[0]:  # before the episode began, an input had its first value
        memory[first:stop] = [value] * (stop - first)
    oldest = memory[stop - 1]
    push(memory, first, stop, value)
    return oldest
""",
    "push": """
def push(memory, first, stop, value):
    memory[first:stop] = [float(value), *memory[first : stop - 1]]
""",
    "total": """
def total(memory, place, value, limit):
    memory[place] = clip(memory[place] + value, -limit, limit)
    return memory[place]
""",
    "clip": """
def clip(value, low, high):
    return min(max(value, low), high)
""",
    "within": """
def within(value, low, high):
    return low <= value <= high
""",
}
_POLICY = '''

memory = [0.0] * {size}


def reset():
    """Call this when an episode begins."""
    memory[:] = [0.0] * len(memory)


def take({taken}):
    memory[0] = 1.0
{pushes}    return {result}


def act(obs, action_masks=None):
    """The first rule that applies, and whose action is allowed, decides."""
    x = read(obs)
{body}

act.reset = reset
'''


class PythonWriter(Writer):
    AND, OR, NOT = "and", "or", "not "

    def entry(self, slot: int) -> str:
        return f"x[{slot}]"

    def assignment(self, variable: str, value: str, is_read: bool) -> list[str]:
        return [f"{variable} = {value}"]

    def comment(self, text: str) -> str:
        return "# " + "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)

    def bans(self) -> Iterator[str]:
        """Statements that take the banned actions out of `allowed`."""
        if self.rules.bans:
            yield "offered = list(allowed)"
            for ban, line in zip(self.rules.bans, self.rules.ban_lines(), strict=True):
                yield from (self.comment(line), f"if {self.test(ban, is_ban=True) or True}:")
                yield f"    allowed[{ban.choice}] = False"
            yield "allowed = allowed if any(allowed) else offered"

    def file(self, code: str) -> str:
        """That code, after the functions that it may call."""
        start = '"""A policy from lcs-gym. `act(obs)` gives the action for one observation."""\n'
        start += _reader(self.rules.entries)
        if isinstance(actions := self.rules.actions, Actions):
            values = actions.to_env_batch(range(actions.count)).tolist()
            rows = zip(values, actions.mask_places.tolist(), actions.names, strict=True)
            lines = (f"({value}, {at}),  {self.comment(name)}" for value, at, name in rows)
            start += _ACTIONS.format(actions=indented(lines))
        for name, helper in _HELPERS.items():
            if re.search(rf"(?m)^[^#\n]*\b{name}\(", code):
                code = f"\n{helper}{code}"
        return start + code


def python_source(rules: RuleList) -> str:
    writer, actions = PythonWriter(rules), rules.actions
    lines = ["allowed = allowed_by(action_masks)"] if actions.count else []
    lines += [*writer.inputs(), *writer.bans()]
    for place, rule in enumerate(rules):
        taken = f"[{', '.join(writer.amounts(rule))}]" if rule.amounts else rule.choice
        lines += [writer.comment(rules.line(place))]
        if test := writer.test(rule):
            lines += [f"if {test}:", f"    return take({taken})"]
        else:
            lines += [f"return take({taken})"]
    if actions.count:
        lines.append("return take(allowed.index(True))")
        result = "ACTIONS[choice][0]"
    else:
        places = [f"action[{index}]" for index in range(len(actions.names))]
        result = str(np.reshape(places, actions.shape).tolist()).replace("'", "")
    return writer.file(
        _POLICY.format(
            size=rules.compiled.memory_size,
            taken="choice" if actions.count else "action",
            pushes=indented(writer.pushes()),
            result=result,
            body=indented(lines),
        )
    )


def _reader(entries: Entries) -> str:
    paths = ("".join(f"[{key!r}]" for key in array.path) for array in entries.arrays)
    values = " + ".join(f"numbers(obs{path})" for path in paths)
    text = _READ.format(values=values, count=len(entries), largest=LARGEST)
    if (scaling := entries.scaling()) is not None:
        rows = (f"{row}," for row in np.transpose(scaling).tolist())
        text += _UNITS.format(table=f"[\n{indented(rows, 2)}    ]")
    return text + "    return x\n"
