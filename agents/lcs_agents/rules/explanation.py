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
from lcs_agents.rules.rule import Rule, RuleSet, html_table, text_table

_TALLIES = {
    "max": "the highest {vote} among its rules",
    "sum": "the sum of its rules' strengths",
    "mean": "the fitness-weighted mean of its rules' predictions",
}


@dataclass(frozen=True, repr=False)
class Explanation:
    """One deterministic decision. Printed, it shows each action's score and leading rule.

    Attributes:
        situation: the bits that the rules were matched on, memory included.
        action: what `predict` returns.
        votes: the score of each action that has one, by its name, the winner first.
        rules: every matching rule, grouped in that order. Where a rule's vote is not simply its
            strength, it has the further figure `bid` or `vote`. Printed, they say if they are
            overruled.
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
        words = ", ".join(in_words(self.situation, self.rules.features))
        parts: list[str | list[list[str]]] = [f"Situation {self.situation}: {words}", self.reason]
        parts += self.outside.values()
        backers: dict[str, list[Rule]] = {}
        for rule in self.rules:
            action = self.rules.actions.names[rule.action - self.rules.actions.first]
            backers.setdefault(_choice_name(action, rule.message), []).append(rule)
        if self.votes:
            rows = [
                [name, score, str(len(backers[name])), self._label(backers[name][0])]
                for name, score in _printed(self.votes).items()
            ]
            parts.append([["action", "score", "matching rules", "leading rule"], *rows])
            parts.append(f"The winner's leading rule says: {self.rules.describe(self.rules[0])}")
        return parts

    @staticmethod
    def _label(rule: Rule) -> str:
        return rule.text + " (exception)" * bool(rule.figures.get("exception"))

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
        return _choice_name(actions.names[choice % actions.count], engine.layout.message_of(choice))

    places = {choice: place for place, choice in enumerate(order)}
    ranks = [(-places[choice], book.say_of(r)) for choice, r in zip(choices, rules, strict=True)]
    matching = [rules[i] for i in sorted(range(len(rules)), key=ranks.__getitem__, reverse=True)]
    if any(book.vote_of(rule) != rule.strength for rule in matching):
        matching = [replace(r, figures={vote: book.vote_of(r), **r.figures}) for r in matching]
    votes = {name(choice): float(scores[choice]) for choice in order if scores[choice] > -math.inf}
    tally = _TALLIES[book.voting].format(vote=vote)
    if matching and matching[0].figures.get("exception"):
        tally = "from an exception, which overrules its other rules in just this situation"
    listed = rules.like(matching)
    excepted = {(rule.action, rule.message) for rule in matching if rule.figures.get("exception")}
    listed.marks = {
        rule: "overruled by an exception"
        for rule in matching
        if (rule.action, rule.message) in excepted and not rule.figures["exception"]
    }
    return Explanation(
        situation,
        actions.to_env_batch([winner % actions.count])[0],
        votes,
        listed,
        _reason(name(int(winner)), votes, tally, bool(matching)),
    )


def _choice_name(action: str, message: str) -> str:
    return f"{action} and post {message}" if message else action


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
