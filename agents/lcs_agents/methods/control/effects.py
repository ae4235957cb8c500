"""The learned effects in words, in the env's units."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lcs_agents.encoding.amounts import Amounts, AnyActions
from lcs_agents.methods.control.model import Model
from lcs_agents.methods.control.trees import LEAF, Tree
from lcs_agents.short.language import sum_text

_SMALL = 0.05  # a term is not shown if it spans less than this share of the widest, or of the noise


class Effect(NamedTuple):
    """What is expected where `condition` holds, as learned from that many `steps`."""

    condition: str
    prediction: str
    steps: int

    def __str__(self) -> str:
        start = f"if {self.condition}" if self.condition else "always"
        return f"{start}: {self.prediction} ({self.steps:,} steps)"


class EffectList(list[Effect]):
    def __repr__(self) -> str:
        return "\n".join(map(str, self))


class _Columns(NamedTuple):
    """What the trees read: state, action, change and next state."""

    names: list[str]
    centre: np.ndarray
    scale: np.ndarray
    choices: range


def effects_in_words(model: Model, names: Sequence[str], actions: AnyActions) -> EffectList:
    """The first account's rules of change, reward and ending, the most used of each kind first."""
    units, width = model.units, len(actions.names)
    names = [name for name, is_used in zip(names, units.used, strict=True) if is_used]
    middle, spread = units.centre[units.used], units.scale[units.used]
    changes = [f"change of {name}" for name in names]
    is_computed = isinstance(actions, Amounts)
    centre = units.action_centre if is_computed else np.zeros(width)
    scale = units.action_scale if is_computed else np.ones(width)
    columns = _Columns(
        [
            *names,
            *(name if is_computed else f"[{name}]" for name in actions.names),
            *changes,
            *(f"next {name}" for name in names),
        ],
        np.concatenate([middle, centre, 0 * middle, middle]),
        np.concatenate([spread, scale, spread, spread]),
        range(len(names), len(names) + actions.count),
    )
    change, reward, score, ending, *_ = model.accounts[0]
    found = EffectList()
    for tree, outputs, scales in (
        (change, changes, spread),
        (reward, ["reward"], [model.reward_scale]),
        (score, ["score, whose rise is also paid"], [model.reward_scale]),
        (ending, ["chance of ending", "further reward"], [1, model.reward_scale]),
    ):
        own = [
            Effect(
                condition,
                "; ".join(
                    f"{name} = {_formula(tree, rule, output, scales[output], columns)}"
                    for output, name in enumerate(outputs)
                ),
                int(tree.spans[rule, 1]),
            )
            for rule, condition in _conditions(tree, columns)
            if tree is change or tree is reward or tree.weights[rule, 0].any()
        ]
        found += sorted(own, key=lambda effect: -effect.steps)
    return found


def _conditions(tree: Tree, columns: _Columns) -> Iterator[tuple[int, str]]:
    waiting: list[tuple[int, dict[tuple[int, str], str]]] = [(0, {})]
    while waiting:
        at, tests = waiting.pop()
        column, threshold, following = tree.nodes[at].tolist()
        if column == LEAF:
            yield following, " and ".join(tests[key] for key in sorted(tests))
            continue
        name, value = (
            columns.names[column],
            columns.centre[column] + threshold * columns.scale[column],
        )
        for side, sign in enumerate(("<=", ">")):
            text = (
                "not " * (not side) + name
                if column in columns.choices
                else f"{name} {sign} {value:.4g}"
            )
            waiting.append((following + side, tests | {(column, sign): text}))


def _formula(tree: Tree, rule: int, output: int, scale: float, columns: _Columns) -> str:
    weights = tree.weights[rule, output].astype(float)
    slopes, count = weights[:-1], len(weights) - 1
    low, high = tree.limits[rule].T
    spans, (first, steps) = np.abs(slopes) * (high - low), tree.spans[rule]
    noise = 10 * tree.errors[first : first + steps, output].std() if count else 0
    shown = spans > max(_SMALL * max(spans.max(initial=0), noise), 1e-5)
    constant = weights[-1] + (slopes * (low + high) / 2)[~shown].sum()
    slopes = slopes * shown / columns.scale[:count]
    constant -= slopes @ columns.centre[:count]
    constant *= abs(constant) > 1e-5  # or else it is an error of single precision
    terms = [(float(f"{scale * slopes[i]:.3g}"), columns.names[i]) for i in np.flatnonzero(shown)]
    return sum_text(terms, float(f"{scale * constant:.3g}"))
