"""What every classifier system offers: learn, predict, rules, save and load."""

import os
import warnings
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import gymnasium as gym
import numpy as np

import lcs_gym.checks as checks  # importing lcs_gym also registers its ids
from lcs_agents import checkpoint, rule_arrays
from lcs_agents import settings as base
from lcs_agents.actions import Actions, actions_for
from lcs_agents.encoding import Encoding, as_encoding
from lcs_agents.engine.chance import new_rng
from lcs_agents.engine.core import Engine
from lcs_agents.engine.experience import Experience
from lcs_agents.engine.state import Method
from lcs_agents.engine.streams import Layout
from lcs_agents.features import Feature, Symbols, qualified
from lcs_agents.rule_files import RuleSource, parse_rules
from lcs_agents.rules import Rule, RuleSet
from lcs_agents.training import Runner

_STEPS_BEFORE_WARNING = 200


class Agent:
    """A classifier system. A subclass names its settings and its kernels."""

    Settings: ClassVar[type[base.Settings]]
    #: How the `vote_of` an action's matching rules are combined: "max", "sum" or, weighted by
    #: fitness, "mean". The action with the highest result is taken; the lowest among equals.
    VOTING: ClassVar[str]
    NEEDS_POSITIVE_REWARD: ClassVar[bool] = False
    ANTICIPATES: ClassVar[bool] = False

    def __init__(
        self,
        env: Any,
        *,
        seed: int | None = None,
        preset: str | None = None,
        rules: RuleSource | None = None,
        encoding: Any = None,
        **settings: Any,
    ) -> None:
        wanted = self.Settings.of(preset, settings)
        if rules is None and not wanted.discovery:
            raise ValueError("discovery=False fixes the rule set, so it needs rules=")
        self.seed = None if seed is None else checks.whole_number("seed", seed, 0)
        self.preset = preset
        env = gym.make(env) if isinstance(env, str) else env
        self._describe(wanted, as_encoding(env, encoding), actions_for(env))
        given = []
        if rules is not None:
            given = parse_rules(rules, self.bit_names, self.actions, self.encoding.n_bits)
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

    def learn(
        self,
        total_timesteps: int,
        callback: Any = None,
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
    ) -> Self:
        """Take exactly that many steps. As in SB3, `reset_num_timesteps` also starts an episode."""
        steps = checks.whole_number("total_timesteps", total_timesteps, 0)
        runner = self._running()
        if reset_num_timesteps:
            self.num_timesteps, runner.in_episode = 0, False
        before = runner.steps
        try:
            runner.run(steps)
        finally:
            self.num_timesteps += runner.steps - before
        unpaid = self.NEEDS_POSITIVE_REWARD and self._engine.highest_reward <= 0
        if unpaid and self.num_timesteps >= _STEPS_BEFORE_WARNING:
            warnings.warn(
                f"{type(self).__name__} learns only from positive rewards, and has had none. If "
                "this task never pays above 0, it cannot learn: use XCS or ACS2",
                stacklevel=2,
            )
        return self

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[np.ndarray, Any]:
        """The action for one observation or a batch, and the memory to pass to the next call."""
        bits, batched = self.encoding.encode_batch(observation)
        layout, memories = self._engine.layout, self._engine.blank_memories(len(bits))
        has_memory = layout.length > layout.perception
        if has_memory and state is not None:
            memories[:] = state[0]
            if episode_start is not None:
                memories[np.broadcast_to(np.asarray(episode_start, bool), len(bits))] = 0
        choices, _ = self._engine.predict(bits, memories, self._predict_rng, bool(deterministic))
        actions = self.actions.to_env_batch(choices % layout.actions)
        return (actions if batched else actions[0]), ((memories,) if has_memory else None)

    @property
    def rules(self) -> RuleSet:
        rules = rule_arrays.rules_of(
            self._engine, self._figures(), self.actions.first, self.ANTICIPATES
        )
        return RuleSet(rules, self.features, self.actions)

    def vote_of(self, rule: Rule) -> float:
        """What a matching rule puts forward for its action."""
        return rule.strength

    def compile(self) -> Self:
        """Compile the kernels that this agent will use, or load them, so that `learn` need not."""
        self._running().prepare()
        bits = np.zeros((0, self.encoding.n_bits), np.uint8)
        self._engine.predict(bits, self._engine.blank_memories(0), self._predict_rng, True)
        return self

    def set_env(self, env: Any) -> None:
        """Move to another env with the same spaces, and start a new episode there."""
        self._attach(gym.make(env) if isinstance(env, str) else env, self._draw_seed())

    def save(self, path: str | os.PathLike[str]) -> Path:
        header = {
            "class": type(self).__name__,
            "seed": self.seed,
            "preset": self.preset,
            "settings": asdict(self.settings),
            "encoding": self.encoding.to_json(),
            "actions": self.actions.to_json(),
            "num_timesteps": self.num_timesteps,
            "generator": self._generator.bit_generator.state,
        }
        arrays = self._engine.arrays() | {"predict_rng": self._predict_rng}
        return checkpoint.write(path, header, arrays)

    @classmethod
    def load(cls, path: str | os.PathLike[str], env: Any = None) -> Self:
        header, arrays = checkpoint.read(path)
        kind: Any = {kind.__name__: kind for kind in _descendants(cls)}[header["class"]]
        agent = kind.__new__(kind)
        agent.seed, agent.preset = header["seed"], header["preset"]
        agent._describe(
            kind.Settings.of(None, header["settings"]),
            Encoding.from_json(header["encoding"]),
            Actions.from_json(header["actions"]),
        )
        agent._build_engine()
        agent._engine.restore(arrays)
        agent._predict_rng[:] = arrays["predict_rng"]
        agent._generator.bit_generator.state = header["generator"]
        agent.num_timesteps = header["num_timesteps"]
        if env is not None:
            agent.set_env(env)
        return agent  # type: ignore[no-any-return]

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
        self.settings: Any = settings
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
        features: list[Feature] = [*encoding.features]
        for bit in range(layout.board):
            features.append(Symbols(f"board {bit}", 1, {"0": "0", "1": "1"}))
            names += (f"board {bit}",)
        for age in range(1, layout.history + 1):
            note = f"{age} back"
            codes = {
                f"{number:0{layout.action_bits}b}"[::-1]: name
                for number, name in enumerate(("nothing", *actions.names))
            }
            features += [qualified(feature, note) for feature in encoding.features]
            features.append(qualified(Symbols("action", layout.action_bits, codes), note))
            names += tuple(f"{name} ({note})" for name in encoding.bit_names)
            names += tuple(f"action bit {bit} ({note})" for bit in range(layout.action_bits))
        self.features, self.bit_names = tuple(features), names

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
        self.num_timesteps = 0
        self.env: Any = None
        self._runner: Runner | None = None

    def _draw_seed(self) -> int:
        return int(self._generator.integers(2**31))

    def _attach(self, env: Any, seed: int) -> None:
        self._runner = Runner(env, self._engine, self.encoding, self.actions, seed)
        self.env = env

    def _running(self) -> Runner:
        if self._runner is None:
            raise ValueError(
                "this agent has no env to learn in; pass env= to load, or call set_env"
            )
        return self._runner


def _descendants(kind: type) -> list[type]:
    return [kind, *(other for child in kind.__subclasses__() for other in _descendants(child))]


load = Agent.load
