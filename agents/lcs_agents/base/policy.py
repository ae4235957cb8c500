"""What is done with any policy, whether it learns or not."""

import copy
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Self

import gymnasium as gym
import numpy as np

from lcs_agents.base import classes
from lcs_agents.encoding.entries import Entries
from lcs_agents.encoding.wrappers import moved_entries
from lcs_agents.envs import as_env, recipe_of, space_of
from lcs_agents.storage import archive
from lcs_agents.training.runners import CHANGING


class Policy:
    """It has `rules`, and can `predict`, `explain`, `export` and `save`.

    Attributes:
        env: as it was given, or None.
        env_recipe: the env's id and options, if those are all that it takes to make it again.
        agreement: on a policy that was made from another, how closely it follows that.
    """

    env: Any = None
    env_recipe: dict[str, Any] | None = None
    agreement = ""
    encoding: Any
    actions: Any

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
        action_masks: Any = None,
    ) -> tuple[np.ndarray, Any]:
        """The action for one observation or a batch, and the memory to pass to the next call."""
        raise NotImplementedError

    def explain(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        action_masks: Any = None,
    ) -> Any:
        """Why `predict` takes the action that it takes."""
        raise NotImplementedError

    def export(self, path: str | PathLike[str]) -> Path:
        """Write source code that needs no package, and acts as `predict` does."""
        raise NotImplementedError

    def set_env(self, env: Any, force_reset: bool = True) -> None:
        """Move to another env with the same spaces. A new episode always starts there."""
        made = as_env(env)
        self.move_to(made)
        self._attach(made, env)

    def save(self, path: archive.Target, exclude: Any = None, include: Any = None) -> Any:
        """Write it to a binary file object, or to `path`, which gets `.zip` if it has no suffix,
        and return that. The other arguments are SB3's, and ignored."""
        with CHANGING:
            header, arrays = self._header(), {k: v.copy() for k, v in self.arrays().items()}
        return archive.write(path, header, arrays)

    @classmethod
    def load(
        cls,
        path: archive.Target,
        env: Any = None,
        device: Any = None,
        custom_objects: Mapping[str, Any] | None = None,
        print_system_info: bool = False,
        force_reset: bool = True,
        **changes: Any,
    ) -> Self:
        """Read a saved agent or policy. With `env` an agent can go on learning.

        `changes` are new values for `seed`, `verbose`, `tensorboard_log` and the settings that can
        change. Of SB3's `custom_objects`, only such settings count. Its other keywords do nothing.
        """
        header, arrays = archive.read(path)
        with archive.blamed(path):
            saved = [name.strip() for name in header["classes"]]
            name = saved[0].lstrip(":")
        try:
            # A file also opens through the class that it came from, or the name that its class had.
            is_open = header.get("formerly") == cls.__name__ or not classes.is_complete(cls)
            kind = classes.class_for(saved, Policy, Policy if is_open else cls)
        except ValueError as refusal:
            raise ValueError(f"{path} {refusal}") from None
        if missing := [n for n in saved if ":" not in n and n not in classes.lineage(kind)]:
            raise ValueError(f"{path} holds a {name} that is a {missing[0]}; derive it from that")
        with archive.blamed(path):
            policy = kind.from_saved(header, arrays)
            policy.agreement = str(header["agreement"])
            if recipe := header["env"]:
                policy.env_recipe = {"id": str(recipe["id"]), "options": dict(recipe["options"])}
                policy.env_recipe |= {"module": str(recipe["module"])} if "module" in recipe else {}
        policy._change(changes, custom_objects or {})
        if env is not None:
            policy.set_env(env)
        return policy

    def reading(self, env: Any) -> Self:
        """The same policy, for observations as that env normalises them, or does not."""
        twin = copy.copy(self)
        twin.read_through(moved_entries(self.entries, env))
        return twin

    @property
    def entries(self) -> Entries:
        """What reads an observation as a row of named numbers."""
        return self.encoding

    @property
    def observation_space(self) -> gym.Space | None:
        return None if self.env is None else space_of(self.env, "observation_space")

    @property
    def action_space(self) -> gym.Space | None:
        return None if self.env is None else space_of(self.env, "action_space")

    # What a kind of policy supplies, besides the first three verbs, `rules` and `rule_count`:

    def read_through(self, entries: Entries) -> None:
        """Take other `entries`, without changing anything that a shallow copy shares."""
        self.encoding = entries

    def move_to(self, env: Any) -> None:
        """Read `env` from now on, or raise if it does not fit."""
        self.encoding, self.actions = moved_entries(self.entries, env), self.actions.moved_to(env)

    def arrays(self) -> dict[str, np.ndarray]:
        """All that learning has changed, apart from episodes in progress."""
        raise NotImplementedError

    @classmethod
    def from_saved(cls, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        """A ValueError says why a file's content is not safe to run."""
        raise NotImplementedError

    def _header(self) -> dict[str, Any]:
        return {
            "classes": classes.lineage(type(self)),
            "encoding": self.encoding.to_json(),
            "actions": self.actions.to_json(),
            "agreement": self.agreement,
            "env": self.env_recipe,
        }

    def _change(self, changes: dict[str, Any], custom_objects: Mapping[str, Any]) -> None:
        for name in sorted(changes.keys() - {"seed", "verbose", "tensorboard_log"}):
            raise ValueError(f"a {type(self).__name__} does not learn, and has no setting {name!r}")

    def _attach(self, env: Any, given: Any = None) -> None:
        """`given` is what the env was made from, which may name the module that registers it."""
        before, self.env, self.env_recipe = self.env_recipe or {}, env, recipe_of(env)
        if self.env_recipe and isinstance(given, str) and ":" in given:
            self.env_recipe["module"] = given.partition(":")[0]
        elif self.env_recipe and "module" in before and before["id"] == self.env_recipe["id"]:
            self.env_recipe["module"] = before["module"]

    def _allowed(self, action_masks: Any, rows: int) -> np.ndarray | None:
        """A row of allowed actions for each of that many observations, or one for all."""
        if action_masks is None:
            return None
        allowed = self.actions.allowed(action_masks).reshape(-1, self.actions.count)
        if len(allowed) not in (1, rows):
            raise ValueError(f"there are {len(allowed)} action masks, for {rows} observations")
        return allowed


def carried_over(state: Any, episode_start: Any, blank: np.ndarray) -> np.ndarray:
    """A checked copy of `predict`'s state, with the `blank` row where an episode starts."""
    if state is None:
        return blank
    given = np.asarray(state[0] if isinstance(state, tuple | list) and len(state) else None)
    if given.shape != blank.shape or given.dtype.kind != blank.dtype.kind:
        raise ValueError(
            f"state does not fit {len(blank)} observations; pass None, or the state that predict "
            "returned for as many"
        )
    memories = np.array(given, blank.dtype, order="C")
    if episode_start is not None and (starts := np.asarray(episode_start, bool).ravel()).size:
        if len(starts) not in (1, len(blank)):
            raise ValueError(
                f"episode_start has {len(starts)} entries, for {len(blank)} observations"
            )
        np.copyto(memories, blank, where=starts[:, None])
    return memories


load = Policy.load
