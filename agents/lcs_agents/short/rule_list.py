"""The policy as it is printed, which is also what acts."""

import html
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from lcs_agents.encoding.amounts import AnyActions
from lcs_agents.encoding.entries import Entries
from lcs_agents.short.language import Language
from lcs_agents.short.program import Compiled
from lcs_agents.short.rules import Condition, Previous, ShortRule, Source, Sum, Total


@dataclass(frozen=True, repr=False)
class RuleList(Sequence[ShortRule]):
    """The first rule that matches, and whose action is allowed, acts. If there is none, the first
    allowed action is taken. Amounts are clipped to their bounds.

    Attributes:
        inputs: the derived inputs, each with its name. One may use those before it.
        bans: where one matches, its action is not allowed, unless that would leave none.
    """

    entries: Entries
    actions: AnyActions
    rules: tuple[ShortRule, ...] = ()
    inputs: tuple[tuple[str, Sum], ...] = ()
    bans: tuple[ShortRule, ...] = ()

    @cached_property
    def language(self) -> Language:
        return Language(self.entries, self.actions, dict(self.inputs))

    @cached_property
    def compiled(self) -> Compiled:
        return Compiled(self.entries, self.actions, self.inputs, self.bans, self.rules)

    @cached_property
    def input_names(self) -> list[str]:
        """For each slot: the entries, and then the derived inputs, named or not."""
        return [s if isinstance(s, str) else self.language.source(s) for s in self.compiled.slots]

    @cached_property
    def aliases(self) -> dict[Source, str]:
        """For each `total` or `previous` that is all of a derived input, the name of that."""
        lone = ((each.lone_source, name) for name, each in reversed(self.inputs))
        return {source: name for source, name in lone if isinstance(source, Total | Previous)}

    def obeying(self, bans: Sequence[ShortRule], fixed: int = 0) -> Self:
        """With these bans too. Where one has a single condition, rules take up its opposite.

        The first `fixed` rules stay as they are.
        """
        every = (*self.bans, *bans)
        # If the last rule may be banned, any action may come next.
        if not self.rules or any(ban.choice == self.rules[-1].choice for ban in every):
            return replace(self, bans=every)
        *rules, last = self.rules
        kept = []
        for ban in bans:
            own = [place for place, rule in enumerate(rules) if rule.choice == ban.choice]
            if own and (len(ban.conditions) != 1 or own[0] < fixed):
                kept.append(ban)
                continue
            for place in own:
                conditions = rules[place].conditions
                if not any(_excludes(condition, ban.conditions[0]) for condition in conditions):
                    more = (*conditions, ban.conditions[0].opposite())
                    rules[place] = rules[place]._replace(conditions=more)
        return replace(self, rules=(*rules, last), bans=(*self.bans, *kept))

    def line(self, place: int) -> str:
        """The rule at that place, as it is printed."""
        rule = self.rules[place]
        if place == len(self) - 1 and not rule.conditions:
            start = "otherwise" if place else "always"
        else:
            start = "else if " if place else "if "
            start += self.language.conditions(rule) or "allowed"
        return f"{start}: {self.language.action(rule)}"

    def describe(self, rule: ShortRule) -> str:
        return self.line(self.rules.index(rule))

    def input_lines(self) -> list[str]:
        return [f"{name} = {self.language.sum(each)}" for name, each in self.inputs]

    def ban_lines(self) -> list[str]:
        return list(map(self._ban_line, self.bans))

    def lines(self) -> Iterator[str]:
        yield from self.input_lines()
        yield from map(self._ban_line, self.bans)
        yield from map(self.line, range(len(self)))

    def _ban_line(self, ban: ShortRule) -> str:
        where = f" if {self.language.conditions(ban)}" if ban.conditions else ""
        return f"never {self.language.action(ban)}{where}"

    def __getitem__(self, index: Any) -> Any:
        return self.rules[index]

    def __iter__(self) -> Iterator[ShortRule]:
        return iter(self.rules)

    def __len__(self) -> int:
        return len(self.rules)

    def __repr__(self) -> str:
        return "\n".join(self.lines())

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"


def _excludes(first: Condition, second: Condition) -> bool:
    """Whether it is plain to see that they never both hold."""
    if first.left != second.left or first.is_negated or second.is_negated:
        return False
    return all(a.high < b.low or b.high < a.low for a in first.intervals for b in second.intervals)
