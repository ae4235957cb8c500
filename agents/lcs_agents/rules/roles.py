"""Which rules decide what an agent does, and which are outvoted."""

import copy
from functools import partial

import numpy as np

from lcs_agents.engine.streams import Layout
from lcs_agents.rules.arrays import Rulebook
from lcs_agents.rules.choices import Choices
from lcs_agents.rules.inputs import Sources, examples, fresh_inputs, inputs_without_play
from lcs_agents.rules.rule import Role, Rule, RuleSet

MOST_SITUATIONS = 4096


def judged_rules(book: Rulebook, sources: Sources) -> RuleSet:
    """The rules as they are now. Their roles are worked out if `top` asks for them."""
    records, patterns = book.engine.read_rules()
    rules = book.rules_of(records, patterns)
    # Learning changes the engine and the encoding in place.
    frozen = book._replace(engine=copy.copy(book.engine))
    sources = sources._replace(encoding=copy.copy(sources.encoding))
    rules.judge = partial(_roles, frozen, sources, records, patterns, tuple(rules))
    return rules


def _roles(
    book: Rulebook,
    sources: Sources,
    records: np.ndarray,
    patterns: np.ndarray,
    rules: tuple[Rule, ...],
) -> dict[Rule, Role]:
    if not rules:
        return {}
    engine = book.engine.with_rules(records, patterns)
    layout = engine.layout
    if layout.length > layout.perception:
        # The memory is made up too, and so is handed over as a part of the perception.
        engine.layout = Layout(layout.length, layout.choices)
        engine.state = engine.state._replace(layout=engine.layout)
        inputs = fresh_inputs(engine, examples(patterns, book.features))
    else:
        inputs = inputs_without_play(engine, sources)
    rows = np.random.default_rng(0).permutation(len(inputs.bits))[:MOST_SITUATIONS]
    made = Choices(engine, fresh_inputs(engine, inputs.bits[rows]))
    roles, decided = dict[Rule, Role](), 0
    for index in sorted(range(len(rules)), key=lambda i: book.say_of(rules[i]), reverse=True):
        served = made.served_by(index)
        role = Role(
            (served & ~decided).bit_count(), served.bit_count(), made.matched[index].bit_count()
        )
        roles.setdefault(rules[index], role)
        decided |= served
    return roles
