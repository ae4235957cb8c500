"""Why an agent takes an action: the rules that match, and how their votes add up."""

import html
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from lcs_agents.encoding.features import in_words
from lcs_agents.engine.bits import unpack
from lcs_agents.rules.arrays import Rulebook
from lcs_agents.rules.rule import RuleSet, html_table, text_table

_RULES_AN_ACTION = 5
_TALLIES = {
    "max": "the highest {vote} among its rules",
    "sum": "the sum of its rules' strengths",
    "mean": "the fitness-weighted mean of its rules' predictions",
}


@dataclass(frozen=True, repr=False)
class Explanation:
    """One deterministic decision. Printed, it shows each action's leading rules.

    Attributes:
        situation: the bits that the rules were matched on, memory included.
        action: what `predict` returns.
        votes: the score of each action that has one, by its name, the winner first.
        rules: every matching rule, grouped in that order. Where a rule's vote is not simply its
            strength, it has the further figure `bid` or `vote`.
        reason: why the action won, as a sentence.
        outside: for each input that lies beyond what was seen in training, a sentence that says so.
    """

    situation: str
    action: Any
    votes: Mapping[str, float]
    rules: RuleSet
    reason: str
    outside: Mapping[str, str] = field(default_factory=dict)

    def _parts(self) -> list[str | list[list[str]]]:
        counts: dict[tuple[int, str], int] = {}
        shown = []
        for rule in self.rules:
            choice = rule.action, rule.message
            counts[choice] = counts.get(choice, 0) + 1
            if counts[choice] <= _RULES_AN_ACTION:
                shown.append(rule)
        words = ", ".join(in_words(self.situation, self.rules.features))
        parts: list[str | list[list[str]]] = [f"Situation {self.situation}: {words}", self.reason]
        parts += self.outside.values()
        if self.votes:
            scores = list(map(list, _printed(self.votes).items()))
            parts.append([["action", "score"], *scores])
        if shown:
            parts.append(self.rules.like(shown).cells())
        if more := len(self.rules) - len(shown):
            parts.append(f"{more} more rules match; .rules has them all.")
        return parts

    def __repr__(self) -> str:
        return "\n\n".join(p if isinstance(p, str) else text_table(p) for p in self._parts())

    def _repr_html_(self) -> str:
        return "".join(
            f"<p>{html.escape(p)}</p>" if isinstance(p, str) else html_table(p)
            for p in self._parts()
        )


def explain(book: Rulebook, bits: np.ndarray, memories: np.ndarray, mask: Any) -> Explanation:
    engine, actions, vote = book.engine, book.actions, book.vote_name
    (winner,), (scores,) = engine.predict(bits, memories, masks=mask)
    situation = "".join(map(str, unpack(memories[0, :-1], engine.layout.length)))
    records, patterns = engine.read_rules(only_matched=True)
    choices, rules = records["action"].tolist(), book.rules_of(records, patterns)
    order = sorted(range(len(scores)), key=lambda choice: (choice != winner, -scores[choice]))

    def name(choice: int) -> str:
        message, action = divmod(choice, actions.count)
        posted = f"{message:0{engine.layout.board}b}"[::-1]
        return actions.names[action] + f" and post {posted}" * bool(engine.layout.board)

    places = {choice: place for place, choice in enumerate(order)}
    ranks = [(-places[choice], book.say_of(r)) for choice, r in zip(choices, rules, strict=True)]
    matching = [rules[i] for i in sorted(range(len(rules)), key=ranks.__getitem__, reverse=True)]
    if any(book.vote_of(rule) != rule.strength for rule in matching):
        matching = [replace(r, figures={vote: book.vote_of(r), **r.figures}) for r in matching]
    votes = {name(choice): float(scores[choice]) for choice in order if scores[choice] > -math.inf}
    tally = _TALLIES[book.voting].format(vote=vote)
    if matching and matching[0].figures.get("exception"):
        tally = "from an exception for just this situation"
    return Explanation(
        situation,
        actions.to_env_batch([winner % actions.count])[0],
        votes,
        rules.like(matching),
        _reason(name(int(winner)), votes, tally, bool(matching)),
    )


def _printed(votes: Mapping[str, float]) -> dict[str, str]:
    """A default rule's tiny pull on a vote of 0 is left out."""
    least = 1e-8 * max(map(abs, votes.values()))
    return {name: f"{vote if abs(vote) > least else 0:.6g}" for name, vote in votes.items()}


def _reason(winner: str, votes: dict[str, float], tally: str, any_match: bool) -> str:
    if not votes:
        cause = "No matching rule expects a change" if any_match else "No rule matches"
        return f"{cause}, so the oldest rule's action, '{winner}', is taken."
    printed = _printed(votes)
    start = f"'{winner}' wins with {printed[winner]}, {tally}"
    if len(votes) == 1:
        return f"{start}; no other action has a vote."
    rival, score = list(votes.items())[1]
    if score == votes[winner]:
        return f"{start}. It ties with '{rival}', and a tie goes to the older rule."
    if printed[rival] == printed[winner]:
        return f"{start}, ahead of '{rival}' by only {votes[winner] - score:.2g}."
    return f"{start}, ahead of '{rival}' with {printed[rival]}."
