"""An ordered list of a few rules that gives up little of an agent's return.

Lists are fitted to several estimates of what a change of action loses, and tried on the env. The
situations that they lead into are added for a second round. If the best still falls short, small
changes to it are tried on the env.
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from lcs_agents.encoding.features import Feature, Symbols
from lcs_agents.rules.arrays import Rulebook
from lcs_agents.rules.clauses import Clause, as_rules, choices_by, with_runs
from lcs_agents.rules.inputs import Sources, choices_of, inputs_without_play, playground
from lcs_agents.rules.levels import level_count, levels_of
from lcs_agents.rules.list_search import best_list
from lcs_agents.rules.losses import Losses
from lcs_agents.rules.playing import (
    PLAYED_STEPS,
    Chooser,
    Played,
    Playground,
    Situation,
    remembered,
)
from lcs_agents.short.rule_list import RuleList
from lcs_agents.short.seen import Seen

ROUNDS = 2
MOST_CHANGES = 40
MOST_EPISODES = 4000
_EPISODES_OVER_STARTS = 200  # where the starts are listed, little luck is left
_DETOURS = 0.3
_GLANCE = 0.2  # the share of the episodes in which a change must gain, to play them all


def shortened(book: Rulebook, sources: Sources, max_rules: int) -> tuple[RuleList, Seen, str]:
    """The list, what it has seen, and a phrase that says how closely it follows the agent."""
    encoding = sources.encoding

    def finished(clauses: list[Clause], rows: np.ndarray) -> tuple[RuleList, Seen]:
        rules = as_rules(clauses, encoding, book.actions).obeying(sources.bans.bans)
        return rules, Seen.of(encoding.entries.names, rows, encoding.seen)

    ground = playground(sources) if sources.observations is None else None
    if ground is not None:
        with ground.borrowed():
            trials = _Trials(book, ground, first_seed=1)
            rules, seen = finished(_best_on_env(book, trials, max_rules), trials.original.rows)
            # On new episodes, as the list was picked for doing well on the others.
            return rules, seen, _Trials(book, ground, first_seed=10**6).report(rules)
    inputs = inputs_without_play(book.engine, sources)
    losses = Losses(book.engine, inputs.bits, inputs.masks)
    clauses = _fitted(book, losses, losses.by_votes(), max_rules)
    share = _share(_chosen(book, clauses, losses.bits, losses.masks) == losses.choices)
    source = inputs.source.format(f"{len(losses.bits):,}")
    given = np.zeros((0, len(encoding.entries)))
    if sources.observations is not None:
        given, _ = encoding.entries.batch(sources.observations)
    agreement = f"acts as its original does on {share} of {source}; its return was not measured"
    return *finished(clauses, given), agreement


class _Trials:
    """Episodes that the agent has played, and that lists play with the same luck."""

    def __init__(self, book: Rulebook, ground: Playground, first_seed: int) -> None:
        self.book, self.ground, self.first_seed = book, ground, first_seed
        self.policy = remembered(partial(choices_of, book.engine))
        resets = ground.trials(
            first_seed, _EPISODES_OVER_STARTS if ground.starts else MOST_EPISODES
        )
        self.original = ground.play(self.policy, resets, PLAYED_STEPS, len(ground.starts))

    def play(self, clauses: list[Clause], share: float = 1) -> Played:
        return self._play(remembered(partial(_chosen, self.book, clauses)), share)

    def report(self, rules: RuleList) -> str:
        def choose(situation: Situation, is_first: bool) -> int:
            return int(rules.compiled.act(situation.row[None], situation.mask).actions[0])

        original, played = self.original, self._play(choose)
        chosen = rules.compiled.act(original.rows, original.masks).actions
        count = len(played.returns)
        report = (
            f"acts as its original does on {_share(chosen == original.actions)} of that agent's "
            f"steps, and returns {played.returns.mean():.4g} against its "
            f"{original.returns[:count].mean():.4g} over the same {count:,} episodes"
        )
        if original.cut.any() or played.cut.any():
            report += f", cut at {self.ground.evaluator.limit:,} steps"
        return report

    def _play(self, choose: Chooser, share: float = 1) -> Played:
        """That share of the episodes. A list whose episodes are far longer plays fewer."""
        episodes = math.ceil(share * len(self.original.returns))
        steps = math.ceil(2 * share * max(len(self.original.actions), PLAYED_STEPS))
        resets = islice(self.ground.trials(self.first_seed, episodes), episodes)
        return self.ground.play(choose, resets, steps)


def _best_on_env(book: Rulebook, trials: _Trials, max_rules: int) -> list[Clause]:
    plays = [trials.ground.explore(trials.policy, _DETOURS), trials.original]
    tried: list[list[Clause]] = []
    best, best_returns = 0, np.zeros(0)
    for _ in range(ROUNDS):
        bits, masks = np.vstack([p.bits for p in plays]), np.vstack([p.masks for p in plays])
        losses = Losses(book.engine, bits, masks)
        for table in (losses.by_votes(), losses.by_outcomes(plays), losses.by_disagreement):
            if (rules := _fitted(book, losses, table, max_rules, len(plays))) in tried:
                continue
            plays.append(played := trials.play(rules))
            if np.array_equal(played.returns, trials.original.returns) and not tried:
                return rules
            if not tried or _beats(played.returns, best_returns):
                best, best_returns = len(tried), played.returns
            tried.append(rules)
        if not _beats(trials.original.returns, best_returns, by=0):
            return tried[best]
    return _climbed(trials, tried[best], best_returns)


def _climbed(trials: _Trials, rules: list[Clause], returns: np.ndarray) -> list[Clause]:
    """Try small changes on the env, as copying a noisy agent also copies its noise."""
    has_masks = not trials.original.masks.all()
    neighbours = partial(_neighbours, features=trials.book.features, has_masks=has_masks)
    tried, waiting = [rules], neighbours(rules)
    while len(tried) <= MOST_CHANGES and (changed := next(waiting, None)):
        if changed in tried:
            continue
        tried.append(changed)
        is_promising = _beats(trials.play(changed, _GLANCE).returns, returns, by=0)
        if is_promising and _beats(new := trials.play(changed).returns, returns):
            rules, returns, waiting = changed, new, neighbours(changed)
    return rules


def _neighbours(
    rules: list[Clause], features: Sequence[Feature], has_masks: bool
) -> Iterator[list[Clause]]:
    """The list without a feature, without one condition, or with one bound moved by a level."""
    for feature in sorted({feature for clause in rules for feature in clause.accepts}):
        yield with_runs(rules, range(len(rules)), feature, None, has_masks)
    conditions = [(i, *pair) for i, clause in enumerate(rules) for pair in clause.accepts.items()]
    for place, feature, _ in conditions:
        yield with_runs(rules, [place], feature, None, has_masks)
    for place, feature, ((first, last), *others) in conditions:
        if not (others or isinstance(features[feature], Symbols)):
            top = level_count(features[feature]) - 1
            moves = [(-1, 0), (1, 0)] * (first > 0) + [(0, -1), (0, 1)] * (last < top)
            for low, high in ((first + down, last + up) for down, up in moves):
                if 0 <= high - low < top:
                    yield with_runs(rules, [place], feature, ((low, high),), has_masks)


def _beats(returns: np.ndarray, others: np.ndarray, by: float = 1) -> bool:
    """Whether it is ahead by more than that many standard errors, on the episodes of both."""
    gains = returns[: len(others)] - others[: len(returns)]
    return bool(gains.mean() > by * gains.std() / np.sqrt(len(gains)))


def _fitted(
    book: Rulebook, losses: Losses, table: np.ndarray, max_rules: int, seed: int = 0
) -> list[Clause]:
    """The search is local, so each seed is a new chance."""
    levels = levels_of(losses.bits, book.features)
    found = best_list(
        levels, losses.masks, table, book.features, max_rules, np.random.default_rng(seed)
    )
    return [Clause(*each) for each in found]


def _chosen(book: Rulebook, clauses: list[Clause], bits: np.ndarray, masks: np.ndarray) -> Any:
    return choices_by(clauses, levels_of(bits, book.features), masks)


def _share(is_alike: np.ndarray) -> str:
    """Rounded down, so that 100% means all."""
    return f"{1000 * np.count_nonzero(is_alike) // len(is_alike) / 10:g}%"
