"""An ordered list of a few rules that gives up little of an agent's return.

Lists are fitted to several estimates of what a change of action loses, and tried on the env. The
situations that they lead into are added for a second round. If the best still falls short, small
changes to it are tried on the env.
"""

import math
from collections.abc import Iterator
from functools import partial
from itertools import islice

import numpy as np

from lcs_agents.encoding.features import Symbols
from lcs_agents.engine.core import Engine
from lcs_agents.evaluation.borrowing import borrowed
from lcs_agents.rules.arrays import Rulebook
from lcs_agents.rules.inputs import Sources, choices_of, inputs_without_play, playground
from lcs_agents.rules.levels import level_count, levels_of
from lcs_agents.rules.list_search import best_list
from lcs_agents.rules.losses import Losses
from lcs_agents.rules.ordered import Clause, RuleList
from lcs_agents.rules.playing import PLAYED_STEPS, Played, Playground, remembered

ROUNDS = 2
MOST_CHANGES = 40
MOST_EPISODES = 4000
_EPISODES_OVER_STARTS = 200  # where the starts are listed, little luck is left
_DETOURS = 0.3
_GLANCE = 0.2  # the share of the episodes in which a change must gain, to play them all


def shortened(book: Rulebook, sources: Sources, max_rules: int) -> tuple[RuleList, str]:
    """The list, and a phrase that says how closely it follows the agent."""
    ground = playground(sources) if sources.observations is None else None
    if ground is None:
        inputs = inputs_without_play(book.engine, sources)
        losses = Losses(book.engine, inputs.bits, inputs.masks)
        rules = _fitted(book, losses, losses.by_votes(), max_rules)
        source = inputs.source.format(f"{len(losses.bits):,}")
        share = _agreement(book.engine, rules, losses.bits, losses.masks)
        return (
            rules,
            f"acts as its original does on {share} of {source}; its return was not measured",
        )
    with borrowed(ground.env, sources.user):
        trials = _Trials(book.engine, ground, first_seed=1)
        rules = _best_on_env(book, trials, max_rules)
        # On new episodes, as the list was picked for doing well on the others.
        return rules, _Trials(book.engine, ground, first_seed=10**6).report(rules)


class _Trials:
    """Episodes that the agent has played, and that lists play with the same luck."""

    def __init__(self, engine: Engine, ground: Playground, first_seed: int) -> None:
        self.engine, self.ground, self.first_seed = engine, ground, first_seed
        self.policy = remembered(partial(choices_of, engine))
        resets = ground.trials(
            first_seed, _EPISODES_OVER_STARTS if ground.starts else MOST_EPISODES
        )
        self.original = ground.play(self.policy, resets, PLAYED_STEPS, len(ground.starts))

    def play(self, rules: RuleList, share: float = 1) -> Played:
        """That share of the episodes. A list whose episodes are far longer plays fewer."""
        episodes = math.ceil(share * len(self.original.returns))
        steps = math.ceil(2 * share * max(len(self.original.actions), PLAYED_STEPS))
        resets = islice(self.ground.trials(self.first_seed, episodes), episodes)
        return self.ground.play(remembered(rules.choose), resets, steps)

    def report(self, rules: RuleList) -> str:
        original, returns = self.original, self.play(rules).returns
        share = _agreement(self.engine, rules, original.bits, original.masks)
        return (
            f"acts as its original does on {share} of that agent's steps, and returns "
            f"{returns.mean():.4g} against its {original.returns[: len(returns)].mean():.4g} over "
            f"the same {len(returns):,} episodes"
        )


def _best_on_env(book: Rulebook, trials: _Trials, max_rules: int) -> RuleList:
    plays = [trials.ground.explore(trials.policy, _DETOURS), trials.original]
    tried: list[RuleList] = []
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


def _climbed(trials: _Trials, rules: RuleList, returns: np.ndarray) -> RuleList:
    """Try small changes on the env, as copying a noisy agent also copies its noise."""
    tried, waiting = [rules], _neighbours(rules)
    while len(tried) <= MOST_CHANGES and (changed := next(waiting, None)):
        if changed in tried:
            continue
        tried.append(changed)
        is_promising = _beats(trials.play(changed, _GLANCE).returns, returns, by=0)
        if is_promising and _beats(new := trials.play(changed).returns, returns):
            rules, returns, waiting = changed, new, _neighbours(changed)
    return rules


def _neighbours(rules: RuleList) -> Iterator[RuleList]:
    """The list without a feature, without one condition, or with one bound moved by a level."""
    for feature in sorted({feature for clause in rules for feature in clause.accepts}):
        yield rules.with_runs(range(len(rules)), feature, None)
    conditions = [(i, *pair) for i, clause in enumerate(rules) for pair in clause.accepts.items()]
    for place, feature, _ in conditions:
        yield rules.with_runs([place], feature, None)
    for place, feature, ((first, last), *others) in conditions:
        if not (others or isinstance(rules.features[feature], Symbols)):
            top = level_count(rules.features[feature]) - 1
            moves = [(-1, 0), (1, 0)] * (first > 0) + [(0, -1), (0, 1)] * (last < top)
            for low, high in ((first + down, last + up) for down, up in moves):
                if 0 <= high - low < top:
                    yield rules.with_runs([place], feature, ((low, high),))


def _beats(returns: np.ndarray, others: np.ndarray, by: float = 1) -> bool:
    """Whether it is ahead by more than that many standard errors, on the episodes of both."""
    gains = returns[: len(others)] - others[: len(returns)]
    return bool(gains.mean() > by * gains.std() / np.sqrt(len(gains)))


def _fitted(
    book: Rulebook, losses: Losses, table: np.ndarray, max_rules: int, seed: int = 0
) -> RuleList:
    """The search is local, so each seed is a new chance."""
    levels = levels_of(losses.bits, book.features)
    found = best_list(
        levels, losses.masks, table, book.features, max_rules, np.random.default_rng(seed)
    )
    clauses = [Clause(accepts, book.actions.first + index) for accepts, index in found]
    return RuleList(clauses, book.features, book.actions, not losses.masks.all())


def _agreement(engine: Engine, rules: RuleList, bits: np.ndarray, masks: np.ndarray) -> str:
    """Rounded down, so that 100% means all."""
    same = np.count_nonzero(rules.choose(bits, masks) == choices_of(engine, bits, masks))
    return f"{1000 * same // len(bits) / 10:g}%"
