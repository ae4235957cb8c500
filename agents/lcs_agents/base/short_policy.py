"""The agent that `compact(max_rules=N)` returns."""

import copy
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from lcs_agents.base import settings as base
from lcs_agents.base.agent import Agent, Blueprint
from lcs_agents.encoding import Encoding, moved_encoding
from lcs_agents.encoding.actions import Actions
from lcs_agents.envs import recipe_of
from lcs_agents.rules.explanation import Explanation
from lcs_agents.rules.export import export_list
from lcs_agents.rules.ordered import RuleList
from lcs_agents.rules.rule import RuleSet


class ShortPolicy(Agent):
    """An ordered list of `rules`, of which the first that applies acts. It does not learn."""

    Settings = base.Settings

    @classmethod
    def of(cls, original: Agent, rules: RuleList, agreement: str) -> Self:
        blueprint = Blueprint(cls.Settings(), copy.deepcopy(original.encoding), original.actions)
        policy = cls(blueprint, seed=original.seed)
        policy.rules, policy.agreement, policy._origin = rules, agreement, type(original).__name__
        policy.env, policy.env_recipe = original.env, original.env_recipe
        policy.num_timesteps = original.num_timesteps
        return policy

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
        action_masks: Any = None,
    ) -> tuple[np.ndarray, None]:
        """The action for one observation or a batch. It is never random, and there is no state."""
        bits, batched = self.encoding.encode_batch(observation)
        indices = self.rules.choose(bits, self._allowed(action_masks, len(bits)))
        actions = self.actions.to_env_batch(indices)
        return (actions if batched else actions[0]), None

    def explain(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        action_masks: Any = None,
    ) -> Explanation:
        """Which rule acts."""
        bits, rules = self.encoding.encode(observation)[None], self.rules
        masks = self._allowed(action_masks, 1)
        (place,), (index,) = rules.deciders(bits, masks), rules.choose(bits, masks)
        reason = f"Every rule that applies is masked, so '{self.actions.names[index]}' is taken."
        if place < len(rules):
            reason = f"Rule {place + 1} is the first to apply: {rules.describe(rules[place])}."
        action, voters = self.actions.to_env_batch(index), RuleSet([], rules.features, self.actions)
        return Explanation("".join(map(str, bits[0])), action, {}, voters, reason)

    def export(self, path: str | PathLike[str]) -> Path:
        """Write a Python file whose `act(obs, action_masks=None)` acts as `predict` does."""
        return export_list(self.rules, self.encoding, path)

    def learn(self, *arguments: Any, **options: Any) -> Self:
        raise ValueError(
            "a short policy does not learn; train its original, and compact that again"
        )

    @property
    def rule_count(self) -> int:
        return len(self.rules)

    @property
    def has_memory(self) -> bool:
        return False

    # What `Agent` asks for:

    def design(self, env: Any, settings: Any, encoding: Any) -> Blueprint:
        raise ValueError("a ShortPolicy is made by a trained agent's compact(max_rules=N)")

    @classmethod
    def read_blueprint(cls, settings: Any, header: Mapping[str, Any]) -> Blueprint:
        encoding = Encoding.from_json(header["encoding"])
        return Blueprint(settings, encoding, Actions.from_json(header["actions"]))

    def build(self) -> None:
        self.rules, self._origin = RuleList([], self.encoding.features, self.actions), ""

    def move_to(self, env: Any) -> None:
        self.encoding, self.actions = moved_encoding(self.encoding, env), self.actions.moved_to(env)
        self.rules = RuleList(
            self.rules, self.encoding.features, self.actions, self.rules.has_masks
        )

    def arrays(self) -> dict[str, np.ndarray]:
        return self.rules.arrays() | {"origin": np.array(self._origin)}

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.rules, self._origin = self.rules.restored(arrays), str(arrays["origin"])

    def _header(self) -> dict[str, Any]:
        return super()._header() | {"formerly": self._origin}  # so that class's `load` opens it

    def _attach(self, env: Any, seed: int | None) -> None:
        self.env, self._vec_env, self.env_recipe = env, None, recipe_of(env)

    def _allowed(self, action_masks: Any, rows: int) -> np.ndarray:
        if action_masks is None:
            return np.ones((rows, self.actions.count), bool)
        masks = np.atleast_2d(self.actions.allowed(action_masks))
        if masks.shape[:-1] not in ((1,), (rows,)):
            raise ValueError(f"there are {len(masks)} action masks, for {rows} observations")
        return np.broadcast_to(masks, (rows, self.actions.count))
