"""What kernels note down while an agent is traced. At other times, a note costs one branch."""

from typing import Any

import numpy as np

from lcs_agents.engine.bits import copy_words
from lcs_agents.engine.jit import kernel
from lcs_agents.engine.population import CARE, VALUE, Population

REASONS = (
    *("update", "birth", "death", "share", "reward", "bid", "next bid", "tax", "winner's tax"),
    *("life tax", "fine", "bonus", "cap", "offspring"),
)
UPDATE, BIRTH, DEATH, SHARE, REWARD, BID, NEXT_BID, TAX, WINNER_TAX = range(9)
LIFE_TAX, FINE, BONUS, CAP, OFFSPRING = range(9, len(REASONS))
MATCHED, WON = -1, -2  # these two are no payments: the amount is the rule's vote or bid


@kernel
def is_traced(population: Population) -> bool:
    return len(population.journal) > 0


@kernel
def note(population: Population, slot: int, reason: int, amount: float, noise: float) -> None:
    """With a copy of the rule, which may be gone by the end of the step."""
    totals = population.totals[0]
    if totals.noted < len(population.journal):
        entry = population.journal[totals.noted]
        entry.reason, entry.amount, entry.noise = reason, amount, noise
        population.journal_rules[totals.noted] = population.rules[slot]
        for plane in (CARE, VALUE):
            copy_words(
                population.journal_patterns[totals.noted, plane], population.patterns[slot, plane]
            )
        totals.noted += 1


def opened(population: Population, entries: int) -> Population:
    """The population with room for that many notes; with none, it is not traced."""
    population.totals["noted"] = 0
    names = "journal", "journal_rules", "journal_patterns"
    old = {name: getattr(population, name) for name in names}
    new: Any = {name: np.zeros((entries, *a.shape[1:]), a.dtype) for name, a in old.items()}
    return population._replace(**new)
