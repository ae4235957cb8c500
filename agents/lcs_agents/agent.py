"""What every classifier system offers: learn, predict, rules, explain, compact, save and load."""

import copy
import os
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self

import gymnasium as gym
import numpy as np

from lcs_agents import compaction, rule_arrays, saving
from lcs_agents import settings as base
from lcs_agents.actions import Actions, actions_for
from lcs_agents.compiled_training import TaskRunner, world_of
from lcs_agents.encoding import Encoding, as_encoding, moved_encoding
from lcs_agents.engine.chance import new_rng
from lcs_agents.engine.core import Engine
from lcs_agents.engine.experience import Experience
from lcs_agents.engine.state import Method
from lcs_agents.engine.streams import Layout
from lcs_agents.envs import as_env, recipe_of
from lcs_agents.explanation import Explanation, explain
from lcs_agents.features import Feature
from lcs_agents.memory_features import with_memory
from lcs_agents.pipeline import Model
from lcs_agents.rule_files import RuleSource, check_figures, parse_rules
from lcs_agents.rules import Rule, RuleSet
from lcs_agents.training import EnvRunner, VectorRunner
from lcs_gym import checks

_STEPS_BEFORE_WARNING = 200


class Agent(Model):
    """A classifier system. A subclass names its settings and its kernels.

    Args:
        env: an id, a Gymnasium Env or vector env, or an SB3 VecEnv. The name of an SB3 policy may
            come before it, as in `XCS("MlpPolicy", env)`; that and `device` are ignored.
        seed: for the agent's own random numbers, and for the env's first reset.
        preset: the name of a set of published settings.
        rules: the rules to start from: texts, `Rule`s, or the path of a rule file.
        encoding: an `Encoding`, or a dict of arguments for `encoding_for`.
        verbose: 1 prints Stable-Baselines3's log while learning.
        tensorboard_log: a folder for that log.
        settings: fields of the class's `Settings`.

    Attributes:
        agreement: on an agent from `compact`, the inputs on which it acts as its original does.
        env_recipe: the env's id and options, if those are all that it takes to make it again.
    """

    Settings: ClassVar[type[base.Settings]]
    #: How the `vote_of` an action's matching rules are combined: "max", "sum" or, weighted by
    #: fitness, "mean". The action with the highest result is taken; the lowest among equals.
    VOTING: ClassVar[str]
    NEEDS_POSITIVE_REWARD: ClassVar[bool] = False
    ANTICIPATES: ClassVar[bool] = False

    settings: Any
    encoding: Encoding
    actions: Actions
    features: tuple[Feature, ...]
    bit_names: tuple[str, ...]
    _shape: Layout
    _engine: Engine

    def __init__(
        self,
        *policy_and_env: Any,
        env: Any = None,
        seed: int | None = None,
        preset: str | None = None,
        rules: RuleSource | None = None,
        encoding: Any = None,
        verbose: int = 0,
        tensorboard_log: str | os.PathLike[str] | None = None,
        policy: Any = None,
        device: Any = None,
        **settings: Any,
    ) -> None:
        super().__init__(verbose, tensorboard_log)
        wanted = self.Settings.of(preset, settings)
        if rules is None and not wanted.discovery:
            raise ValueError("discovery=False fixes the rule set, so it needs rules=")
        self.seed = None if seed is None else checks.whole_number("seed", seed, 0)
        self.preset = preset
        if len(policy_and_env) + (env is not None) > 2:
            raise ValueError("settings are keyword arguments, as in XCS(env, seed=0, gamma=0.9)")
        env = as_env(policy_and_env[-1] if env is None and policy_and_env else env)
        self._describe(wanted, as_encoding(env, encoding), actions_for(env))
        given = []
        if rules is not None:
            given = parse_rules(rules, self.bit_names, self.actions, self.encoding.n_bits)
            check_figures(given, self._figures())
        copies = int(sum(rule.figures.get("numerosity", 1) for rule in given))
        if copies > self.settings.population_size:
            if "population_size" in settings:
                raise ValueError(
                    f"population_size is {wanted.population_size}, but {copies} rules were given"
                )
            self.settings = replace(self.settings, population_size=copies)
        self._build_engine()
        if given:
            rule_arrays.install(
                self._engine, given, self._figures(), self.actions.first, self.ANTICIPATES
            )
        elif self._starts_with_random_rules():
            strength, wildcards = self.settings.initial_strength, self.settings.wildcard_probability
            rule_arrays.random_rules(self._engine, strength, wildcards, self._generator)
        self._attach(env, self._draw_seed() if self.seed is None else self.seed)

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[np.ndarray, Any]:
        """The action for one observation or a batch, and the memory to pass to the next call."""
        bits, batched = self.encoding.encode_batch(observation)
        memories = self._memories(len(bits), state, episode_start)
        choices, _ = self._engine.predict(bits, memories, self._predict_rng, bool(deterministic))
        actions = self.actions.to_env_batch(choices % self.actions.count)
        return (actions if batched else actions[0]), ((memories,) if self.has_memory else None)

    def explain(
        self, observation: Any, state: Any = None, episode_start: Any = None
    ) -> Explanation:
        """The matching rules, their votes, and why `predict` takes the action that it takes."""
        bits, _ = self.encoding.encode_batch(observation)
        if len(bits) != 1:
            raise ValueError(f"explain takes one observation, not a batch of {len(bits)}")
        return explain(self, bits, self._memories(1, state, episode_start))

    def compact(self, observations: Any = None) -> Self:
        """A new agent with fewer rules that acts the same on the inputs named in its `agreement`.

        Those are a batch of `observations` if one is given, and otherwise what the env can show.
        """
        records, patterns, agreement = compaction.compact(self, observations)
        small = copy.copy(self)
        Model.__init__(small, self.verbose, self.tensorboard_log)
        small._build_engine()
        small._engine.write_rules(records, patterns)
        small.num_timesteps, small.env_recipe = self.num_timesteps, self.env_recipe
        if self.env is not None:
            small._attach(self.env, small._draw_seed())
        small.agreement = agreement
        return small

    @property
    def rules(self) -> RuleSet:
        """A copy of the rules as they are now, oldest first."""
        rules = rule_arrays.rules_of(
            self._engine, self._figures(), self.actions.first, self.ANTICIPATES
        )
        return RuleSet(rules, self.features, self.actions)

    @property
    def rule_count(self) -> int:
        """`len(rules)`, without the cost of listing them."""
        return int(np.bitwise_count(self._engine.state.population.slices[-1].view("u8")).sum())

    @property
    def has_memory(self) -> bool:
        return self._shape.length > self._shape.perception

    def vote_of(self, rule: Rule) -> float:
        """What a matching rule puts forward for its action."""
        return rule.strength

    def compile(self) -> Self:
        """Compile the kernels that this agent will use, or load them, so that `learn` need not."""
        self._running().prepare()
        bits = np.zeros((0, self.encoding.n_bits), np.uint8)
        self._engine.predict(bits, self._engine.blank_memories(0), self._predict_rng, True)
        self.encoding.compile()
        return self

    def set_env(self, env: Any, force_reset: bool = True) -> None:
        """Move to another env with the same spaces. A new episode always starts there."""
        env = as_env(env)
        encoding, actions = moved_encoding(self.encoding, env), actions_for(env)
        if replace(actions, names=self.actions.names, dtype=self.actions.dtype) != self.actions:
            raise ValueError(
                f"this env's action space has {actions.count} actions from {actions.starts}, and "
                f"the agent's {self.actions.count} from {self.actions.starts}; make a new agent"
            )
        self.encoding, self.actions = encoding, actions
        self.features, self.bit_names = with_memory(encoding, actions, self._shape)
        self._attach(env, self._draw_seed())

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the agent to `path`, which gets `.zip` if it has no suffix, and return that."""
        return saving.save(self, path)

    @classmethod
    def load(cls, path: str | os.PathLike[str], env: Any = None, device: Any = None) -> Self:
        """Read a saved agent. With `env` it can go on learning. `device` is ignored."""
        agent = saving.load(cls, path)
        if env is not None:
            agent.set_env(env)
        return agent

    def __repr__(self) -> str:
        name = type(self).__name__
        summary = f"{name} with {self.rule_count} rules after {self.num_timesteps:,} steps"
        return f"<{summary}; {self.agreement}>" if self.agreement else f"<{summary}>"

    def _method(self) -> Method:
        raise NotImplementedError

    def _layout(self, plain: Layout) -> Layout:
        """The layout with this method's memory, if it has one."""
        return plain

    def _figures(self) -> rule_arrays.Figures:
        return {"strength": ("strength", self.settings.initial_strength)}

    def _experience(self, layout: Layout) -> Experience | None:
        return None

    def _trace(self) -> int:
        """How many rules can wait for credit, if that is not bounded by the population."""
        return 0

    def _starts_with_random_rules(self) -> bool:
        return False

    def _describe(self, settings: base.Settings, encoding: Encoding, actions: Actions) -> None:
        self.settings = settings
        self.encoding, self.actions = encoding, actions
        names = encoding.bit_names
        vital = names.index("vital") if "vital" in names else -1
        self._shape = layout = self._layout(Layout(encoding.n_bits, actions.count, vital))
        self.settings = settings.sized(layout.length, layout.choices)
        if settings.discovery and self.settings.population_size < max(layout.choices, 2):
            raise ValueError(
                f"population_size is {self.settings.population_size}; it needs room for a rule "
                f"for each of the {layout.choices} choices"
            )
        self.features, self.bit_names = with_memory(encoding, actions, layout)
        self.agreement = ""
        self.env_recipe: dict[str, Any] | None = None

    def _build_engine(self) -> None:
        # A child sequence, because the env's generator is seeded with the seed itself.
        self._generator = np.random.default_rng(np.random.SeedSequence(self.seed).spawn(1)[0])
        self._predict_rng = new_rng(self._generator)
        layout, numbers = self._shape, self.settings.numbers()
        self._engine = Engine(
            self._method(),
            layout,
            numbers,
            self._generator,
            self._experience(layout),
            self._trace(),
        )

    def _draw_seed(self) -> int:
        return int(self._generator.integers(2**31))

    def _attach(self, env: Any, seed: int) -> None:
        arguments = env, self._engine, self.encoding, self.actions, seed
        if not isinstance(env, gym.Env):
            self._runner = VectorRunner(*arguments)
        elif self.encoding.reads_task_bits and (world := world_of(env)) is not None:
            self._runner = TaskRunner(world, *arguments)
        else:
            self._runner = EnvRunner(*arguments)
        self.env, self._vec_env, self.env_recipe = env, None, recipe_of(env)

    def _memories(self, count: int, state: Any, episode_start: Any) -> np.ndarray:
        """A checked copy of `predict`'s state, blank where an episode starts."""
        memories = self._engine.blank_memories(count)
        if state is None or not self.has_memory:
            return memories
        given = np.asarray(state[0] if isinstance(state, tuple | list) and len(state) else None)
        fits = given.shape == memories.shape and given.dtype.kind == "i"
        if not fits or ((given[:, -1] < 0) | (given[:, -1] > self._shape.choices)).any():
            raise ValueError(
                f"state does not fit {count} observations; pass None, or the state that predict "
                "returned for as many"
            )
        starts = np.ravel(False if episode_start is None else episode_start).astype(bool)
        if len(starts) not in (1, count):
            raise ValueError(f"episode_start has {len(starts)} entries, for {count} observations")
        return np.where(starts[:, None], memories, np.ascontiguousarray(given, np.int64))

    def _before_learning(self) -> None:
        self.agreement = ""

    def _after_learning(self) -> None:
        unpaid = self.NEEDS_POSITIVE_REWARD and self._engine.highest_reward <= 0
        if unpaid and self.num_timesteps >= _STEPS_BEFORE_WARNING:
            warnings.warn(
                f"{type(self).__name__} learns only from positive rewards, and has had none. If "
                "this task never pays above 0, it cannot learn: use XCS or ACS2",
                stacklevel=3,
            )


load = Agent.load
