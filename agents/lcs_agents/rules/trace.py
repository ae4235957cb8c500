"""Learning, step by step: who matched, who won, and who was paid what."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, overload

import numpy as np

from lcs_agents.engine import journal
from lcs_agents.engine.bits import unpack
from lcs_agents.engine.growth import Growth
from lcs_agents.engine.streams import BEFORE
from lcs_agents.rules.arrays import Rulebook
from lcs_agents.rules.rule import Rule, RuleSet, text_table
from lcs_gym import checks

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

MOST_STEPS = 100_000
_ROWS = 12  # of each table, when a step is printed
_PREVIEW = 10


class Bid(NamedTuple):
    """What a matching rule put forward; None if an exception overruled it."""

    rule: Rule
    amount: float | None
    noise: float


class Payment(NamedTuple):
    """A change of a rule's strength. `rule` is as it was just before, and `serial` is its own."""

    rule: Rule
    amount: float
    reason: str
    serial: int


@dataclass(frozen=True, repr=False)
class Step:
    """One step of learning.

    Attributes:
        matching: the match set, before any payment. `bids` has an entry for each.
        winner: the rule that acted, or None if no rule did.
        explored: whether the action was a random try. The winner is then its leading rule.
        board, message: the bits that the message board showed, and those that were posted to it.
        energy, vital: as in the step's info, after the action; None if the env has no body.
        memory: the rules that still wait for credit after the step, newest first.
        ended: whether the episode ended here.
    """

    number: int
    situation: str
    matching: RuleSet
    bids: tuple[Bid, ...]
    winner: Rule | None
    action: Any
    action_name: str
    reward: float
    energy: float | None
    vital: int | None
    memory: tuple[Rule, ...]
    payments: tuple[Payment, ...]
    ended: bool
    explored: bool
    board: str
    message: str
    vote_name: str

    def __repr__(self) -> str:
        state = "sated" if self.vital else "hungry"
        body = "" if self.energy is None else f", energy {self.energy:g} ({state})"
        ending = ", episode over" * self.ended
        posting = f" and post {self.message}" * bool(self.board)
        action = self.action_name + posting + " (a random try)" * self.explored
        lines = [f"step {self.number}: {action}, reward {self.reward:g}{body}{ending}"]
        lines += [f"  board: {self.board}"] * bool(self.board)
        lines += self._match_set()
        payments = list(self.payments)
        if len(payments) > _ROWS:  # the largest are shown
            payments.sort(key=lambda payment: -abs(payment.amount))
        rows = [[_label(p.rule), f"{p.amount:+.4g}", p.reason] for p in payments]
        lines += _table(["paid", "amount", "reason"], rows)
        if self.memory:
            more = f" and {len(self.memory) - 3} more" * (len(self.memory) > 3)
            lines.append(f"  waiting: {', '.join(map(_label, self.memory[:3]))}{more}")
        return "\n".join(lines)

    def _match_set(self) -> list[str]:
        """A column for the votes only where they are not simply the strengths."""
        bids = sorted(self.bids, key=lambda bid: (bid.rule is not self.winner, -(bid.amount or 0)))
        has_votes = any(bid.amount not in (None, bid.rule.strength) for bid in bids)
        is_noisy = any(bid.noise for bid in bids)
        verb = "tried" if self.explored else "wins" if self.vote_name == "bid" else "acts"
        rows = [
            [
                _label(rule),
                f"{rule.strength:.4g}",
                *["-" if amount is None else f"{amount:.4g}"] * has_votes,
                *[f"{noise:+.2g}"] * is_noisy,
                verb if rule is self.winner else "overruled" if amount is None else "",
            ]
            for rule, amount, noise in bids
        ]
        columns = [self.vote_name] * has_votes + ["noise"] * is_noisy
        return _table(["matching", "strength", *columns, ""], rows)


def _label(rule: Rule) -> str:
    return f"{rule.text} message={rule.message}" if rule.message else rule.text


def _table(header: list[str], rows: list[list[str]]) -> list[str]:
    lines = text_table([header, *rows[:_ROWS]]).splitlines() if rows else []
    lines += [f"... and {len(rows) - _ROWS} more"] * (len(rows) > _ROWS)
    return [f"  {line}".rstrip() for line in lines]


class Trace(Sequence[Step]):
    """The steps that `agent.trace` took."""

    def __init__(self, steps: Iterable[Step]) -> None:
        self._steps = tuple(steps)

    @overload
    def __getitem__(self, index: int) -> Step: ...
    @overload
    def __getitem__(self, index: slice) -> "Trace": ...
    def __getitem__(self, index: int | slice) -> "Step | Trace":
        return Trace(self._steps[index]) if isinstance(index, slice) else self._steps[index]

    def __len__(self) -> int:
        return len(self._steps)

    def __str__(self) -> str:
        return "\n\n".join(map(repr, self))

    def __repr__(self) -> str:
        more = len(self) - _PREVIEW
        return str(self[:_PREVIEW]) + f"\n\n... and {more} more steps: print it to see all" * (
            more > 0
        )

    def to_dataframe(self) -> "pd.DataFrame":
        """A row for each payment, and one for each step that has none."""
        import pandas as pd

        rows = [
            (
                *(
                    step.number,
                    step.situation,
                    len(step.matching),
                    step.winner and step.winner.text,
                ),
                *(step.action, step.reward, step.energy, step.vital),
                *(
                    (p.rule.text, p.serial, p.reason, p.amount, p.rule.strength + p.amount)
                    if p
                    else [None] * 5
                ),
                step.explored,
            )
            for step in self
            for p in step.payments or [None]
        ]
        columns = "step situation matching winner action reward energy vital"
        return pd.DataFrame(
            rows, columns=f"{columns} rule serial reason amount strength explored".split()
        )

    def plot(self, rules: int = 8, ax: "Axes | None" = None) -> "Axes":
        """The strengths over time of the rules that won most often."""
        import matplotlib.pyplot as plt

        checks.whole_number("rules", rules, 1)
        ax = ax or plt.subplots(figsize=(8, 4), layout="constrained")[1]
        frame = self.to_dataframe()
        for text in frame.drop_duplicates("step").winner.value_counts().index[:rules]:
            if len(own := frame[frame.rule == text]):
                first, last = own.iloc[0], own.drop_duplicates("step", keep="last")
                x = [self[0].number - 1, *last.step, self[-1].number]
                y = [first.strength - first.amount, *last.strength, last.strength.iloc[-1]]
                ax.step(x, y, where="post", label=text)
        ax.set(xlabel="step", ylabel="strength")
        if ax.lines:
            ax.legend(
                loc="upper left", bbox_to_anchor=(1, 1), frameon=False, prop={"family": "monospace"}
            )
        return ax


