"""A list of rules as a Python file that needs no other package."""

import numpy as np

from lcs_agents.methods.control.actions import Amounts
from lcs_agents.methods.control.inputs import Inputs
from lcs_agents.methods.control.rules import RuleList

_START = '''"""A policy that was learned by lcs-gym's ControlLCS. Call act(obs)."""


def _numbers(value):
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, (list, tuple)):
        return [number for each in value for number in _numbers(each)]
    return [float(value)]


def act(obs, action_masks=None):
    x = {values}
    if len(x) != {count} or not all(abs(value) < float("inf") for value in x):
        raise ValueError(f"expected an observation of {count} finite numbers, not {{obs!r}}")
'''


def source(rules: RuleList, inputs: Inputs) -> str:
    """Names appear only in comments, and escaped, so that none can become code."""
    paths = ("".join(f"[{key!r}]" for key in part.path) for part in inputs.parts)
    values = " + ".join(f"_numbers(obs{path})" for path in paths)
    variables, actions = [f"x[{i}]" for i in range(len(inputs.names))], rules.actions
    lines = []
    if not isinstance(actions, Amounts):
        places = np.array(list(np.ndindex(actions.sizes))) + np.cumsum((0, *actions.sizes[:-1]))
        lines += [
            f"actions = {actions.to_env_batch(range(actions.count)).tolist()}",
            f"mask_entries = {places.tolist()}",
            "allowed = [action_masks is None or all(action_masks[i] for i in entries)",
            "           for entries in mask_entries]",
        ]
    for rule in rules:
        tests = [condition.text(variables, " * ") for condition in rule.conditions]
        if isinstance(actions, Amounts):
            amounts = [
                f"min(max({amount.text(variables, ' * ')}, {low!r}), {high!r})"
                for amount, low, high in zip(rule.amounts, actions.low, actions.high, strict=True)
            ]
            result = str(np.reshape(amounts, actions.shape).tolist()).replace("'", "")
        else:
            tests, result = [*tests, f"allowed[{rule.choice}]"], f"actions[{rule.choice}]"
        lines.append(f"# {ascii(rules.describe(rule))[1:-1]}")
        lines += [f"if {' and '.join(tests)}:"] * bool(tests)
        lines.append(f"{'    ' * bool(tests)}return {result}")
    if not isinstance(actions, Amounts):
        lines.append("return actions[allowed.index(True)]")
    start = _START.format(values=values, count=len(variables))
    return start + "".join(f"    {line}\n" for line in lines)
