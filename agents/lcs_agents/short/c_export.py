"""A short policy as C99 that needs no allocation and no library."""

import re
from collections.abc import Iterable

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

/* A fused multiply and add would round otherwise than the policy that was evaluated. */
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC optimize("fp-contract=off")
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
    double *memory = state->memory, x[{count}];
    state->rule = -1;
    for (long i = 0; i < {count}; i++) {{
        if (!(obs[i] >= -{largest} && obs[i] <= {largest})) return;
        x[i] = {entry};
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
long index = 0;
while (index < {count} - 1 && !allowed[index]) index++;
@_take(state, 0, index, action);"""


class CWriter(Writer):
    AND, OR, NOT = "&&", "||", "!"

    def assignment(self, variable: str, value: str, is_read: bool) -> list[str]:
        return [f"const double {variable} = {value};", *[f"(void){variable};"] * (not is_read)]

    def comment(self, text: str) -> str:
        """Nothing in it can end it, or be a trigraph, or be taken for our prefix or a call."""
        plain = re.sub(r"[^ -~]|[*@\\]|(?<=\?)\?", lambda c: f"<U+{ord(c[0]):04X}>", text)
        return f"/* {plain} */"

    def literal(self, value: float, printed: float | None = None) -> str:
        is_single = printed is not None and value not in (printed, 0)
        return f"(double){np.float32(value)!s}f" if is_single else super().literal(value)


def c_source(rules: RuleList, stem: str) -> str:
    prefix = identifier(stem)
    own = (*_HELPERS, "take", "state", "act", "reset", "actions", "mask_places", "scaling")
    writer, actions = CWriter(rules, (f"{prefix}_{name}" for name in own)), rules.actions
    sizes = {"count": len(rules.entries), "size": rules.compiled.memory_size}
    tables, take, lines = "", [f"{push};" for push in writer.pushes()], ["(void)memory, (void)x;"]
    if isinstance(actions, Actions):
        width, values = len(actions.sizes), actions.to_env_batch(range(actions.count))
        tables += _table(
            "double @_actions",
            values.reshape(-1, width).astype(float),
            map(writer.comment, actions.names),
        )
        tables += _table("long @_mask_places", actions.mask_places)
        take.append(f"for (long i = 0; i < {width}; i++) action[i] = @_actions[choice][i];")
        lines += _ALLOWED.format(count=actions.count, width=width).splitlines()
        mask = f"null, or {sum(actions.sizes)} truth values that say which actions are allowed"
        action = "the action's number" if width == 1 else f"the action's {width} numbers"
    else:
        take.append("(void)action;")
        lines.append("(void)mask;")
        mask, action = "is not read", f"{len(actions.names)} amount{'s' * (len(actions.names) > 1)}"
    if scaling := rules.entries.scaling():
        tables += _table("double @_scaling", np.transpose(scaling))
    code = _POLICY.format(
        taken="long choice, double *action" if actions.count else "const double *action",
        take=indented(take),
        largest=LARGEST,
        entry="@_unscaled(obs[i], @_scaling[i])" if scaling else "obs[i]",
        body=indented([*lines, "", *writer.inputs(), "", *_decisions(writer)]),
        **sizes,
    )
    calls = rf"(?m)^\s*/\*.*|\b({'|'.join(_HELPERS)})\("
    code = re.sub(calls, lambda found: f"@_{found[0]}" if found[1] else found[0], code)
    for name, helper in _HELPERS.items():
        code = helper * (f"@_{name}(" in code) + code
    return (_HEAD.format(mask=mask, action=action, **sizes) + tables + code).replace("@", prefix)


def _decisions(writer: CWriter) -> list[str]:
    rules, count, lines = writer.rules, writer.rules.actions.count, []
    for ban, line in zip(rules.bans, rules.ban_lines(), strict=True):
        test = writer.test(ban, is_ban=True) or "true"
        lines += [writer.comment(line), f"if ({test}) allowed[{ban.choice}] = false;"]
    lines += _AFTER_BANS.format(count=count).splitlines() if rules.bans else []
    for place, rule in enumerate(rules):
        steps = [f"action[{i}] = {amount};" for i, amount in enumerate(writer.amounts(rule))]
        steps.append(f"@_take(state, {place + 1}, {f'{rule.choice}, ' * bool(count)}action);")
        if test := writer.test(rule):
            steps = [f"if ({test}) {{", *(f"    {step}" for step in [*steps, "return;"]), "}"]
        lines += [writer.comment(rules.line(place)), *steps]
    return lines + (_FIRST_ALLOWED.format(count=count).splitlines() if count else [])


def _table(declaration: str, rows: np.ndarray, comments: Iterable[str] = ()) -> str:
    notes = iter(comments)
    lines = (f"{{{', '.join(map(repr, row))}}}, {next(notes, '')}".strip() for row in rows.tolist())
    return (
        f"\nstatic const {declaration}[{len(rows)}][{rows.shape[1]}] = {{\n{indented(lines)}}};\n"
    )
