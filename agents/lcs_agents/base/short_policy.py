"""A short ordered list of rules: typed, compacted from an agent, or learned by ControlLCS."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import gymnasium as gym
import numpy as np

from lcs_agents.base.policy import Policy, carried_over
from lcs_agents.encoding import Encoding
from lcs_agents.encoding.amounts import any_actions, read_actions
from lcs_agents.encoding.entries import Entries
from lcs_agents.encoding.wrappers import entries_of
from lcs_agents.envs import as_env, has_spaces_alone
from lcs_agents.evaluation import Evaluator
from lcs_agents.evaluation.recording import record
from lcs_agents.fitting.clauses import stored_rules
from lcs_agents.short.c_export import c_source
from lcs_agents.short.explanation import Decision, decision
from lcs_agents.short.parsing import parse_policy
from lcs_agents.short.plot import draw_rules
from lcs_agents.short.program import Outcome
from lcs_agents.short.python_export import python_source
from lcs_agents.short.rule_list import RuleList
from lcs_agents.short.seen import Seen
from lcs_agents.storage.atomic import write_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class ShortPolicy(Policy):
    """An ordered list of `rules`, of which the first that applies acts.

    Args:
        env: an id, an env, or anything with `observation_space` and `action_space`.
        rules: the text of the rules, or the `Path` of a file that holds it.
        encoding: a dict with `names` and `action_names`, in place of the env's own.

    Attributes:
        seen: what the inputs were like while it was made, or None if it was typed.
    """

    IS_COMPLETE = True
    acts_one_way = True  # `deterministic` changes nothing
    seen: Seen | None = None
    _origin = ""  # the class that it was made by, whose `load` opens it too

    def __init__(self, env: Any, rules: Any, encoding: Any = None) -> None:
        made = env if has_spaces_alone(env) else as_env(env)
        known = blank_rules(made, rules.entries if isinstance(rules, RuleList) else encoding)
        if isinstance(rules, RuleList):
            known = replace(known, actions=rules.actions.moved_to(made))
        self._use(parse_policy(rules, known))
        self._attach(made, env)

    @classmethod
    def of(cls, rules: RuleList, seen: Seen | None = None, maker: Policy | None = None) -> Self:
        """With rules that need no reading, on the env of the policy that made them."""
        policy = cls.__new__(cls)
        policy._use(rules)
        policy.seen = seen
        if maker is not None:
            policy.env, policy.env_recipe = maker.env, maker.env_recipe
            policy._origin = type(maker).__name__
        return policy

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
        action_masks: Any = None,
    ) -> tuple[np.ndarray, Any]:
        """The action for one observation or a batch, and the memory to pass to the next call."""
        rows, is_batch = self.encoding.batch(observation)
        outcome, state = self._act(rows, state, episode_start, action_masks)
        actions = self.actions.to_env_batch(outcome.actions)
        return (actions if is_batch else actions[0]), state

    def decide(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        action_masks: Any = None,
    ) -> Outcome:
        """As `predict` for one observation, with the acting rule and the value of each input."""
        rows = self.encoding.one(observation)[None]
        return self._act(rows, state, episode_start, action_masks)[0]

    def explain(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        action_masks: Any = None,
    ) -> Decision:
        """Which rule acts, why those before it do not, and which inputs are out of the ordinary."""
        outcome = self.decide(observation, state, episode_start, action_masks)
        action = self.actions.to_env_batch(outcome.actions)[0]
        return decision(self.rules, outcome, action, self.seen)

    def export(self, path: str | PathLike[str]) -> Path:
        """Write the rules as Python or C, by the file's suffix."""
        path = Path(path)
        if path.suffix.lower() not in (".py", ".c"):
            raise ValueError(f"export cannot write {path.name!r}; its name must end in .py or .c")
        is_c = path.suffix.lower() == ".c"
        write_text(path, c_source(self.rules, path.stem) if is_c else python_source(self.rules))
        return path

    def plot(
        self, x: str | int | None = None, y: str | int | None = None, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw the action over two inputs, by name or number; by default, those that weigh most.

        Without a sample of what it has seen, it plays its env for one, and puts the env back.
        """
        seen = self.seen if self.seen and len(self.seen.sample) else None
        if seen is None and isinstance(self.env, gym.Env):
            evaluator = Evaluator(self.env)
            played = record(self, evaluator, evaluator.resets(exact=False))
            seen = Seen.of(self.rules.input_names, played.inputs)
        return draw_rules(self.rules, seen, (x, y), ax)

    @property
    def rules(self) -> RuleList:
        """What they print is exactly what acts, and reads back as the same policy."""
        return self._rules

    @property
    def rule_count(self) -> int:
        return len(self.rules)

    @property
    def has_memory(self) -> bool:
        return self.rules.compiled.memory_size > 1

    def __repr__(self) -> str:
        summary = f"ShortPolicy with {self.rule_count} rules"
        return f"<{summary}; {self.agreement}>" if self.agreement else f"<{summary}>"

    # What `Policy` asks for:

    def read_through(self, entries: Entries) -> None:
        self._use(replace(self.rules, entries=entries))

    def move_to(self, env: Any) -> None:
        super().move_to(env)
        self.actions = replace(self.actions, names=self.rules.actions.names)
        self._use(replace(self.rules, entries=self.encoding, actions=self.actions))

    def arrays(self) -> dict[str, np.ndarray]:
        return self.seen.arrays() if self.seen else {}

    @classmethod
    def from_saved(cls, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        actions = read_actions(header["actions"])
        if "runs" in arrays:  # version 2 held runs of a bit encoding's levels
            policy = cls.of(stored_rules(Encoding.from_json(header["encoding"]), actions, arrays))
        else:
            known = RuleList(Entries.from_json(header["encoding"]), actions)
            seen = Seen.from_arrays(arrays) if arrays else None
            policy = cls.of(parse_policy(str(header["rules"]), known), seen)
        policy._origin = str(header["formerly"])
        return policy

    def _header(self) -> dict[str, Any]:
        return super()._header() | {"rules": str(self.rules), "formerly": self._origin}

    def _use(self, rules: RuleList) -> None:
        self._rules, self.encoding, self.actions = rules, rules.entries, rules.actions

    def _act(
        self, rows: np.ndarray, state: Any, episode_start: Any, action_masks: Any
    ) -> tuple[Outcome, Any]:
        compiled, allowed = self._rules.compiled, self._allowed(action_masks, len(rows))
        if compiled.memory_size == 1:
            return compiled.act(rows, allowed), None
        memories = carried_over(state, episode_start, np.zeros((len(rows), compiled.memory_size)))
        return compiled.act(rows, allowed, memories), (memories,)


def blank_rules(env: Any, encoding: Any) -> RuleList:
    """No rules yet, for that env. `encoding` has the names, or is another policy's."""
    encoding = encoding.entries if isinstance(encoding, Encoding) else encoding
    encoding = {"names": encoding.names} if isinstance(encoding, Entries) else encoding
    options = {} if encoding is None else encoding
    if not isinstance(options, Mapping) or options.keys() - {"names", "action_names"}:
        raise ValueError(
            f"encoding is {encoding!r:.80}; a short policy reads numbers as they are, and takes "
            "only a dict with 'names' and 'action_names'"
        )
    entries = entries_of(env, options.get("names"))
    return RuleList(entries, any_actions(env, options.get("action_names")))
