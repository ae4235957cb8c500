"""An agent whose rules are ternary conditions over bits, in a population on the engine."""

import copy
import sys
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self, overload

import gymnasium as gym
import numpy as np

from lcs_agents.base.agent import Agent, Blueprint
from lcs_agents.base.policy import carried_over
from lcs_agents.base.short_policy import ShortPolicy
from lcs_agents.encoding import (
    Encoding,
    as_encoding,
    declared_encoding,
    exported_encoding,
    moved_encoding,
)
from lcs_agents.encoding.actions import Actions, actions_for
from lcs_agents.encoding.entries import Entries
from lcs_agents.encoding.memory import groups_of, with_memory
from lcs_agents.engine.core import Engine
from lcs_agents.engine.growth import Growth
from lcs_agents.engine.rng import new_rng
from lcs_agents.engine.state import Method, State
from lcs_agents.engine.streams import Layout
from lcs_agents.rules.arrays import Figures, Rulebook, random_rules
from lcs_agents.rules.compaction import compact
from lcs_agents.rules.explanation import Explanation, explain
from lcs_agents.rules.export import export_population
from lcs_agents.rules.files import RuleSource, parse_rules, thresholds_in, usable
from lcs_agents.rules.inputs import Sources, inputs_for
from lcs_agents.rules.roles import judged_rules
from lcs_agents.rules.rule import Rule, RuleSet
from lcs_agents.rules.shortening import shortened
from lcs_agents.rules.trace import MOST_STEPS, Recorder, Trace
from lcs_agents.short.rule_list import RuleList
from lcs_agents.short.seen import Seen
from lcs_agents.training.bit_learner import BitLearner
from lcs_agents.training.compiled import TaskRunner, tables_of
from lcs_agents.training.runners import CHANGING, EnvRunner, Runner, VectorRunner
from lcs_gym import checks

_STEPS_BEFORE_WARNING = 200


