"""Stable-Baselines3's callbacks and logger, driven as its own algorithms drive them.

Importing SB3 takes seconds, so this module is imported only when one of its tools is used.
"""

import time
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array
from stable_baselines3.common.callbacks import BaseCallback, CallbackList, ConvertCallback
from stable_baselines3.common.env_util import is_wrapped
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.utils import configure_logger
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

from lcs_agents.envs import checked_reward
from lcs_agents.training.vector import GymnasiumVector, Steps

# There are no rollouts here, but callbacks and logs expect them. This is PPO's length.
ROLLOUT_STEPS = 2048


def as_vec_env(env: Any) -> VecEnv:
    if isinstance(env, gym.Env):
        return DummyVecEnv([lambda: env if is_wrapped(env, Monitor) else Monitor(_Checked(env))])
    return _VectorView(env) if isinstance(env, VectorEnv) else env


class _Checked(gym.RewardWrapper):
    """Monitor takes only plain numbers, and we take an array of one too."""

    def reward(self, reward: Any) -> float:
        return checked_reward(reward)


class Training:
    """One call of `learn`, as callbacks and the logger see it."""

    def __init__(self, agent: Any, callback: Any, arguments: dict[str, Any]) -> None:
        """`arguments` are those of `learn`, with `total_timesteps` counted from the first call."""
        self.agent, self.callback = agent, _as_callback(callback)
        self.env: Any = agent.get_env()
        self.log_interval = arguments["log_interval"]
        self.calls = 0
        if isinstance(agent.env, gym.Env):
            self.monitored = self.env.envs[0]
            if self.monitored is not agent.env:
                self.monitored.needs_reset = False  # the runner knows when an episode is over
        if not agent.has_own_logger:
            name, reset = arguments["tb_log_name"], arguments["reset_num_timesteps"]
            agent.logger = configure_logger(agent.verbose, agent.tensorboard_log, name, reset)
        self.callback.init_callback(agent)
        scope = {"self": agent, "env": self.env, "callback": self.callback}
        self.callback.on_training_start(arguments | scope, {})

    def on_step(self, action: Any, step: tuple[Any, ...]) -> bool:
        obs, reward, terminated, truncated, info = step
        info = {**info, "TimeLimit.truncated": bool(truncated and not terminated)}
        if terminated or truncated:
            info["terminal_observation"] = obs
        batch = (
            np.array([obs])
            if isinstance(obs, np.ndarray)
            else _batch_of_one(self.env.observation_space, obs)
        )
        dones = np.array([terminated or truncated], bool)
        return self._report(np.array([action]), batch, np.ravel(reward), dones, [info])

    def on_steps(self, actions: np.ndarray, steps: Steps) -> bool:
        dones = np.logical_or(steps.terminated, steps.truncated)
        return self._report(actions, steps.observations, steps.rewards, dones, steps.infos())

    def finish(self) -> None:
        if self.calls % ROLLOUT_STEPS:
            self.callback.on_rollout_end()
        if self.log_interval and self.calls % (ROLLOUT_STEPS * self.log_interval):
            self.agent.dump_logs()
        self.callback.on_training_end()

    def _report(
        self, actions: Any, new_obs: Any, rewards: Any, dones: Any, infos: list[dict[str, Any]]
    ) -> bool:
        agent = self.agent
        if self.calls % ROLLOUT_STEPS == 0:
            self.callback.on_rollout_start()
        self.calls += 1
        agent.num_timesteps += len(infos)
        for done, info in zip(dones, infos, strict=True):
            if done and info.get("is_success") is not None:
                agent.ep_success_buffer.append(info["is_success"])
        self.callback.update_locals(
            {
                "actions": actions,
                "new_obs": new_obs,
                "rewards": rewards,
                "dones": dones,
                "infos": infos,
            }
        )
        goes_on = bool(self.callback.on_step())
        if self.calls % ROLLOUT_STEPS == 0:
            self.callback.on_rollout_end()
            if self.log_interval and self.calls % (ROLLOUT_STEPS * self.log_interval) == 0:
                agent.dump_logs()
        return goes_on


def dump_logs(agent: Any, steps: int) -> None:
    logger, episodes = agent.logger, agent.ep_info_buffer
    if episodes:
        logger.record("rollout/ep_rew_mean", float(np.mean([e["r"] for e in episodes])))
        logger.record("rollout/ep_len_mean", float(np.mean([e["l"] for e in episodes])))
    if agent.ep_success_buffer:
        logger.record("rollout/success_rate", float(np.mean(agent.ep_success_buffer)))
    seconds = max((time.time_ns() - agent.start_time) / 1e9, 1e-9)
    logger.record("time/fps", int(steps / seconds))
    logger.record("time/time_elapsed", int(seconds), exclude="tensorboard")
    logger.record("time/total_timesteps", agent.num_timesteps, exclude="tensorboard")
    logger.record("train/rules", agent.rule_count)
    for name, value in agent.own_log().items():
        logger.record(name, value)
    logger.dump(step=agent.num_timesteps)


def _batch_of_one(space: gym.Space, obs: Any) -> Any:
    empty: Any = create_empty_array(space, 1)
    return concatenate(space, [obs], empty)


def _as_callback(callback: Any) -> BaseCallback:
    if isinstance(callback, list | tuple):
        return CallbackList([_as_callback(each) for each in callback])
    if isinstance(callback, BaseCallback):
        return callback
    if isinstance(callback, type) or not (callback is None or callable(callback)):
        raise ValueError(
            f"callback is {callback!r}; expected a BaseCallback object, a function, or a list"
        )
    return ConvertCallback(callback)


class _VectorView(VecEnv):
    """A Gymnasium vector env as a callback's `training_env`."""

    def __init__(self, env: VectorEnv) -> None:
        self.vector = GymnasiumVector(env)
        self.base: Any = env.unwrapped
        super().__init__(env.num_envs, env.single_observation_space, env.single_action_space)

    def reset(self) -> Any:
        observations = self.vector.reset(self._seeds[0])
        self._reset_seeds()
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        self.actions = actions

    def step_wait(self) -> Any:
        steps = self.vector.step(self.actions)
        return steps.observations, steps.rewards, steps.terminated | steps.truncated, steps.infos()

    def close(self) -> None:
        self.vector.env.close()

    def has_attr(self, attr_name: str) -> bool:
        if not hasattr(self.base, "call"):  # natively vectorised, with no sub-envs
            return hasattr(self.base, attr_name)
        return all(self.base.call("has_wrapper_attr", attr_name))

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        if not self.has_attr(attr_name):  # asking for it would end a worker process
            raise AttributeError(f"the sub-envs have no attribute {attr_name!r}")
        if not hasattr(self.base, "call"):
            return [getattr(self.base, attr_name) for _ in self._get_indices(indices)]
        values = self.base.call("get_wrapper_attr", attr_name)  # its get_attr would call a method
        return [values[index] for index in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        self._all_or_refuse(indices)
        self.base.set_attr(attr_name, [value] * self.num_envs)

    def env_method(self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any) -> Any:
        self._all_or_refuse(indices)
        return list(self.base.call(method_name, *args, **kwargs))

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        # The infos carry each episode's return and length, as they would under a Monitor.
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]

    def _all_or_refuse(self, indices: Any) -> None:
        if indices is not None:
            raise ValueError(f"indices is {indices}; a Gymnasium vector env takes all or none")
