"""ControlLCS: learns what actions do, and evolves a short list of rules on that."""

import math
import operator
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import gymnasium as gym
import numpy as np

from lcs_agents.base.agent import Agent, Blueprint
from lcs_agents.base.short_policy import ShortPolicy, blank_rules
from lcs_agents.encoding.amounts import Amounts, AnyActions, read_actions
from lcs_agents.encoding.entries import LARGEST, Entries
from lcs_agents.envs import size_of, space_of, step_limit
from lcs_agents.methods.control.effects import EffectList, effects_in_words
from lcs_agents.methods.control.frame import Frame
from lcs_agents.methods.control.learner import ControlLearner
from lcs_agents.methods.control.model import compile_kernels
from lcs_agents.methods.control.settings import ControlSettings
from lcs_agents.short.explanation import Decision
from lcs_agents.short.program import Outcome
from lcs_agents.short.rule_list import RuleList
from lcs_agents.short.seen import Seen
from lcs_agents.training.logged import logged_steps
from lcs_agents.training.runners import CHANGING, EnvRunner, Runner, VectorRunner

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_INPUTS, MAX_CHOICES, MAX_AMOUNTS = 64, 32, 8


class ControlLCS(Agent):
    """A few readable rules over real numbers, for discrete or continuous actions.

    It learns the effects of actions as rules with computed predictions, and evolves whole policies
    on episodes that it imagines with them, as a Pittsburgh classifier system does on the env.

    Args:
        rules: the policy to start from, as text or the `Path` of a text file.
        guards: likewise, rules that always come first and never change, even while it explores.
        inputs: likewise, derived inputs that its rules may read.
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
        **arguments: Any,
    ) -> None:
        self._texts = {"inputs": inputs, "guards": guards, "rules": rules}
        super().__init__(*policy_and_env, **arguments)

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

    def compact(self) -> ShortPolicy:
        """The policy as it is now, without all that it was learned from."""
        with CHANGING:
            seen = Seen.of(
                self.learner.frame.names,
                self.learner.experience.steps["state"],
                self.learner.experience.ranges,
            )
            return ShortPolicy.of(self.rules, seen, self)

    def learn_from(
        self,
        observations: Any,
        actions: Any,
        rewards: Any,
        next_observations: Any,
        terminated: Any,
        truncated: Any = None,
    ) -> Self:
        """Learn from logged steps, a row for each. No env step is taken or counted."""
        columns = observations, actions, rewards, next_observations, terminated, truncated
        log = logged_steps(self.entries, self.actions, columns)
        with CHANGING:
            self.learner.learn_from(log, step_limit(self.env))
        return self

    def compile(self) -> Self:
        """Compile the kernels, or load them, so that `learn` need not."""
        compile_kernels()
        return self

    @property
    def rules(self) -> RuleList:
        """The policy. What it prints is exactly what acts."""
        return self._acting().rules

    @property
    def rule_count(self) -> int:
        return len(self.learner.frame.guards) + len(self.learner.rules)

    @property
    def has_memory(self) -> bool:
        return self._acting().has_memory

    @property
    def n_updates(self) -> int:
        """How many rounds of learning there have been."""
        return self.learner.rounds

    @property
    def effects(self) -> EffectList:
        """What the remembered steps say of change, reward and ending, as rounded rules."""
        with CHANGING:
            self._remembered()
            model = self.learner.model(np.random.default_rng(0))
        return effects_in_words(model, self.learner.frame.names, self.actions)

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
        self.learner = ControlLearner(frame, self.settings, self.generator)
        self._texts, self._made_from = frame.texts(), ()

    def reseed(self) -> None:
        self.learner.generator = self.generator

    def apply_settings(self) -> None:
        self.learner.settings = self.settings

    def new_runner(self, env: Any, seed: int) -> Runner:
        kind = EnvRunner if isinstance(env, gym.Env) else VectorRunner
        return kind(env, self.learner, self, seed)

    def own_log(self) -> dict[str, float]:
        imagined = self.learner.imagined_return
        return {} if math.isnan(imagined) else {"train/imagined_return": imagined}

    def arrays(self) -> dict[str, np.ndarray]:
        texts = {f"given_{name}": np.array(text) for name, text in self._texts.items()}
        return super().arrays() | self.learner.arrays() | texts

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        super().restore(arrays)
        self._texts = {name: str(arrays.get(f"given_{name}", "")) or None for name in self._texts}
        self.build()
        self.learner.restore(arrays)

    def _acting(self) -> ShortPolicy:
        """It is made anew only when something has changed."""
        learner = self.learner
        made_from = learner.rules, self.masks.bans(self.encoding), self.encoding, self.actions
        if not self._made_from or not all(map(operator.is_, made_from, self._made_from)):
            rules = replace(learner.frame.rules(learner.rules), entries=self.encoding)
            rules = rules.obeying(made_from[1], fixed=len(learner.frame.guards))
            self._short, self._made_from = ShortPolicy.of(rules), made_from
        return self._short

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
