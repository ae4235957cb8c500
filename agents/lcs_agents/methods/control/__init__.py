"""ControlLCS: learns what actions do, and evolves a short list of rules on that."""

import math
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import gymnasium as gym
import numpy as np

from lcs_agents.base.agent import Agent, Blueprint
from lcs_agents.methods.control.actions import (
    AnyActions,
    control_actions,
    moved_actions,
    read_actions,
)
from lcs_agents.methods.control.effects import EffectList, effects_in_words
from lcs_agents.methods.control.explanation import Decision, decision
from lcs_agents.methods.control.export import source
from lcs_agents.methods.control.inputs import Inputs, inputs_for
from lcs_agents.methods.control.learner import ControlLearner
from lcs_agents.methods.control.model import compile_kernels
from lcs_agents.methods.control.plot import draw_rules
from lcs_agents.methods.control.rules import RuleList
from lcs_agents.methods.control.settings import ControlSettings
from lcs_agents.storage.atomic import write_text
from lcs_agents.training.logged import logged_steps
from lcs_agents.training.runners import CHANGING, EnvRunner, Runner, VectorRunner

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class ControlLCS(Agent):
    """A few readable rules over real numbers, for discrete or continuous actions.

    It learns the effects of actions as rules with computed predictions, and evolves whole policies
    on episodes that it imagines with them, as a Pittsburgh classifier system does on the env.

    `encoding` is a dict with `names`, one for each entry of the observation, and `action_names`.
    """

    Settings = ControlSettings
    acts_one_way = True  # `deterministic` changes nothing

    encoding: Inputs
    actions: AnyActions
    _listed: tuple[Any, RuleList] | None

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
        action_masks: Any = None,
    ) -> tuple[np.ndarray, None]:
        """The action for one observation or a batch. There is no memory, and no chance."""
        rows, is_batch = self.encoding.batch(observation)
        chosen = map(self.rules.act, rows.tolist(), self._allowed(action_masks, len(rows)))
        actions = self.actions.to_env_batch(list(chosen))
        return (actions if is_batch else actions[0]), None

    def explain(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        action_masks: Any = None,
    ) -> Decision:
        """Which rule acts, and why those before it do not."""
        values = self.encoding.one(observation).tolist()
        return decision(self.rules, values, self._allowed(action_masks, 1)[0])

    def learn_from(
        self, observations: Any, actions: Any, rewards: Any, next_observations: Any, terminated: Any
    ) -> Self:
        """Learn from logged steps, in the order in which they happened. No env step is taken."""
        columns = observations, actions, rewards, next_observations, terminated
        log = logged_steps(self.encoding.batch, self.actions.from_env, *columns)
        with CHANGING:
            self.learner.learn_from(log)
        return self

    def export(self, path: str | PathLike[str]) -> Path:
        """Write the rules as a Python file with `act(obs, action_masks=None)` and no imports."""
        write_text(path, source(self.rules, self.encoding))
        return Path(path)

    def plot(
        self, x: str | int | None = None, y: str | int | None = None, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw the action over two inputs, by name or number; by default, those that weigh most."""
        return draw_rules(self.rules, self._remembered()["state"], (x, y), ax)

    def compile(self) -> Self:
        """Compile the kernels, or load them, so that `learn` need not."""
        compile_kernels()
        return self

    @property
    def rules(self) -> RuleList:
        """The policy. What it prints is exactly what acts."""
        policy = self.learner.policy
        if self._listed is None or self._listed[0] is not policy:
            self._listed = policy, self.learner.rules_of(policy)
        return self._listed[1]

    @property
    def rule_count(self) -> int:
        return len(self.learner.policy.tests)

    @property
    def effects(self) -> EffectList:
        """What the remembered steps say of change, reward and ending, as rounded rules."""
        with CHANGING:
            self._remembered()
            model = self.learner.model(np.random.default_rng(0))
        return effects_in_words(model, self.encoding.names, self.actions)

    # What `Agent` asks for:

    def design(self, env: Any, settings: Any, encoding: Any) -> Blueprint:
        options = {"names": encoding.names} if isinstance(encoding, Inputs) else encoding or {}
        if not isinstance(options, Mapping) or options.keys() - {"names", "action_names"}:
            raise ValueError(
                f"encoding is {encoding!r:.80}; ControlLCS reads numbers as they are, and takes "
                "only a dict with 'names' and 'action_names'"
            )
        inputs = inputs_for(env, options.get("names"))
        return Blueprint(settings, inputs, control_actions(env, options.get("action_names")))

    @classmethod
    def read_blueprint(cls, settings: Any, header: Mapping[str, Any]) -> Blueprint:
        inputs = Inputs.from_json(header["encoding"])
        return Blueprint(settings, inputs, read_actions(header["actions"]))

    def build(self) -> None:
        self.learner = ControlLearner(self.encoding, self.actions, self.settings, self.generator)
        self._listed = None

    def reseed(self) -> None:
        self.learner.generator = self.generator

    def apply_settings(self) -> None:
        self.learner.settings = self.settings

    def move_to(self, env: Any) -> None:
        moved = self.encoding.moved_to(env), moved_actions(self.actions, env)
        self.encoding, self.actions = self.learner.inputs, self.learner.actions = moved

    def new_runner(self, env: Any, seed: int) -> Runner:
        kind = EnvRunner if isinstance(env, gym.Env) else VectorRunner
        return kind(env, self.learner, self.actions, seed)

    def own_log(self) -> dict[str, float]:
        imagined = self.learner.imagined_return
        return {} if math.isnan(imagined) else {"train/imagined_return": imagined}

    def arrays(self) -> dict[str, np.ndarray]:
        return self.learner.arrays()

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.learner.restore(arrays)

    def _remembered(self) -> np.ndarray:
        if not len(steps := self.learner.experience.steps):
            raise ValueError("this agent has seen no step yet; call learn or learn_from first")
        return steps

    def _allowed(self, action_masks: Any, count: int) -> Any:
        if action_masks is None:
            return [None] * count
        allowed = self.actions.allowed(action_masks).reshape(-1, self.actions.count)
        if len(allowed) not in (1, count):
            raise ValueError(f"there are {len(allowed)} action masks for {count} observations")
        return np.broadcast_to(allowed, (count, self.actions.count))
