"""Acting in the env, remembering the steps, and now and then finding a better policy."""

import math
from collections.abc import Mapping
from itertools import count
from typing import Any

import numpy as np

from lcs_agents.methods.control.actions import Amounts, AnyActions
from lcs_agents.methods.control.evolution import Search
from lcs_agents.methods.control.experience import Experience
from lcs_agents.methods.control.inputs import Inputs
from lcs_agents.methods.control.model import Model, compile_kernels
from lcs_agents.methods.control.policy import COMPUTED, Policy
from lcs_agents.methods.control.rules import RuleList
from lcs_agents.methods.control.scouting import Episode
from lcs_agents.methods.control.settings import ControlSettings
from lcs_agents.methods.control.simplifying import simplified
from lcs_agents.training.logged import LoggedSteps

_FIRST_ROUNDS = (250, 500, 750)
_LADDER = (1000, 1250, 1600, 2000, 2500, 3200, 4000, 5000, 6400, 8000)
_LONGEST_WAIT = 50_000
_IMAGINED = 30_000  # in a round, times the square root of the steps that are remembered
_YOUTH = 5000  # steps after which the curious policy is used less and less
_USUAL_CURIOSITY, _HIGH_CURIOSITY = 0.03, 0.3
_SPREADS = (0, 0.02)  # more noise fills the memory with failures that no good policy meets
_OFFLINE_ROUNDS = 4
_SHORTEST_LOGGED_LIMIT = 10  # shorter runs of logged steps are more likely shuffled than cut


def next_round(steps: int) -> int:
    """Rounds come about a quarter apart, and at round numbers, where users stop."""
    later = (rung * 10**power for power in count() for rung in _LADDER)
    rung = next(rung for rungs in (_FIRST_ROUNDS, later) for rung in rungs if rung > steps)
    return min(rung, steps - steps % _LONGEST_WAIT + _LONGEST_WAIT)


