"""An ordered list of a few rules that gives up little of an agent's return."""

import numpy as np

from lcs_agents.distillation import Distillation
from lcs_agents.distillation.agreement import agreement, percent
from lcs_agents.encoding.levels import levels_of
from lcs_agents.evaluation import LONGEST_OWN_LIMIT
from lcs_agents.fitting.clauses import as_rules, choices_by
from lcs_agents.fitting.demonstrations import Demonstrations
from lcs_agents.fitting.list_search import best_list
from lcs_agents.fitting.pupils import Fitter
from lcs_agents.rules.arrays import Rulebook
from lcs_agents.rules.inputs import (
    Sources,
    choices_of,
    distinct_bits,
    inputs_without_play,
    player_for,
)
from lcs_agents.short.rule_list import RuleList
from lcs_agents.short.seen import Seen

STEPS, _LEAST_EPISODES = 200_000, 30


def shortened(book: Rulebook, sources: Sources, max_rules: int) -> tuple[RuleList, Seen, str]:
    """The list, what it has seen, and a phrase that says how closely it follows the agent."""
    encoding, bans, generator = sources.encoding, sources.bans.bans, np.random.default_rng(0)
    names, rows = encoding.entries.names, np.zeros((0, len(encoding.entries)))
    if sources.observations is not None:
        rows, _ = encoding.entries.batch(sources.observations)
    elif player := player_for(sources):
        fitter = Fitter(player.frame, encoding.parts, max_rules, 1, generator)
        with player.borrowed():
            player.find_time_limit(LONGEST_OWN_LIMIT)
            (episode,) = player.play(None, player.resets(), steps=1).episodes
            player.steps, steps = 0, max(STEPS, _LEAST_EPISODES * episode.steps)
            distillation = Distillation(player, fitter, steps, term_price=0)
            rules = player.frame.rules(distillation.run()).obeying(bans)
            seen = Seen.of(names, distillation.shown().states, encoding.seen)
            return rules, seen, agreement(player, rules, "original")
    inputs = inputs_without_play(book.engine, sources)
    first, numbers = distinct_bits(inputs.bits, inputs.masks)
    bits, masks = inputs.bits[first], inputs.masks[first]
    choices, levels = choices_of(book.engine, bits, masks), levels_of(bits, book.features)
    costs = np.bincount(numbers)[:, None] * Demonstrations(levels, masks, choices).disagreements()
    clauses = best_list(levels, masks, costs, book.features, max_rules, generator)
    share = percent(choices_by(clauses, levels, masks) == choices)
    source = inputs.source.format(f"{len(bits):,}")
    return (
        as_rules(clauses, encoding, book.actions).obeying(bans),
        Seen.of(names, rows, encoding.seen),
        f"acts as its original does on {share} of {source}; its return was not measured",
    )
