"""A short policy as C99 that needs no allocation and no library."""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from lcs_agents.encoding.actions import Actions
from lcs_agents.encoding.entries import LARGEST
from lcs_agents.short.code import Writer, identifier, indented
from lcs_agents.short.rule_list import RuleList

_HEAD = """\
/* A policy from lcs-gym. Call @_reset when an episode begins, and @_act on each step.
 *
 * obs     the observation's {count} numbers, in order
 * mask    {mask}
 * action  gets {action}
 *
 * If a number is not finite, or the mask allows nothing, `action` is left as it is and
 * `state->rule` is -1. Do not compile with -ffast-math.
 */
#include <stdbool.h>

/* A fused multiply and add would round otherwise than the policy that was evaluated, and a loop
 * must not become a call to memset. */
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC optimize("fp-contract=off", "no-tree-loop-distribute-patterns")
#else
#pragma STDC FP_CONTRACT OFF
#endif

typedef struct {{
    double memory[{size}];
    long rule; /* the one that acted, counted from 1, or 0 if all were forbidden */
}} @_state;

void @_reset(@_state *state);
void @_act(@_state *state, const double *obs, const bool *mask, double *action);
"""
# Each comes before those that it calls.
_HELPERS = {
    "earlier": """
static double @_earlier(double *memory, long first, long stop, double value)
{
    if (memory[0] < 1.0) { /* before the episode began, an input had its first value */
        for (long i = first; i < stop; i++) memory[i] = value;
    }
    const double oldest = memory[stop - 1];
    @_push(memory, first, stop, value);
    return oldest;
}
""",
    "push": """
static void @_push(double *memory, long first, long stop, double value)
{
    for (long i = stop - 1; i > first; i--) memory[i] = memory[i - 1];
    memory[first] = value;
}
""",
    "total": """
static double @_total(double *memory, long place, double value, double limit)
{
    return memory[place] = @_clip(memory[place] + value, -limit, limit);
}
""",
    "unscaled": """
/* The observation is normalised, and the rules are in the env's own units. */
static double @_unscaled(double value, const double *by)
{
    const double large = 6755399441055744.0; /* adding it rounds to a whole number */
    const double steps = (value * by[0] + by[1]) * by[2];
    const double whole = steps > -2e15 && steps < 2e15 ? (double)(steps + large) - large : steps;
    return @_clip(whole / by[2], by[3], by[4]);
}
""",
    "clip": """
static double @_clip(double value, double low, double high)
{
    return value < low ? low : value > high ? high : value;
}
""",
    "within": """
static bool @_within(double value, double low, double high)
{
    return low <= value && value <= high;
}
""",
}
_POLICY = """
static void @_take(@_state *state, long rule, {taken})
{{
    double *memory = state->memory;
    state->rule = rule;
    memory[0] = 1.0;
{take}}}

void @_reset(@_state *state)
{{
    for (long i = 0; i < {size}; i++) state->memory[i] = 0.0;
    state->rule = 0;
}}

void @_act(@_state *state, const double *obs, const bool *mask, double *action)
{{
    double *memory = state->memory;
    state->rule = -1;
    for (long i = 0; i < {count}; i++) {{
        if (!(obs[i] >= -{largest} && obs[i] <= {largest})) return;
    }}
{body}}}
"""
_ALLOWED = """\
bool allowed[{count}], offered[{count}], any = false;
for (long choice = 0; choice < {count}; choice++) {{
    offered[choice] = true;
    for (long i = 0; mask && i < {width}; i++) {{
        offered[choice] = offered[choice] && mask[@_mask_places[choice][i]];
    }}
    allowed[choice] = offered[choice];
    any = any || allowed[choice];
}}
if (!any) return;"""
_AFTER_BANS = """\
any = false;
for (long i = 0; i < {count}; i++) any = any || allowed[i];
for (long i = 0; !any && i < {count}; i++) allowed[i] = offered[i];"""
_FIRST_ALLOWED = """\
int first = 0;
while (first < {count} - 1 && !allowed[first]) first++;
@_take(state, 0, first, action);"""


