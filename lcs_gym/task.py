"""What all tasks share: the body, the spaces, rendering, and the conventions for facts."""

import operator
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from lcs_gym import checks
from lcs_gym.body import Body, BodyLike, make_body
from lcs_gym.spaces import BitBox, Feature
from lcs_gym.tables import GridTables, QuestionTables

Observation = NDArray[np.float32]
Info = dict[str, Any]
Step = tuple[Observation, float, bool, bool, Info]


class Task(gym.Env[Observation, Any]):
    """A task for an animal with a body.

    Facts, such as `optimal_return`, are computed on first use. A fact is exact or it is None:
    None means that it does not hold under the task's options, or that computing it is out of
    reach. The second case also gives an `OutOfReachWarning` that says why.

    `info` has `energy` and `vital`. After a step it also has `is_success`: whether the episode is
    a success if it ends here. That is there on every step, as a wrapper applies the step limit.
    """

    metadata = {"render_modes": ["ansi", "rgb_array"], "render_fps": 4}  # noqa: RUF012
    observation_space: Any  # a BitBox
    default_body = Body()
    reset_options: tuple[str, ...] = ()

    def __init__(
        self,
        perception: Sequence[Feature],
        action_names: Sequence[str],
        body: BodyLike,
        observe_body: bool,
        render_mode: str | None,
    ) -> None:
        self.body = make_body(body, self.default_body)
        self.observe_body = checks.flag("observe_body", observe_body)
        modes = [None, *self.metadata["render_modes"]]
        self.render_mode = checks.one_of("render_mode", render_mode, modes)
        self.observation_space = BitBox(perception, self.observe_body)
        self.action_names = tuple(action_names)
        self.action_space = gym.spaces.Discrete(len(self.action_names))
        self.energy = self.body.start

    @property
    def vital(self) -> int:
        return int(self.energy > self.body.threshold)

    @property
    def is_stock(self) -> bool:
        """False if a subclass from outside has changed what happens, so that facts may not hold."""
        ours = [kind for kind in type(self).__mro__ if kind.__module__.startswith("lcs_gym.")]
        theirs = {
            name for kind in type(self).__mro__[: -len(ours[0].__mro__)] for name in vars(kind)
        }
        changed = theirs - {"render", "close", "_text", "_frame", "evaluation_starts"}
        return not any(n[:2] != "__" and callable(getattr(ours[0], n, None)) for n in changed)

    @property
    def deterministic(self) -> bool:
        """Whether the reset options of `evaluation_starts` and the actions settle an episode."""
        return self.is_stock

    def tables(self) -> GridTables | QuestionTables | None:
        """The dynamics as arrays (see `lcs_gym.tables`), or None if they cannot express them."""
        return None

    def evaluation_starts(self) -> list[dict[str, Any]] | None:
        """Equally likely `reset` options that cover every start, or None if there are too many."""
        return None

    @property
    def optimal_return(self) -> float | None:
        """The best expected return of an agent with memory, given all the steps that it needs."""
        return self.best_return(None)

    def best_return(self, step_limit: int | None) -> float | None:
        """As `optimal_return`, within that many steps."""
        return None

    def random_return(self, step_limit: int | None = None) -> float | None:
        """The expected return of uniformly random actions, over at most `step_limit` steps."""
        return None

    def render(self) -> Any:
        if self.render_mode == "ansi":
            state = "sated" if self.vital else "hungry" if self.energy > 0 else "starved"
            return f"{self._text()}\nenergy {self.energy:g}/{self.body.capacity:g} ({state})\n"
        return self._frame() if self.render_mode == "rgb_array" else None

    def _text(self) -> str:
        raise NotImplementedError

    def _frame(self) -> NDArray[np.uint8]:
        raise NotImplementedError

    def _check_action(self, action: Any) -> int:
        try:
            index = operator.index(action)
        except TypeError:
            index = -1
        if not 0 <= index < len(self.action_names):
            last = len(self.action_names) - 1
            raise ValueError(f"action is {action!r}; expected a whole number from 0 to {last}")
        return index

    def _check_options(self, options: dict[str, Any]) -> None:
        for name in options:
            checks.one_of("a reset option", name, self.reset_options)

    def _new_observation(self, perception: NDArray[np.uint8]) -> Observation:
        """The perception as floats, with room for the body."""
        observation = np.zeros(len(perception) + 2 * self.observe_body, np.float32)
        observation[: len(perception)] = perception
        return observation

    def _observe(self, observation: Observation) -> tuple[Observation, Info]:
        """Add the body to a new observation."""
        energy, body = self.energy, self.body
        vital = 1 if energy > body.threshold else 0
        if self.observe_body:
            observation[-2] = vital
            observation[-1] = energy / body.capacity
        return observation, {"energy": energy, "vital": vital}
