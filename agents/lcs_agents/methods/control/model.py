"""What the agent believes about its env: several accounts of it, learned from the same steps."""

import copy
import math
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np
from gymnasium import spaces
from numba.core import event

from lcs_agents.encoding.amounts import Amounts, AnyActions, any_actions
from lcs_agents.encoding.entries import unbounded
from lcs_agents.engine.jit import compile_notice
from lcs_agents.methods.control.experience import Experience
from lcs_agents.methods.control.imagination import Bounds, Effects, imagine
from lcs_agents.methods.control.policy import Policy, Units
from lcs_agents.methods.control.progress import progress_scores
from lcs_agents.methods.control.relevance import connected_inputs
from lcs_agents.methods.control.trees import Tree, chance_tree, constant_tree, linear_tree

ACCOUNTS = 3
_BLUR = 3  # times the error of a predicted change
_TRUSTED_MARGIN = 0.05
_FEWEST_STARTS = 5
_RARITY_BINS, _CURIOUS_HORIZON = 12, 200
_FEAR, _CAUTIOUS_SHARE, _BAD_ENDING = 3, 0.6, -0.01
_FORESIGHT = 15  # the sum of squared errors, beyond the usual, over which bad endings fade by e
_SAMPLE = 3000  # steps, for what need not be exact


class Trial(NamedTuple):
    """Episodes on which to compare policies: a start and a seed for each (account, episode)."""

    starts: np.ndarray
    luck: np.ndarray


class Model:
    """It works in standard units, and its rewards are in units of `reward_scale`.

    Attributes:
        states, actions: those remembered.
        defaults: which actions can serve in the last rule.
        imagined: how many steps it has imagined.
        repeats: multiplies the episodes of every trial.
    """

    def __init__(
        self,
        experience: Experience,
        facts: np.ndarray,
        actions: AnyActions,
        horizon: int | None,
        generator: np.random.Generator,
    ) -> None:
        steps = experience.steps
        self.generator, self.imagined, self.repeats = generator, 0, 1.0
        seen = np.concatenate([steps["state"], steps["next"]])
        self.units = units = _units(steps, seen, actions, generator)
        self.states = units.standard(steps["state"])
        self.starts = units.standard(experience.starts)
        if len(self.starts) < _FEWEST_STARTS:
            others = generator.choice(self.states, _FEWEST_STARTS - len(self.starts))
            self.starts = np.concatenate([self.starts, others])
        self.reward_scale = float(np.abs(steps["reward"]).max()) or 1.0
        rewards, ended = steps["reward"] / self.reward_scale, steps["ended"]
        # A last step often breaks the pattern, with a crash or a prize.
        usual = ~ended if ended.mean() < 0.5 else np.ones_like(ended)
        self.bounds = Bounds(
            _bounds_table(seen, facts, units),
            float(rewards[usual].max()),
            min(0.0, float(np.quantile(rewards[usual], 0.1))),
            min(horizon or experience.horizon, experience.horizon),
        )
        self.actions = steps["action"]
        self.defaults = _default_actions(steps["allowed"])
        self.accounts = self._accounts(steps, rewards, usual)
        self._work = np.zeros((2, 3 * self.states.shape[1] + len(actions.names)), np.float32)

    def _accounts(self, steps: np.ndarray, rewards: np.ndarray, usual: np.ndarray) -> list[Effects]:
        states, nexts, ended = self.states, self.units.standard(steps["next"]), steps["ended"]
        causes, generator = np.hstack([states, steps["action"]]), self.generator
        rest, score, fewest = rewards[usual], constant_tree(np.zeros(1)), 0
        scores = progress_scores(
            states[usual], steps["action"][usual], rest, nexts[usual], generator
        )
        if scores is not None:
            rest = rest - (scores[1] - scores[0])
            fewest = len(rest)  # finer rules would learn the errors of the score
            rows = generator.permutation(len(rest))[:_SAMPLE]
            score = linear_tree(states[usual][rows], scores[0, rows, None], generator)
        allowed, accounts = _mask_rules(states, steps["allowed"]), []
        for _account in range(ACCOUNTS):
            change = linear_tree(causes[usual], (nexts - states)[usual], generator)
            reward = linear_tree(causes[usual], rest[:, None], generator, fewest)
            expected = change.predict(causes)
            outlook = np.hstack([causes, expected, states + expected])
            # An ending that is told more finely than states are predicted would never be imagined.
            blur = _BLUR * change.errors.std(axis=0) * generator.normal(size=(2, *states.shape))
            outlook += np.hstack([blur[0], 0 * steps["action"], blur[1], blur[0]])
            prizes = np.zeros(len(steps))
            prizes[ended] = rewards[ended] - reward.predict(causes[ended])[:, 0]
            ending = _ending_rules(outlook, ended, prizes, rest.std())
            accounts.append(Effects(change, reward, score, ending, allowed, _clarity(change)))
        return accounts

    @property
    def has_bad_endings(self) -> bool:
        return any(each.ending.weights[:, 1].min() < _BAD_ENDING for each in self.accounts)

    def cautious(self) -> Self:
        """The same model, but an ending counts for several, and episodes are shorter.

        A policy that does all it can against what seems a sure crash may find that there is none.
        """
        return self._with_endings(_FEAR, math.ceil(_CAUTIOUS_SHARE * self.bounds.horizon))

    def curious(self) -> Self:
        """The same model, but it pays for pairs of values that have seldom been seen."""
        bins = [
            np.digitize(values, np.linspace(values.min(), values.max(), _RARITY_BINS)[1:-1])
            for values in self.generator.permutation(self.states.T)
        ]
        rarity = np.zeros(len(self.states))
        for cells in np.array(bins) * _RARITY_BINS + np.roll(bins, 1, axis=0):
            rarity -= np.log(np.bincount(cells)[cells] / len(cells))
        rows = self.generator.permutation(len(rarity))[:_SAMPLE]
        reward = linear_tree(self.states[rows], rarity[rows, None] - rarity.mean(), self.generator)
        model = self._with_endings(0, _CURIOUS_HORIZON, most_reward=math.inf, stray_reward=math.inf)
        score = constant_tree(np.zeros(1))
        model.accounts = [each._replace(reward=reward, score=score) for each in model.accounts]
        return model

    def _with_endings(self, worth: float, horizon: int, **bounds: Any) -> Self:
        """A copy in which their further rewards are multiplied by `worth`."""
        model, factors = copy.copy(self), np.array([[1], [worth]], "f4")
        model.bounds = self.bounds._replace(horizon=min(self.bounds.horizon, horizon), **bounds)
        model.accounts = [
            each._replace(ending=each.ending._replace(weights=each.ending.weights * factors))
            for each in self.accounts
        ]
        return model

    def trial(self, episodes: int) -> Trial:
        shape = (ACCOUNTS, max(1, round(episodes * self.repeats / ACCOUNTS)))
        starts = self.starts[self.generator.integers(len(self.starts), size=shape)]
        luck = self.generator.integers(2**63, size=shape, dtype=np.uint64)
        return Trial(starts.astype(np.float32), luck)

    def returns(
        self, policy: Policy, trial: Trial, weights: np.ndarray | None = None
    ) -> np.ndarray:
        """In each episode of the trial; or a row of them for each of several `weights`."""
        candidates = np.ascontiguousarray(
            policy.weights[None] if weights is None else weights, "f4"
        )
        returns = np.empty((ACCOUNTS, len(candidates), trial.luck.shape[1]))
        for effects, starts, luck, out in zip(self.accounts, *trial, returns, strict=True):
            self.imagined += imagine(
                effects, self.bounds, candidates, policy.layout, starts, luck, self._work, out
            )
        rows = np.concatenate(returns, axis=1)
        return rows[0] if weights is None else rows


