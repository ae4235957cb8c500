"""ControlLCS: learns what actions do, and evolves a short list of rules on that."""

import copy
import math
import operator
import warnings
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Self

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Discrete

from lcs_agents.base.agent import Agent, Blueprint
from lcs_agents.base.short_policy import ShortPolicy, blank_rules
from lcs_agents.distillation.agreement import agreement
from lcs_agents.distillation.playing import Player
from lcs_agents.encoding.amounts import Amounts, AnyActions, read_actions
from lcs_agents.encoding.entries import LARGEST, Entries
from lcs_agents.envs import size_of, space_of, step_limit
from lcs_agents.envs.wrappers import env_to_play
from lcs_agents.fitting.frame import Frame
from lcs_agents.methods.control import rounds
from lcs_agents.methods.control.effects import EffectList, effects_in_words
from lcs_agents.methods.control.experience import ENDLESS
from lcs_agents.methods.control.learner import ControlLearner
from lcs_agents.methods.control.settings import LEAST_EFFORT, ControlSettings
from lcs_agents.methods.control.stored import learner_arrays, restore_learner
from lcs_agents.short.explanation import Decision
from lcs_agents.short.program import Outcome
from lcs_agents.short.rule_list import RuleList
from lcs_agents.short.rules import Rules
from lcs_agents.short.seen import Seen
from lcs_agents.training.logged import logged_steps
from lcs_agents.training.runners import CHANGING, EnvRunner, Runner, VectorRunner
from lcs_gym import checks

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_INPUTS, MAX_CHOICES, MAX_AMOUNTS = 64, 32, 8
_CHECKED_EPISODES = 20


