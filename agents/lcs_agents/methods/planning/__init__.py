"""`PlanningLCS`, our own method: plan over stored steps, and induce rules that agree with them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from lcs_agents.base import settings as base
from lcs_agents.base.rule_agent import RuleAgent
from lcs_agents.engine.bits import unpack
from lcs_agents.engine.growth import Growth
from lcs_agents.engine.state import State
from lcs_agents.engine.streams import Layout
from lcs_agents.methods.planning.buffer import STORED_STEPS, ReplayBuffer, new_buffer
from lcs_agents.methods.planning.effects import store_effects
from lcs_agents.methods.planning.kernels import METHOD
from lcs_agents.methods.planning.plan import Plan
from lcs_agents.methods.planning.replay import fit_rules
from lcs_agents.methods.planning.steps import Steps
from lcs_agents.methods.planning.stored import buffer_arrays, carry_over, restore_buffer
from lcs_agents.methods.planning.support import follows_a_policy, settle_warily
from lcs_agents.rules.arrays import Figures
from lcs_agents.rules.rule import Rule
from lcs_agents.training.bit_learner import BitLearner
from lcs_agents.training.logged import logged_steps
from lcs_agents.training.runners import CHANGING

MAX_STORED_STEPS = 2**22
# Between two reviews: a share of the steps so far, within limits.
REVIEW_SHARE, SHORTEST_WAIT, LONGEST_WAIT = 0.1, 4, 20_000


@dataclass(frozen=True, kw_only=True)
class PlanningSettings(base.HistorySettings):
    """Settings of `PlanningLCS`, besides those of `HistorySettings`.

    Attributes:
        anticipate: True makes each rule also predict which bits its action changes.
        gamma: the discount.
        replay: the stored situations that the rules may be checked against for each real step.
        replay_size: the most distinct situations that are stored.
        planning: the stored situations whose payoffs may be renewed for each real step. A review
            makes at least one pass of each kind.
        exploration: the chance of a random action while learning.
        tolerance: the error up to which a rule is accurate, as a share of the range of payoffs.
            It is less wherever the order of the actions is at stake.
        drafts: how many conditions are tried for each new rule.
        ga_threshold: the steps that a rule waits for its first turn in the genetic algorithm.
        crossover_probability: the chance that a child mixes two conditions.
        mutation_rate: for each position.
        share_across_vital: on a task that declares a vital bit, assume until seen otherwise that
            an action does the same hungry as sated.
    """

    FIXED: ClassVar = (
        *base.HistorySettings.FIXED,
        "anticipate",
        "replay_size",
        "share_across_vital",
    )
    DISCOVERY: ClassVar = (
        "replay",
        "drafts",
        "ga_threshold",
        "crossover_probability",
        "mutation_rate",
    )

    anticipate: bool = base.flag(False)
    gamma: float = base.share(0.95)
    replay: int = base.whole(32, 1, 10_000)
    replay_size: int | None = base.whole(None, 64, MAX_STORED_STEPS)
    planning: int = base.whole(256, 0, 100_000)
    exploration: float = base.share(0.1)
    tolerance: float = base.number(0.1, 1e-9, 1)
    drafts: int = base.whole(3, 1, 100)
    ga_threshold: int = base.whole(25)
    crossover_probability: float = base.share(0.8)
    mutation_rate: float | None = base.share(None)
    share_across_vital: bool = base.flag(True)

    def sized(self, length: int, choices: int) -> Self:
        if (self.replay_size or 0) * choices > MAX_STORED_STEPS:
            raise ValueError(
                f"replay_size is {self.replay_size}; with {choices} actions it can be at most "
                f"{MAX_STORED_STEPS // choices}"
            )
        return self.filled(
            population_size=50_000,
            replay_size=max(64, min(2 << length, max(STORED_STEPS // choices, 2048))),
            mutation_rate=min(1 / length, 0.1),
        )


class PlanningLCS(RuleAgent):
    """An action's vote is the mean of its rules' payoff predictions, weighted by their fitness.

    With `anticipate=True`, a rule's `effect` is what it expects to change, its `strength` how
    surely it does, and its `payoff` the prediction.
    """

    Settings = PlanningSettings
    METHOD = METHOD
    VOTING = "mean"

    def learn_from(
        self,
        observations: Any,
        actions: Any = None,
        rewards: Any = None,
        next_observations: Any = None,
        terminated: Any = None,
        truncated: Any = None,
    ) -> Self:
        """Learn from logged steps, a row for each, or from a Minari dataset. No env step is taken.

        Its rules prefer no action that the log does not support.
        """
        columns = observations, actions, rewards, next_observations, terminated, truncated
        steps = logged_steps(self.entries, self.actions, columns)
        for rows in (steps.observations, steps.next_observations):
            self.encoding.bits_of_all(rows)  # refuses a bad one before anything is learned
        learner = BitLearner(self.engine, self.encoding, self.actions, self)
        anything, self.agreement = np.ones(self.actions.count, np.uint8), ""
        with CHANGING:
            self.end_episode()  # its first stream is borrowed
            learner.open_streams(len(self.engine.state.streams.records) - 1)
            learner.prepare()
            for step, starts in enumerate(steps.starts):
                if starts:
                    learner.begin(0, steps.observations[step])
                learner.choose(0, anything)
                self.engine.state.streams.records["choice"][0] = steps.actions[step]
                outcome = float(steps.rewards[step]), bool(steps.terminated[step]), False
                learner.observe(0, steps.next_observations[step], anything, *outcome)
            bits = self.encoding.bits_of_all(steps.observations)
            has_explored = not follows_a_policy(bits, steps.actions, self.actions.count)
            self._review(LONGEST_WAIT, partial(settle_warily, has_explored=has_explored))
        return self

    def compile(self) -> Self:
        self.engine.compiled(fit_rules, 0)
        return super().compile()

    @property
    def buffer(self) -> ReplayBuffer:
        return self.engine.state.extra

    @property
    def anticipates(self) -> bool:
        return self.settings.anticipate

    def vote_of(self, rule: Rule) -> float:
        return rule.figures["payoff"] if self.anticipates else rule.strength

    def figures(self) -> Figures:
        copies, fitness = {"numerosity": ("numerosity", 1)}, {"fitness": ("fitness", 1.0)}
        if self.anticipates:
            return {**copies, "strength": ("quality", 0.5), "payoff": ("strength", 0.0), **fitness}
        return {"strength": ("strength", 0.0), "error": ("error", 0.0), **copies, **fitness}

    def add_memory(self, plain: Layout, settings: Any) -> Layout:
        return plain.with_history(settings.memory * settings.history, settings.skip_repeats)

    def new_extra(self, layout: Layout) -> ReplayBuffer:
        return new_buffer(layout, self.settings)

    def after_growth(self, old: State, growth: Growth) -> None:
        carry_over(old.extra, self.engine.state, growth)

    def between_steps(self) -> int:
        counters = self.buffer.counters[0]
        time = int(self.engine.state.population.totals["time"][0])
        if time >= counters["next_review"]:
            wait = min(max(int(REVIEW_SHARE * time), SHORTEST_WAIT), LONGEST_WAIT)
            self._review(wait)
            counters["next_review"] = time + wait
        return int(counters["next_review"]) - time

    def _review(self, wait: int, settle: Callable[[Plan, int, float], None] = Plan.settle) -> None:
        """Plan, and fit the rules to the plan, with the work that is allowed for `wait` steps."""
        state, settings, steps = self.engine.state, self.settings, Steps(self.buffer)
        if not len(steps.pairs):
            return
        plan = Plan(self.buffer, steps, settings.gamma, state.rng)
        if self.anticipates:
            plan.known &= plan.visits > 0
            store_effects(plan, state.layout.perception)
        if not plan.known.any():  # masks have since forbidden all that was tried
            return
        share = wait / steps.shape[0]
        sweeps = max(math.ceil(share * settings.planning), 1)
        settle(plan, sweeps, settings.tolerance)
        plan.store_hopes(sweeps)
        plan.store_payoffs()
        passes = math.ceil(share * settings.replay)
        self.engine.compiled(fit_rules, passes)(state, passes)

    def stored_perceptions(self) -> np.ndarray:
        stored = self.buffer.situations[: self.buffer.counters["states"][0]]
        return unpack(stored, self.encoding.n_bits)

    def arrays(self) -> dict[str, np.ndarray]:
        counters = self.buffer.counters[0]
        return super().arrays() | buffer_arrays(self.buffer, counters["states"], counters["logged"])

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        super().restore(arrays)
        restore_buffer(self.buffer, arrays)