class RuleAgent(Agent):
    """A classifier system on the engine. A subclass names its `Settings` and its `METHOD`.

    Args:
        rules: the rules to start from: texts, `Rule`s, or the path of a rule file. The other
            arguments are those of `Agent`.
    """

    METHOD: ClassVar[Method]
    #: How the `vote_of` an action's matching rules are combined: "max", "sum" or, weighted by
    #: fitness, "mean". The action with the highest result is taken.
    VOTING: ClassVar[str] = "max"
    VOTE_NAME: ClassVar[str] = "vote"
    NEEDS_POSITIVE_REWARD: ClassVar[bool] = False

    encoding: Encoding
    actions: Actions
    _bans: RuleList | None = None

    def __init__(
        self, *policy_and_env: Any, rules: RuleSource | None = None, **arguments: Any
    ) -> None:
        self._rule_source, self._first_rules = rules, list[Rule]()
        self._size_is_given = arguments.get("population_size") is not None
        self._starts_random = False
        self._recorder: Recorder | None = None
        super().__init__(*policy_and_env, **arguments)

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
        action_masks: Any = None,
    ) -> tuple[np.ndarray, Any]:
        rows, batched = self.entries.batch(observation)
        bits = self.encoding.bits_of_all(rows)
        memories = self._memories(len(bits), state, episode_start)
        rng = None if deterministic else self._predict_rng
        choices, _ = self.engine.predict(bits, memories, rng, self._masks_for(rows, action_masks))
        actions = self.actions.to_env_batch(choices % self.actions.count)
        return (actions if batched else actions[0]), ((memories,) if self.has_memory else None)

    def action_values(
        self, observation: Any, state: Any = None, episode_start: Any = None
    ) -> np.ndarray:
        """The votes, as (batch, actions); -inf where no rule votes. The best message counts."""
        bits, _ = self.encoding.encode_batch(observation)
        _, votes = self.engine.predict(bits, self._memories(len(bits), state, episode_start))
        return votes.reshape(len(bits), -1, self.actions.count).max(axis=1)

    def explain(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        action_masks: Any = None,
    ) -> Explanation:
        """The matching rules, their votes, and why `predict` takes the action that it takes."""
        rows, _ = self.entries.batch(observation)
        if len(rows) != 1:
            raise ValueError(f"explain takes one observation, not a batch of {len(rows)}")
        bits, memories = self.encoding.bits_of_all(rows), self._memories(1, state, episode_start)
        values = dict(zip(self.entries.names, rows[0].tolist(), strict=True))
        outside = Seen.of(self.entries.names, rows[:0], self.encoding.seen).outside(values)
        why = explain(self.rulebook, bits, memories, self._masks_for(rows, action_masks))
        return replace(why, outside=outside)

    @overload
    def compact(self, observations: Any = None, max_rules: None = None) -> Self: ...
    @overload
    def compact(self, observations: Any = None, *, max_rules: int) -> ShortPolicy: ...
    def compact(self, observations: Any = None, max_rules: int | None = None) -> Any:
        """A new agent with fewer rules that acts the same on the inputs named in its `agreement`.

        Those are a batch of `observations` if one is given, and otherwise what the env can show.
        With `max_rules` it is an ordered list of at most that many, which gives up as little
        return as it can, and its `agreement` says how closely it follows this agent.
        """
        if isinstance(observations, int):
            raise ValueError(f"observations is a number; did you mean max_rules={observations}?")
        sources = self._sources(observations)
        if max_rules is not None:
            max_rules = checks.whole_number("max_rules", max_rules, 1)
            self._refuse_memory("compact(max_rules=N)")
            rules, seen, agreement = shortened(self.rulebook, sources, max_rules)
            short = ShortPolicy.of(rules, seen, self)
            short.agreement = agreement
            return short
        inputs, small = inputs_for(self.engine, sources), self.untrained_twin()
        records, patterns, small.agreement = compact(self.rulebook, inputs)
        small.engine.write_rules(records, patterns)
        return small

    def untrained_twin(self) -> Self:
        """A new agent like this one, on the same env, that has learned nothing."""
        twin = type(self)(
            Blueprint(self.settings, self.encoding.reading(self.entries), self.actions),
            **{n: getattr(self, n) for n in ("seed", "preset", "verbose", "tensorboard_log")},
        )
        twin.automatic, twin.masks = self.automatic, copy.deepcopy(self.masks)
        twin.num_timesteps, twin.env_recipe = self.num_timesteps, self.env_recipe
        if self.env is not None:
            twin._attach(self.env)
        return twin

    def export(self, path: str | PathLike[str]) -> Path:
        """Write a Python file whose `act(obs, action_masks=None)` acts as `predict` does."""
        if Path(path).suffix.lower() != ".py":
            raise ValueError(
                f"export cannot write {Path(path).name!r}; its name must end in .py. For C, "
                "export compact(max_rules=N)"
            )
        self._refuse_memory("export")
        with CHANGING:
            return export_population(self.rulebook, self.encoding, self.bans, path)

    def trace(self, steps: int) -> Trace:
        """Learn as `learn(steps, reset_num_timesteps=False)` would, and return each step."""
        steps, runner = checks.whole_number("steps", steps, 0, MOST_STEPS), self.runner
        if not isinstance(self.env, gym.Env):
            raise ValueError("trace follows one episode at a time; give set_env a single env")
        first, self.agreement = self.num_timesteps + 1, ""
        recorder = Recorder(lambda: self.rulebook, self.env, self.waiting_for_credit, first)
        self.engine.open_journal(4 * self.settings.population_size + 10_000)
        self._recorder = recorder
        try:
            runner.run(steps, recorder)  # type: ignore[arg-type]
        finally:
            self._recorder = None
            self.engine.open_journal(0)
            self.num_timesteps += len(recorder.steps)
        return Trace(recorder.steps)

    def compile(self) -> Self:
        """Compile the kernels that this agent will use, or load them, so that `learn` need not."""
        self.runner.prepare()
        bits = np.zeros((0, self.encoding.n_bits), np.uint8)
        self.engine.predict(bits, self.engine.blank_memories(0))
        self.encoding.compile()
        return self

    @property
    def rules(self) -> RuleSet:
        """A copy of the rules as they are now, oldest first."""
        with CHANGING:
            rules = judged_rules(self.rulebook, self._sources())
            rules.bans = self.bans.ban_lines()
            return rules

    @property
    def bans(self) -> RuleList:
        """Where the env's mask has forbidden actions. They serve where no mask is given."""
        bans, known = self.masks.bans(self.entries), self._bans
        if known is None or known.bans is not bans or known.entries is not self.entries:
            self._bans = known = RuleList(self.entries, self.actions, bans=bans)
        return known

    @property
    def entries(self) -> Entries:
        return self.encoding.entries

    @property
    def rule_count(self) -> int:
        """`len(rules)`, without the cost of listing them."""
        return self.engine.rule_count

    @property
    def rulebook(self) -> Rulebook:
        words = (
            self.features,
            self.actions,
            self.encoding.learned_thresholds,
            self.entries.own_units,
            self.figures(),
            self.anticipates,
        )
        return Rulebook(self.engine, *words, self.vote_of, self.VOTING, self.VOTE_NAME)

    @property
    def has_memory(self) -> bool:
        return self.engine.layout.length > self.engine.layout.perception

    # What a method may change:

    @property
    def anticipates(self) -> bool:
        """Whether rules have an effect."""
        return False

    def vote_of(self, rule: Rule) -> float:
        """What a matching rule puts forward for its action."""
        return rule.strength

    def figures(self) -> Figures:
        return {"strength": ("strength", getattr(self.settings, "initial_strength", 0.0))}

    def add_memory(self, plain: Layout, settings: Any) -> Layout:
        """The layout with this method's memory, if it has one."""
        return plain

    def new_extra(self, layout: Layout) -> Any:
        """The method's own state, which its kernels find in `state.extra`."""
        return None

    def notes_per_stream(self, layout: Layout) -> int:
        """How many words of its own it keeps for each episode, in `streams.notes`."""
        return 0

    def waiting_for_credit(self) -> list[int]:
        """For a trace: the serial numbers of the rules that the next step may pay."""
        state = self.engine.state
        slots = state.streams.members[0, : state.streams.records["count"][0]]
        return state.population.rules["serial"][slots].tolist()

    def starts_with_random_rules(self) -> bool:
        return False

    def after_growth(self, old: State, growth: Growth) -> None:
        """Carry the method's own state over into the engine, which has gained positions."""

    def why_it_may_not_learn(self) -> str:
        """For a warning after `learn`; empty if there is no cause."""
        if not self.NEEDS_POSITIVE_REWARD or self.engine.highest_reward > 0:
            return ""
        return (
            f"{type(self).__name__} learns only from positive rewards, and has had none. If this "
            "task never pays above 0"
        )

    def between_steps(self) -> int:
        """Do any work in Python that is due, and return the steps until there may be more."""
        return sys.maxsize

    def stored_perceptions(self) -> np.ndarray | None:
        """Rows of bits that were met while learning, if the method keeps them."""
        return None

    # What `Agent` asks for:

    def design(self, env: Any, settings: Any, encoding: Any) -> Blueprint:
        names = encoding.get("action_names") if isinstance(encoding, Mapping) else None
        self.encoding, self.actions = as_encoding(env, encoding), actions_for(env, names)
        if isinstance(self._rule_source, Iterator):
            self._rule_source = list(self._rule_source)
        if (self.encoding.survey or self.entries.units) and not isinstance(encoding, Encoding):
            # Rules that are given need their bits from the start.
            thresholds, says_own_units = thresholds_in(self._rule_source)
            if thresholds:
                self.encoding = exported_encoding(env, self.encoding, thresholds, says_own_units)
            elif self.encoding.survey and self._rule_source is not None:
                self.encoding = declared_encoding(env, self.encoding)
        self.automatic = [name for name, value in vars(settings).items() if value is None]
        settings = self.sized(settings)
        if self._rule_source is None:
            if not settings.discovery:
                raise ValueError("discovery=False fixes the rule set, so it needs rules=")
            self._starts_random = True
            return Blueprint(settings, self.encoding, self.actions)
        layout = self._layout_for(settings)
        self._first_rules = rules = parse_rules(self._rule_source, layout, self.actions)
        copies = int(sum(rule.figures.get("numerosity", 1) for rule in rules))
        if copies > settings.population_size and self._size_is_given:
            raise ValueError(
                f"population_size is {settings.population_size}, but {copies} rules were given"
            )
        settings = replace(settings, population_size=max(copies, settings.population_size))
        return Blueprint(settings, self.encoding, self.actions)

    @classmethod
    def read_blueprint(cls, settings: Any, header: Mapping[str, Any]) -> Blueprint:
        encoding = Encoding.from_json(header["encoding"])
        return Blueprint(settings, encoding, Actions.from_json(header["actions"]))

    def sized(self, settings: Any) -> Any:
        settings = settings.suited_to(self.encoding.features)
        layout = self._layout_for(settings)
        settings = settings.sized(max(layout.length, 1), layout.choices)
        if settings.discovery and settings.population_size < max(layout.choices, 2):
            raise ValueError(
                f"population_size is {settings.population_size}; it needs room for a rule for "
                f"each of the {layout.choices} choices"
            )
        return settings

    def build(self) -> None:
        self._settings = settings = self.sized(self.settings)
        self._predict_rng = new_rng(self.generator)
        self.engine = self._new_engine(self.generator)
        rules, self._first_rules, self._rule_source = self._first_rules, [], None
        if rules:
            self.rulebook.install(usable(rules, self.figures(), self.anticipates))
        elif self._starts_random and self.starts_with_random_rules():
            strength, wildcards = settings.initial_strength, settings.wildcard_probability
            random_rules(self.engine, strength, wildcards, self.generator)

    def reseed(self) -> None:
        self.engine.state.rng[:] = new_rng(self.generator)
        self._predict_rng[:] = new_rng(self.generator)

    def apply_settings(self) -> None:
        self.engine.set_settings(self.settings.numbers())

    def read_through(self, entries: Entries) -> None:
        self.encoding = copy.copy(self.encoding)
        self.encoding.entries = entries

    def move_to(self, env: Any) -> None:
        encoding, actions = moved_encoding(self.encoding, env), self.actions.moved_to(env)
        self.encoding, self.actions = encoding, actions
        self.features, self.bit_names = with_memory(encoding, actions, self.engine.layout)

    def new_runner(self, env: Any, seed: int) -> Runner:
        learner = BitLearner(self.engine, self.encoding, self.actions, self)
        if not isinstance(env, gym.Env):
            return VectorRunner(env, learner, self, seed)
        is_compiled = self.encoding.reads_task_bits and tables_of(env) is not None
        return (TaskRunner if is_compiled else EnvRunner)(env, learner, self, seed)

    def grow(self, growth: Growth) -> None:
        """Make room for the thresholds that the encoding has just gained."""
        old, least = self.engine.state, self.settings.population_size
        blank = dict.fromkeys(set(self.automatic) - {"history", "skip_repeats"})
        settings = self.sized(replace(self.settings, **blank))
        self._settings = replace(settings, population_size=max(settings.population_size, least))
        growth = growth.with_memory(old.layout)
        self.engine.take_over(self._new_engine(np.random.default_rng(0)), growth)
        self.after_growth(old, growth)
        if self._recorder:
            self._recorder.grow(growth)

    def after_learning(self) -> None:
        is_due = self.num_timesteps >= _STEPS_BEFORE_WARNING
        if is_due and (cause := self.why_it_may_not_learn()):
            warnings.warn(f"{cause}, it cannot learn: use PlanningLCS", stacklevel=3)

    def arrays(self) -> dict[str, np.ndarray]:
        survey = self.encoding.survey.arrays() if self.encoding.survey else {}
        own = {"predict_rng": self._predict_rng, "seen": self.encoding.seen}
        return super().arrays() | self.engine.arrays() | survey | own

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        super().restore(arrays)
        self.engine.restore(arrays)
        np.copyto(self.encoding.seen, arrays.get("seen", self.encoding.seen), casting="no")
        if self.encoding.survey:
            self.encoding.survey.restore(arrays)
        np.copyto(self._predict_rng, arrays["predict_rng"], casting="no")

    def _new_engine(self, generator: np.random.Generator) -> Engine:
        layout = self._layout_for(self.settings)
        self.features, self.bit_names = with_memory(self.encoding, self.actions, layout)
        own = self.new_extra(layout), self.notes_per_stream(layout), groups_of(self.features)
        return Engine(self.METHOD, layout, self.settings.numbers(), generator, *own)

    def _sources(self, observations: Any = None) -> Sources:
        places = observations, self.env, self.env_recipe, self.stored_perceptions()
        return Sources(self.encoding, self.actions, self.bans, *places, self)

    def _refuse_memory(self, call: str) -> None:
        if self.has_memory:
            raise ValueError(
                f"{call} gives a function of one observation, and this agent has memory. Use "
                "compact() and save, or train without memory on FrameStackObservation"
            )

    def _masks_for(self, rows: np.ndarray, action_masks: Any) -> np.ndarray | None:
        if action_masks is None and self.bans.bans:
            return self.bans.compiled.act(rows).allowed
        return self._allowed(action_masks, len(rows))

    def _layout_for(self, settings: Any) -> Layout:
        plain = Layout(self.encoding.n_bits, self.actions.count, self.encoding.vital)
        return self.add_memory(plain, settings)

    def _memories(self, count: int, state: Any, episode_start: Any) -> np.ndarray:
        blank = self.engine.blank_memories(count)
        if not self.has_memory:
            return blank
        memories = carried_over(state, episode_start, blank)
        if ((memories[:, -1] < 0) | (memories[:, -1] > self.engine.layout.choices)).any():
            raise ValueError("state does not fit this agent; pass None, or what predict returned")
        return memories