class ControlLCS(Agent):
    """A few readable rules over real numbers, for discrete or continuous actions.

    It learns a model of the env, and searches for whole policies on episodes that it imagines with
    that. A policy takes over only after it has done better in real episodes.

    Args:
        rules: the policy to start from, as text or the `Path` of a text file.
        guards: likewise, rules that always come first and never change, even while it explores.
        inputs: likewise, derived inputs that its rules may read.
        threads: how many a round may use; None means all cores. They do not change the result.
        encoding: a dict with `names` and `action_names`, in place of the env's own. The other
            arguments are those of `Agent`.
    """

    Settings = ControlSettings
    acts_one_way = True  # `deterministic` changes nothing

    encoding: Entries
    actions: AnyActions
    _made_from: tuple[Any, ...]

    def __init__(
        self,
        *policy_and_env: Any,
        rules: Any = None,
        guards: Any = None,
        inputs: Any = None,
        threads: int | None = None,
        **arguments: Any,
    ) -> None:
        self._texts = {"inputs": inputs, "guards": guards, "rules": rules}
        super().__init__(*policy_and_env, **arguments)
        self.threads = threads

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
        action_masks: Any = None,
    ) -> tuple[np.ndarray, Any]:
        return self._acting().predict(observation, state, episode_start, True, action_masks)

    def decide(self, *arguments: Any, **options: Any) -> Outcome:
        """As `ShortPolicy.decide`."""
        return self._acting().decide(*arguments, **options)

    def explain(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        action_masks: Any = None,
    ) -> Decision:
        return self.compact().explain(observation, state, episode_start, action_masks)

    def export(self, path: str | PathLike[str]) -> Path:
        return self._acting().export(path)

    def plot(
        self, x: str | int | None = None, y: str | int | None = None, ax: "Axes | None" = None
    ) -> "Axes":
        """As `ShortPolicy.plot`."""
        self._remembered()
        return self.compact().plot(x, y, ax)

    def compact(self, max_rules: int | None = None, max_terms: int | None = None) -> ShortPolicy:
        """The policy as a `ShortPolicy`, without all that it was learned from.

        With limits it is simplified on the model. Its `agreement` then compares its return with
        this agent's, on the env if there is one to play.
        """
        with CHANGING:
            learner, steps = self.learner, self.learner.experience.steps
            states = np.vstack([steps["state"], steps["next"][steps["ended"]], steps["next"][-1:]])
            seen = Seen.of(learner.frame.names, states, learner.experience.ranges)
            if max_rules is None and max_terms is None:
                return ShortPolicy.of(self.rules, seen, self)
            model, policy = copy.copy(learner.model()), learner.race.champion.policy
        settings = replace(
            self.settings,
            max_rules=self.settings.max_rules if max_rules is None else max_rules,
            max_terms=self.settings.max_terms if max_terms is None else max_terms,
        )
        own, imagined = rounds.shortened(policy, model, settings, learner.race.price, self.threads)
        short = ShortPolicy.of(self._with_frame(own), seen, self)
        short.agreement = self._compared_with(short) or (
            "is estimated to return {:.4g} against its original's {:.4g}; no real episode has "
            "confirmed that".format(*imagined)
        )
        return short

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

        It imitates the log, and departs from that only with actions that the log supports.
        """
        columns = observations, actions, rewards, next_observations, terminated, truncated
        log = logged_steps(self.entries, self.actions, columns)
        self.learner.learn_from(log, step_limit(self.env))
        self.after_learning()
        return self

    def compile(self) -> Self:
        """Compile the kernels, or load them, so that `learn` need not."""
        spaces = SimpleNamespace(observation_space=Discrete(1), action_space=Discrete(1))
        settings = ControlSettings(effort=LEAST_EFFORT, horizon=1)
        frame = Frame(blank_rules(spaces, None), None, None, None)
        learner = ControlLearner(frame, settings, np.random.default_rng(0))
        learner.begin(0, row := np.zeros(1))
        learner.choose(0, mask := np.ones(1, np.uint8))
        learner.observe(0, row, mask, 0.0, True, False)
        learner.improve()
        return self

    @property
    def rules(self) -> RuleList:
        """The policy. What it prints is exactly what acts."""
        return self._acting().rules

    @property
    def rule_count(self) -> int:
        return len(self.learner.frame.guards) + len(self.learner.race.champion.rules)

    @property
    def has_memory(self) -> bool:
        return self._acting().has_memory

    @property
    def real_return(self) -> float:
        """The mean of the policy's own episodes in training, or NaN if it has had none."""
        returns = self.learner.race.champion.returns
        return sum(returns) / len(returns) if returns else math.nan

    @property
    def imagined_return(self) -> float:
        """What the model expects of those same episodes, or else of any; NaN before any round."""
        champion = self.learner.race.champion
        return float(np.mean(champion.expected or champion.imagined))

    @property
    def threads(self) -> int | None:
        return self.learner.threads

    @threads.setter
    def threads(self, count: int | None) -> None:
        self.learner.threads = None if count is None else checks.whole_number("threads", count, 1)

    def __repr__(self) -> str:
        parts = [super().__repr__()[:-1]]
        if not math.isnan(self.real_return):
            parts.append(f"real return {self.real_return:.4g}")
        if not math.isnan(self.imagined_return):
            note = ", an estimate that no real episode has confirmed" * math.isnan(self.real_return)
            parts.append(f"imagined return {self.imagined_return:.4g}{note}")
        return "; ".join(parts) + ">"

    @property
    def n_updates(self) -> int:
        """How many rounds of learning there have been."""
        return self.learner.rounds

    @property
    def effects(self) -> EffectList:
        """What the remembered steps say of change, reward and ending, as rounded rules."""
        with CHANGING:
            steps = self._remembered().copy()
        return effects_in_words(steps, self.learner.frame.names, self.actions)

    # What `Agent` asks for:

    def design(self, env: Any, settings: Any, encoding: Any) -> Blueprint:
        if not 0 < (count := size_of(space_of(env, "observation_space"))) <= MAX_INPUTS:
            raise ValueError(
                f"the observation has {count:,} numbers, and ControlLCS reads 1 to {MAX_INPUTS}. "
                "For an image or many sensors, use an ObservationWrapper to extract a few "
                "features, such as positions and speeds"
            )
        blank = blank_rules(env, encoding)
        _check_actions(blank.actions, space_of(env, "action_space"))
        return Blueprint(settings, blank.entries, blank.actions)

    @classmethod
    def read_blueprint(cls, settings: Any, header: Mapping[str, Any]) -> Blueprint:
        entries = Entries.from_json(header["encoding"])
        return Blueprint(settings, entries, read_actions(header["actions"]))

    def build(self) -> None:
        frame = Frame(RuleList(self.entries, self.actions), **self._texts)
        if len(frame.columns) > 2 * MAX_INPUTS:
            raise ValueError(f"with the derived inputs there are over {2 * MAX_INPUTS}; use fewer")
        if len(frame.start) > self.settings.max_rules:
            raise ValueError(
                f"rules has {len(frame.start)} rules, and max_rules is {self.settings.max_rules}; "
                "raise that, or give those that must not change as guards="
            )
        terms = [len(each.left.terms) for rule in frame.start for each in rule.conditions]
        if max(terms, default=0) > (self.settings.max_terms or math.inf):
            raise ValueError(
                f"rules has a condition of {max(terms)} terms, and max_terms is "
                f"{self.settings.max_terms}; raise that, or name their sum in inputs="
            )
        self.learner = ControlLearner(frame, self.settings, self.generator)
        self._texts, self._made_from = frame.texts(), ()

    def reseed(self) -> None:
        self.learner.generator = self.generator

    def apply_settings(self) -> None:
        self.learner.settings = self.settings

    def new_runner(self, env: Any, seed: int) -> Runner:
        self.learner.experience.assumed_limit = min(step_limit(env) or ENDLESS, ENDLESS)
        kind = EnvRunner if isinstance(env, gym.Env) else VectorRunner
        return kind(env, self.learner, self, seed)

    def own_log(self) -> dict[str, float]:
        figures = {"real_return": self.real_return, "imagined_return": self.imagined_return}
        return {f"train/{name}": value for name, value in figures.items() if not math.isnan(value)}

    def after_learning(self) -> None:
        if self.learner.experience.seen and self.learner.race.champion.is_baseline:
            start = "those that it was given" if self.learner.frame.start else "a constant action"
            warnings.warn(
                f"ControlLCS has not yet found rules that do better than {start}, and so keeps "
                "to that; let it learn from more steps",
                stacklevel=3,
            )

    def arrays(self) -> dict[str, np.ndarray]:
        texts = {f"given_{name}": np.array(text) for name, text in self._texts.items()}
        return super().arrays() | learner_arrays(self.learner) | texts

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        super().restore(arrays)
        self._texts = {name: str(arrays.get(f"given_{name}", "")) or None for name in self._texts}
        self.build()
        restore_learner(self.learner, arrays)

    def _change(self, changes: dict[str, Any], custom_objects: Mapping[str, Any]) -> None:
        self.threads = changes.pop("threads", None)  # they suit a machine, so no file has them
        super()._change(changes, custom_objects)

    def _acting(self) -> ShortPolicy:
        """It is made anew only when something has changed."""
        own = self.learner.race.champion.rules
        made_from = own, self.masks.bans(self.encoding), self.encoding, self.actions
        if not self._made_from or not all(map(operator.is_, made_from, self._made_from)):
            self._short, self._made_from = ShortPolicy.of(self._with_frame(own)), made_from
        return self._short

    def _with_frame(self, own: Rules) -> RuleList:
        frame = self.learner.frame
        rules = replace(frame.rules(own), entries=self.encoding)
        return rules.obeying(self.masks.bans(self.encoding), fixed=len(frame.guards))

    def _compared_with(self, short: ShortPolicy) -> str:
        """Empty if there is no env to play."""
        if self.env is None or (env := env_to_play(self.env, self.entries.own_units)) is None:
            return ""
        with Player(env, self, self.learner.frame, seed=0).borrowed() as player:
            return agreement(player, short.rules, "original", _CHECKED_EPISODES)

    def _remembered(self) -> np.ndarray:
        if not len(steps := self.learner.experience.steps):
            raise ValueError("this agent has seen no step yet; call learn or learn_from first")
        return steps


def _check_actions(actions: AnyActions, space: gym.Space) -> None:
    if not isinstance(actions, Amounts):
        if actions.count > MAX_CHOICES:
            raise ValueError(
                f"the action space {space} has {actions.count} actions, and ControlLCS chooses "
                f"among {MAX_CHOICES}. If they are amounts, offer a Box through an ActionWrapper"
            )
    elif not ((actions.scale > 0) & (np.abs([actions.low, actions.high]) < LARGEST)).all():
        raise ValueError(
            f"each amount of the action space {space} must lie between two different finite "
            "bounds; declare those"
        )
    elif len(actions.names) > MAX_AMOUNTS:
        raise ValueError(
            f"the action has {len(actions.names)} numbers, and ControlLCS computes 1 to "
            f"{MAX_AMOUNTS}. Use an ActionWrapper to drive them from fewer"
        )
