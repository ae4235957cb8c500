"""Letting real episodes decide which policy to keep."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from lcs_agents.fitting.frame import Frame
from lcs_agents.fitting.table import Table, as_table
from lcs_agents.methods.control.model import Model
from lcs_agents.methods.control.network import MEMBERS
from lcs_agents.short.rules import Rules

EVIDENCE = 0.4  # standard errors by which a challenger must lead
HOPE = 2  # standard errors within which it is still worth an episode
# As shares of a challenger's lead over a constant action: the fall that it may risk within
# `_SAFETY` standard errors, and the doubt that one episode leaves, however well it went.
_FALL, _SAFETY, _ONE_EPISODE = 0.1, 1.5, 0.3
_MOST_CHALLENGERS, _MOST_EPISODES = 6, 1000
_FIRST_DOUBT = 0.2  # of the model, and of one return, as a share of the spread of all returns
_TINY = np.finfo(np.float32).tiny


@dataclass(eq=False)
class Contestant:
    """
    Attributes:
        policy: the rules as a table, in the env's units.
        is_baseline: a constant action or the user's rules, which are never dropped.
        has_begun: whether it has been given a real episode.
        imagined: its mean return on the model.
        returns, starts: of its real episodes.
        expected: for each of those that has been looked at, the return on the model.
    """

    rules: Rules
    policy: Table
    is_baseline: bool = False
    has_begun: bool = False
    imagined: float = np.nan
    returns: list[float] = field(default_factory=list)
    starts: list[np.ndarray] = field(default_factory=list)
    expected: list[float] = field(default_factory=list)

    @classmethod
    def of(cls, rules: Rules, frame: Frame, is_baseline: bool = False) -> Self:
        return cls(rules, as_table(rules, frame.columns), is_baseline)

    @property
    def is_constant(self) -> bool:
        return not self.policy.weights[:, :-1].any()

    def copy(self) -> Self:
        return replace(self, returns=[*self.returns], starts=[*self.starts], expected=[])

    def add(self, start: np.ndarray, total: float) -> None:
        self.starts.append(start)
        self.returns.append(total)
        if len(self.returns) > _MOST_EPISODES:
            del self.starts[0], self.returns[0], self.expected[:1]

    def imagine_new_starts(self, model: Model, generator: np.random.Generator) -> np.ndarray:
        """On each member, the return from each start that has none `expected` yet."""
        if not (starts := self.starts[len(self.expected) :]):
            return np.zeros((0, MEMBERS))
        members = np.tile(range(MEMBERS), len(starts))
        trial = model.trial_from(np.repeat(starts, MEMBERS, axis=0), members, generator)
        return model.returns(model.units.to_standard(self.policy), trial).reshape(-1, MEMBERS)


@dataclass
class Race:
    """
    Attributes:
        leader: the place of the `champion`, which is the policy that the agent stands by.
        turn: the place of the contestant whose episode would tell most, or -1 if none would.
        price: the return that a term must earn.
    """

    contestants: list[Contestant]
    leader: int = 0
    turn: int = -1
    price: float = 0.0

    @property
    def champion(self) -> Contestant:
        return self.contestants[self.leader]

    def update_expected(self, model: Model, generator: np.random.Generator) -> None:
        for each in self.contestants:
            each.expected += each.imagine_new_starts(model, generator).mean(axis=1).tolist()

    def review(self, model: Model, generator: np.random.Generator) -> None:
        """Take in the latest episodes."""
        self.update_expected(model, generator)
        worth, error = self.estimates()
        counts = np.array([len(each.returns) for each in self.contestants])
        is_played, is_constant = counts > 0, [each.is_constant for each in self.contestants]
        doubt, lead = (
            np.hypot(error, error[self.leader]),
            (worth - worth[is_constant].max()).clip(0),
        )
        risk = _SAFETY * np.hypot(doubt, _ONE_EPISODE * lead / counts.clip(1)) - _FALL * lead
        needed = np.maximum(EVIDENCE * doubt, risk)
        margins = np.where(is_played, worth - worth[self.leader] - needed, 0)
        if margins.max() > 0 and not is_played[self.leader]:
            self.turn = self.leader  # it is not given up on the model's word
            return
        if margins.max() > 0:
            self.leader = int(margins.argmax())
        hopes = worth + HOPE * error - worth[self.leader]
        is_new = [not (each.has_begun or each.is_baseline) for each in self.contestants]
        hopes[is_new] = hopes[is_new].clip(_TINY)  # the model may be too gloomy about all of them
        hopes[self.leader] = 0
        rival = int(hopes.argmax())
        is_leader_less_known = is_played[rival] and error[self.leader] > error[rival]
        self.turn = -1 if hopes[rival] <= 0 else self.leader if is_leader_less_known else rival

    def estimates(self) -> tuple[np.ndarray, np.ndarray]:
        """Each contestant's mean return less the price of its terms, and the standard error.

        What the model imagines is the prior, and is as wide as the model has been wrong. A start's
        luck is taken out of a real return by what the model expects from there: a control variate.
        """
        every = self.contestants
        imagined = np.array([each.imagined for each in every])
        counts = np.array([len(each.expected) for each in every])
        prices = self.price * np.array([each.policy.size for each in every])
        if not (is_played := counts > 0).any():
            return imagined - prices, np.zeros(len(every))
        owner = np.repeat(np.arange(len(every)), counts)

        def means(values: np.ndarray) -> np.ndarray:
            return np.bincount(owner, values, len(every)) / np.maximum(counts, 1)

        real = np.concatenate([each.returns[: len(each.expected)] for each in every])
        first_doubt = (_FIRST_DOUBT * real.std()) ** 2 + _TINY
        luck = np.concatenate([each.expected for each in every]) - imagined[owner]
        varying = luck - means(luck)[owner]
        slope = (varying @ real + first_doubt) / (varying @ varying + first_doubt)
        # Where the model misjudges a start, the correction could make up a return that none reach.
        adjusted = (real - np.clip(slope, 0, 1) * luck).clip(real.min(), real.max())

        squares = counts * means((adjusted - means(adjusted)[owner]) ** 2)
        pooled = (squares.sum() + first_doubt) / (len(real) - is_played.sum() + 1)
        noise = (squares + 2 * pooled) / (counts + 1) / np.maximum(counts, 1)

        surprises = means(adjusted) - imagined
        bias = np.median(surprises[is_played])
        misses = ((surprises - bias) ** 2 - noise) * is_played  # what chance does not explain
        usual = (max(misses.sum(), 0) + bias**2 + first_doubt) / is_played.sum()
        prior = np.maximum(usual, misses - noise)
        weight = is_played * prior / (prior + noise)
        worth = imagined + bias + weight * (surprises - bias)
        return worth - prices, np.sqrt((1 - weight) * prior)

    def drop_the_worst(self) -> None:
        """And those that were never tried, which a new model need not believe in."""
        champion, order = self.champion, np.argsort(-self.estimates()[0], kind="stable")
        ranked = [self.contestants[place] for place in order]
        best = [each for each in ranked if each.has_begun and not each.is_baseline]
        kept = [champion, *best[:_MOST_CHALLENGERS]]
        self.contestants = [each for each in self.contestants if each.is_baseline or each in kept]
        self.leader, self.turn = self.contestants.index(champion), -1