class ControlLearner:
    """A runner's learner.

    Attributes:
        policy: the best so far, in the env's units.
        scouts: what is tried in the env until the next round: variations of the policy, and last
            one that seeks rare states.
    """

    def __init__(
        self,
        inputs: Inputs,
        actions: AnyActions,
        settings: ControlSettings,
        generator: np.random.Generator,
    ) -> None:
        self.inputs, self.actions = inputs, actions
        self.settings, self.generator = settings, generator
        self.experience = Experience(
            settings.buffer_size, len(inputs.names), len(actions.names), actions.count
        )
        if isinstance(actions, Amounts):
            weights = np.column_stack(
                [np.zeros((len(actions.low), len(inputs.low))), actions.centre]
            )
            self.policy = Policy(weights, (0,), (COMPUTED,), len(weights))
        else:
            first = int(generator.integers(actions.count))
            self.policy = Policy(np.zeros((0, len(inputs.low) + 1)), (0,), (first,), 0)
        self.scouts: list[Policy] = []
        self.due, self.curiosity, self.imagined_return = next_round(0), 1.0, math.nan
        self._episodes: dict[int, Episode] = {}

    def rules_of(self, policy: Policy) -> RuleList:
        return RuleList.of(policy, self.inputs.names, self.actions)

    def open_streams(self, count: int) -> None:
        self._episodes = {}

    def prepare(self) -> None:
        pass

    def begin(self, stream: int, obs: Any) -> None:
        self._episodes[stream] = Episode(self.inputs.one(obs), self.actions.count)

    def choose(self, stream: int, mask: np.ndarray) -> Any:
        episode, generator = self._episodes[stream], self.generator
        if episode.stretch <= 0 and self.scouts:
            is_curious = generator.random() < self.curiosity
            scout = self.scouts[-1 if is_curious else generator.integers(len(self.scouts) - 1)]
            episode.follow(self.rules_of(scout), is_curious, generator)
        return self.actions.to_env(episode.choose(self.actions, mask, generator))

    def observe(
        self,
        stream: int,
        obs: Any,
        mask: np.ndarray,
        reward: float,
        terminated: bool,
        truncated: bool,
    ) -> None:
        episode, state, experience = self._episodes[stream], self.inputs.one(obs), self.experience
        if not episode.steps:
            experience.add_start(episode.state)
        action = self._as_input(episode.action)
        step = episode.state, action, reward, state, terminated, episode.allowed
        experience.add(step, self.generator)
        episode.state, episode.steps = state, episode.steps + 1
        if truncated:
            experience.time_limit = max(experience.time_limit, episode.steps)
        if experience.seen >= self.due:
            self.improve()

    def learn_from(self, log: LoggedSteps) -> None:
        log = log.unshuffled()
        experience, firsts = self.experience, np.flatnonzero(log.starts)
        for state in log.observations[firsts]:
            experience.add_start(state)
        for state, action, *outcome in zip(*log, strict=True):
            experience.add((state, self._as_input(action), *outcome, False), self.generator)
        lengths = np.diff(firsts, append=len(log.rewards))
        was_cut = ~log.terminated[firsts + lengths - 1][:-1]
        if was_cut.any() and np.median(lengths[:-1][was_cut]) >= _SHORTEST_LOGGED_LIMIT:
            experience.time_limit = max(experience.time_limit, int(lengths.max()))
        for _round in range(_OFFLINE_ROUNDS):
            self.improve()

    def model(self, generator: np.random.Generator) -> Model:
        compile_kernels()
        return Model(self.experience, self.inputs, self.actions, self.settings.horizon, generator)

    def improve(self) -> None:
        """One round: learn the effects anew, and evolve the policy on them."""
        model, settings, steps = self.model(self.generator), self.settings, self.experience.steps
        search = Search(model, self.actions.count, self.policy.outputs, settings)
        best, *tried = map(model.units.to_standard, [self.policy, *self.scouts[:-1]])
        best = search.improved(best, tried, settings.effort * _IMAGINED * len(steps) ** 0.5)
        policy = simplified(best, search)
        careful = search.on(model.cautious()).tuned(best, 0.2) if model.has_bad_endings else best
        scouts = [
            *search.variations(best, _SPREADS),
            *search.variations(careful, _SPREADS),
            *search.departures(best),
            search.on(model.curious()).stranger(),
        ]
        imagined = model.returns(model.units.to_standard(policy), model.trial(30)).mean()
        if endings := np.count_nonzero(steps["ended"]):
            curiosity = max(_USUAL_CURIOSITY, 1 / (1 + endings))
        else:  # a goal may be waiting to be found
            curiosity = _HIGH_CURIOSITY if np.ptp(steps["reward"]) else math.inf
        self.policy, self.scouts = policy, list(map(model.units.to_env, scouts))
        self.curiosity = min(1.0, curiosity * min(1, _YOUTH / self.experience.seen))
        self.imagined_return = float(imagined * model.reward_scale)
        self.due = next_round(self.experience.seen)
        for episode in self._episodes.values():
            episode.stretch = 0

    def arrays(self) -> dict[str, np.ndarray]:
        arrays = self.experience.arrays()
        for number, policy in enumerate([self.policy, *self.scouts]):
            arrays[f"weights_{number}"] = policy.weights
            arrays[f"rules_{number}"] = np.array([policy.tests, policy.actions])
        figures = [len(self.scouts), self.due, self.curiosity, self.imagined_return]
        return arrays | {"figures": np.array(figures, float)}

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.experience.restore(arrays)
        scouts, due, self.curiosity, self.imagined_return = map(float, arrays["figures"])
        if scouts == 1 or scouts < 0:
            raise ValueError(f"it has {scouts:g} policies to explore with")
        self.due = int(due)
        self.policy, *self.scouts = (
            self._checked(arrays[f"weights_{number}"], arrays[f"rules_{number}"])
            for number in range(int(scouts) + 1)
        )

    def _checked(self, weights: np.ndarray, rules: np.ndarray) -> Policy:
        """The kernels would read outside their arrays for one that does not fit."""
        tests, actions = map(tuple, rules.astype(int, casting="same_kind").tolist())
        policy = Policy(weights.astype(float), tests, actions, self.policy.outputs)
        rows = sum(tests) + len(tests) * policy.outputs
        if not (
            min(tests) == tests[-1] == 0
            and set(actions) <= set(range(self.actions.count) or [COMPUTED])
            and weights.shape == (rows, len(self.inputs.names) + 1)
            and np.isfinite(weights).all()
        ):
            raise ValueError("its rules do not fit its inputs and actions")
        return policy

    def _as_input(self, action: Any) -> Any:
        """As the effects read it: amounts from -1 to 1, or a 1 among zeros."""
        if isinstance(self.actions, Amounts):
            return (action - self.actions.centre) / self.actions.scale
        return np.arange(self.actions.count) == action