def _units(
    steps: np.ndarray, seen: np.ndarray, actions: AnyActions, generator: np.random.Generator
) -> Units:
    used = np.ptp(seen, axis=0) > 0
    amounts = (actions.centre, actions.scale) if isinstance(actions, Amounts) else np.ones((2, 0))
    units = Units(used, seen.mean(axis=0), np.where(used, seen.std(axis=0), 1.0), *amounts)
    if np.count_nonzero(used) > 1:
        states, nexts = units.standard(steps["state"]), units.standard(steps["next"])
        if (is_connected := connected_inputs(states, nexts, steps, generator)).any():
            used[used] = is_connected
    used[0] |= not used.any()
    return units


def _clarity(change: Tree) -> np.ndarray:
    firsts, counts = change.spans.T.astype(int)
    errors = np.add.reduceat((change.errors**2).sum(axis=1), firsts) / counts
    unusual = np.maximum(0, errors - 3 * np.median(errors.repeat(counts)))
    return np.exp(-unusual / _FORESIGHT).astype(np.float32)


def _default_actions(allowed: np.ndarray) -> np.ndarray:
    """Those that were always allowed, or else all."""
    always: Any = allowed[allowed.any(axis=1)].all(axis=0)
    return always | ~always.any()


def _ending_rules(outlook: np.ndarray, ended: np.ndarray, prizes: np.ndarray, noise: float) -> Tree:
    """Good and bad endings are told apart, if their prizes differ by more than noise."""
    events = ended[:, None] * 1.0
    if ended.any() and np.ptp(prizes[ended]) > 3 * noise + 1e-6:
        good = (prizes - prizes[ended].min()) / np.ptp(prizes[ended])
        events = events * np.stack([good, 1 - good], axis=1)
    return chance_tree(outlook, events, np.stack([ended, prizes], axis=1))


def _mask_rules(states: np.ndarray, allowed: np.ndarray) -> Tree:
    known = allowed.any(axis=1)
    if not known.any():
        return constant_tree(np.ones(allowed.shape[1]))
    return chance_tree(states[known], allowed[known] * 1.0, allowed[known])


def _bounds_table(seen: np.ndarray, facts: np.ndarray, units: Units) -> np.ndarray:
    least, most = seen.min(axis=0), seen.max(axis=0)
    is_whole = (seen == seen.round()).all(axis=0)
    has_two_values = ((seen == least) | (seen == most)).all(axis=0)
    gap = np.where(has_two_values, most - least, is_whole)
    is_closed = has_two_values | is_whole
    low = np.where(is_closed, least, np.minimum(facts["low"], least))
    high = np.where(is_closed, most, np.maximum(facts["high"], most))
    margin = ~is_closed * _TRUSTED_MARGIN * (most - least)
    ends = units.standard(np.array([low, high, least - margin, most + margin])).clip(-1e30, 1e30)
    return np.ascontiguousarray(np.vstack([ends, (gap / units.scale)[units.used]]).T, np.float32)


@cache
def compile_kernels() -> None:
    """By a made-up env, large enough to call them all."""
    generator, experience = np.random.default_rng(0), Experience(100, 1, 1, 1)
    for state in generator.random((50, 1)):
        experience.add((state, 1, 0, state, False, True), generator)
    with event.install_listener("numba:compile", compile_notice("ControlLCS")):
        model = Model(experience, unbounded(1), any_actions(spaces.Discrete(1)), 1, generator)
        model.returns(Policy(np.zeros((0, 2)), (0,), (0,), 0), model.trial(1))
