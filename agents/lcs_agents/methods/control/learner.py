"""Acting in the env, remembering the steps, and now and then finding a better policy."""

import math
from collections.abc import Mapping
from itertools import count
from typing import Any

import numpy as np

from lcs_agents.encoding.amounts import Amounts, AnyActions
from lcs_agents.methods.control.evolution import Search
from lcs_agents.methods.control.experience import Experience
from lcs_agents.methods.control.frame import Frame
from lcs_agents.methods.control.model import Model, compile_kernels
from lcs_agents.methods.control.policy import Policy, as_rules, as_table
from lcs_agents.methods.control.scouting import Episode
from lcs_agents.methods.control.settings import ControlSettings
from lcs_agents.methods.control.simplifying import simplified
from lcs_agents.short.parsing import parse_policy
from lcs_agents.short.rules import COMPUTED
from lcs_agents.training.logged import LoggedSteps

_FIRST_ROUNDS = (250, 500, 750)
_LADDER = (1000, 1250, 1600, 2000, 2500, 3200, 4000, 5000, 6400, 8000)
_LONGEST_WAIT = 50_000
_IMAGINED = 30_000  # in a round, times the square root of the steps that are remembered
_YOUTH = 5000  # steps after which the curious policy is used less and less
_USUAL_CURIOSITY, _HIGH_CURIOSITY = 0.03, 0.3
_SPREADS = (0, 0.02)  # more noise fills the memory with failures that no good policy meets
_OFFLINE_ROUNDS = 4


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
        frame: Frame,
        settings: ControlSettings,
        generator: np.random.Generator,
    ) -> None:
        actions: AnyActions = frame.guards.actions
        self.frame, self.actions, width = frame, actions, len(frame.columns)
        self.settings, self.generator = settings, generator
        self.experience = Experience(settings.buffer_size, width, len(actions.names), actions.count)
        if isinstance(actions, Amounts):
            weights = np.column_stack([np.zeros((len(actions.low), width)), actions.centre])
            self.policy = Policy(weights, (0,), (COMPUTED,), len(weights))
        else:
            first = int(generator.integers(actions.count))
            self.policy = Policy(np.zeros((0, width + 1)), (0,), (first,), 0)
        self.rules = frame.start or tuple(as_rules(self.policy, frame.columns, actions))
        self.policy = as_table(self.rules, frame.columns) if frame.start else self.policy
        self.scouts: list[Policy] = [self.policy] * 2 if frame.start else []
        self.guards, self.rounds = frame.over_states(()), 0
        self.due, self.curiosity, self.imagined_return = next_round(0), 1.0, math.nan
        self._episodes: dict[int, Episode] = {}

    def open_streams(self, count: int) -> None:
        self._episodes = {}

    def prepare(self) -> None:
        pass

    def begin(self, stream: int, row: np.ndarray) -> None:
        state = self.frame.state(row, memory := self.frame.new_memory())
        self._episodes[stream] = Episode(state, memory, self.actions.count, self.guards)

    def choose(self, stream: int, mask: np.ndarray) -> Any:
        episode, generator = self._episodes[stream], self.generator
        if episode.stretch <= 0 and self.scouts:
            is_curious = generator.random() < self.curiosity
            scout = self.scouts[-1 if is_curious else generator.integers(len(self.scouts) - 1)]
            rules = as_rules(scout, self.frame.columns, self.actions)
            episode.follow(self.frame.over_states(rules), is_curious, generator)
        return self.actions.to_env(episode.choose(self.actions, mask, generator))

    def observe(
        self,
        stream: int,
        row: np.ndarray,
        mask: np.ndarray,
        reward: float,
        terminated: bool,
        truncated: bool,
    ) -> None:
        episode, experience = self._episodes[stream], self.experience
        state = self.frame.state(row, episode.memory, episode.action)
        if not episode.steps:
            experience.add_start(episode.state)
        action = self._as_input(episode.action)
        step = episode.state, action, reward, state, terminated, episode.allowed
        experience.add(step, self.generator)
        episode.state, episode.steps = state, episode.steps + 1
        experience.add_length(episode.steps, truncated)
        if experience.seen >= self.due:
            self.improve()

    def learn_from(self, log: LoggedSteps, time_limit: int | None) -> None:
        """`time_limit` is the env's, if it declares one."""
        log, experience, frame = log.unshuffled(), self.experience, self.frame
        for step, begins_run in zip(
            map(LoggedSteps._make, zip(*log, strict=True)), log.starts, strict=True
        ):
            if begins_run:
                state = frame.state(step.observations, memory := frame.new_memory())
            following = frame.state(step.next_observations, memory, step.actions)
            if begins_run:
                experience.add_start(state)
            action = self._as_input(step.actions)
            experience.add(
                (state, action, step.rewards, following, step.terminated, False), self.generator
            )
            state = following
        experience.add_length(*log.episode_length(time_limit))
        for _round in range(_OFFLINE_ROUNDS):
            self.improve()

    def model(self, generator: np.random.Generator) -> Model:
        compile_kernels()
        return Model(
            self.experience, self.frame.facts, self.actions, self.settings.horizon, generator
        )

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
        self.rules = tuple(as_rules(policy, self.frame.columns, self.actions))
        self.rounds += 1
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
        return arrays | {
            "figures": np.array(figures, float),
            "rounds": np.array(self.rounds),
            "policy": np.array(str(self.frame.rules(self.rules))),
        }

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
        self.rounds = int(arrays.get("rounds", scouts > 0))
        self.rules = tuple(as_rules(self.policy, self.frame.columns, self.actions))
        if "policy" in arrays:
            self.rules = parse_policy(str(arrays["policy"]), self.frame.guards).rules[
                len(self.frame.guards) :
            ]

    def _checked(self, weights: np.ndarray, rules: np.ndarray) -> Policy:
        """The kernels would read outside their arrays for one that does not fit."""
        tests, actions = map(tuple, rules.astype(int, casting="same_kind").tolist())
        policy = Policy(weights.astype(float), tests, actions, self.policy.outputs)
        rows = sum(tests) + len(tests) * policy.outputs
        if not (
            min(tests) == tests[-1] == 0
            and set(actions) <= set(range(self.actions.count) or [COMPUTED])
            and weights.shape == (rows, len(self.frame.columns) + 1)
            and np.isfinite(weights).all()
        ):
            raise ValueError("its rules do not fit its inputs and actions")
        return policy

    def _as_input(self, action: Any) -> Any:
        """As the effects read it: amounts from -1 to 1, or a 1 among zeros."""
        if isinstance(self.actions, Amounts):
            return (action - self.actions.centre) / self.actions.scale
        return np.arange(self.actions.count) == action