class Recorder:
    """Watches a runner, and makes a `Step` of what the kernels noted in each."""

    def __init__(
        self, book: Callable[[], Rulebook], env: Any, waiting: Callable[[], list[int]], first: int
    ) -> None:
        self.book, self.monitored, self.waiting, self.first = book, env, waiting, first
        self.steps: list[Step] = []
        self._before = book().engine.read_packed()

    def grow(self, growth: Growth) -> None:
        self._before = self._before[0], growth.of_patterns(self._before[1])

    def on_step(self, action: Any, step: tuple[Any, ...]) -> bool:
        book, (_, reward, terminated, truncated, info) = self.book(), step
        engine, ended = book.engine, bool(terminated or truncated)
        entries, records, patterns = engine.take_journal()
        noted = list(
            zip(
                entries.tolist(),
                book.rules_of(records, patterns),
                records["serial"].tolist(),
                strict=True,
            )
        )
        payments = [
            Payment(rule, amount, journal.REASONS[reason], serial)
            for (reason, amount, _), rule, serial in noted
            if reason >= 0
        ]
        after, streams = engine.read_packed(), engine.state.streams
        payments += self._unexplained(book, after, payments)
        bits, choice = streams.situations[0, BEFORE], int(streams.records["choice"][0])
        bids = [
            Bid(r, bid if bid >= 0 else None, noise) for (why, bid, noise), r, _ in noted if why < 0
        ]
        winner = next((rule for (why, *_), rule, _ in noted if why == journal.WON), None)
        if not bids:  # a method that notes nothing has no single winner: its leading rule stands in
            old, old_patterns = self._before
            hit = ((old_patterns[:, 0] & bits) == old_patterns[:, 1]).all(axis=1)
            rules = self._rules(book, self._before, hit)
            bids = [Bid(rule, book.vote_of(rule), 0.0) for rule in rules]
            backers = [r for r, own in zip(rules, old["action"][hit] == choice, strict=True) if own]
            winner = max(backers, key=book.vote_of, default=None)
        places = {serial: place for place, serial in enumerate(after[0]["serial"].tolist())}
        waiting = [] if ended else [places[s] for s in self.waiting() if s in places]
        situation, layout = "".join(map(str, unpack(bits, engine.layout.length))), engine.layout
        self.steps.append(
            Step(
                number=self.first + len(self.steps),
                situation=situation,
                matching=RuleSet((bid.rule for bid in bids), book.features, book.actions),
                bids=tuple(bids),
                winner=winner,
                action=action,
                action_name=book.actions.names[choice % book.actions.count],
                reward=float(np.asarray(reward).item()),
                energy=info.get("energy"),
                vital=info.get("vital"),
                memory=tuple(self._rules(book, after, np.array(waiting, int))),
                payments=tuple(payments),
                ended=ended,
                explored=bool(streams.records["explored"][-1]) or winner is None,
                board=situation[layout.perception :][: layout.board],
                message=layout.message_of(choice),
                vote_name=book.vote_name,
            )
        )
        self._before = after
        return True

    def _rules(self, book: Rulebook, packed: Any, which: np.ndarray) -> RuleSet:
        return book.rules_of(packed[0][which], unpack(packed[1][which], book.engine.layout.length))

    def _unexplained(self, book: Rulebook, after: Any, payments: list[Payment]) -> list[Payment]:
        """The changes of strength that no kernel gave a reason for, as XCS's updates."""
        field, (old, new) = book.figures["strength"][0], (self._before[0], after[0])
        paid = np.array([p.serial for p in payments], np.int64)
        serials, places = np.unique(np.r_[old["serial"], new["serial"], paid], return_inverse=True)
        amounts = np.r_[-old[field], new[field], [-p.amount for p in payments]]
        left = np.bincount(places, amounts, len(serials))
        left[np.abs(left) <= 1e-9 * np.bincount(places, np.abs(amounts), len(serials)) + 1e-25] = 0
        was, stays = places[: len(old)], places[len(old) : len(old) + len(new)]
        changed, born = left[was] != 0, (left[stays] != 0) & ~np.isin(stays, was)
        reasons = np.where(np.isin(was[changed], stays), "update", "death").tolist()
        rules = [*self._rules(book, self._before, changed)]
        rules += [replace(r, strength=0.0) for r in self._rules(book, after, born)]
        which = np.r_[was[changed], stays[born]]
        reasons += ["birth"] * int(born.sum())
        return list(map(Payment, rules, left[which].tolist(), reasons, serials[which].tolist()))