class CWriter(Writer):
    AND, OR, NOT = "&&", "||", "!"
    OURS = "@_"  # the @ becomes the file's stem

    def entry(self, slot: int) -> str:
        if self.rules.entries.units:
            return f"@_unscaled(obs[{slot}], @_scaling[{slot}])"
        return f"obs[{slot}]"

    def assignment(self, variable: str, value: str, is_read: bool) -> list[str]:
        line = f"const double {variable} = {value};"
        return [line] if is_read else [line, f"(void){variable};"]

    def comment(self, text: str) -> str:
        """Nothing in it can end it, or be a trigraph, or be taken for our prefix."""
        plain = re.sub(r"[^ -~]|[*@\\]|(?<=\?)\?", lambda c: f"<U+{ord(c[0]):04X}>", text)
        return f"/* {plain} */"

    def literal(self, value: float, printed: float | None = None) -> str:
        is_single = printed is not None and value not in (printed, 0)
        return f"(double){np.float32(value)!s}f" if is_single else super().literal(value)


def c_source(rules: RuleList, stem: str) -> str:
    writer, actions = CWriter(rules), rules.actions
    sizes = {"count": len(rules.entries), "size": rules.compiled.memory_size}
    take = [f"{push};" for push in writer.pushes()]
    body = ["(void)memory;"]
    tables = ""
    if isinstance(actions, Actions):
        width = len(actions.sizes)
        values = actions.to_env_batch(range(actions.count)).reshape(-1, width).astype(float)
        tables += _table("double @_actions", values, map(writer.comment, actions.names))
        tables += _table("long @_mask_places", actions.mask_places)
        take.append(f"for (long i = 0; i < {width}; i++) action[i] = @_actions[choice][i];")
        body += _ALLOWED.format(count=actions.count, width=width).splitlines()
        mask = f"null, or {sum(actions.sizes)} truth values that say which actions are allowed"
    else:
        width, mask = len(actions.names), "is not read"
        take.append("(void)action;")
        body.append("(void)mask;")
    code = _POLICY.format(
        taken="int choice, double *action" if actions.count else "const double *action",
        take=indented(take),
        largest=LARGEST,
        body=indented([*body, "", *writer.inputs(), "", *_decisions(writer)]),
        **sizes,
    )
    if "@_scaling" in code and (scaling := rules.entries.scaling()) is not None:
        tables += _table("double @_scaling", scaling.T)
    for name, helper in _HELPERS.items():
        if f"@_{name}(" in code:
            code = helper + code
    action = "the action's number" if width == 1 else f"the action's {width} numbers"
    head = _HEAD.format(mask=mask, action=action, **sizes)
    return (head + tables + code).replace("@", identifier(stem, "policy"))


def _decisions(writer: CWriter) -> Iterator[str]:
    rules, count = writer.rules, writer.rules.actions.count
    for ban, line in zip(rules.bans, rules.ban_lines(), strict=True):
        yield writer.comment(line)
        yield f"if ({writer.test(ban, is_ban=True) or 'true'}) allowed[{ban.choice}] = false;"
    if rules.bans:
        yield from _AFTER_BANS.format(count=count).splitlines()
    for place, rule in enumerate(rules):
        steps = [f"action[{i}] = {amount};" for i, amount in enumerate(writer.amounts(rule))]
        taken = f"{rule.choice}, action" if count else "action"
        steps.append(f"@_take(state, {place + 1}, {taken});")
        yield writer.comment(rules.line(place))
        if test := writer.test(rule):
            yield from (f"if ({test}) {{", *(f"    {step}" for step in steps), "    return;", "}")
        else:
            yield from steps if place == len(rules) - 1 else (*steps, "return;")
    if count:
        yield from _FIRST_ALLOWED.format(count=count).splitlines()


def _table(declaration: str, rows: np.ndarray, comments: Iterable[str] = ()) -> str:
    notes = iter(comments)
    lines = (f"{{{', '.join(map(repr, row))}}}, {next(notes, '')}".strip() for row in rows.tolist())
    size = "[{}][{}]".format(*rows.shape)
    return f"\nstatic const {declaration}{size} = {{\n{indented(lines)}}};\n"
