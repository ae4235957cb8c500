"""xcsf, the C implementation of XCS, set up as a given `lcs_agents.XCS(preset="classic")`."""

from typing import Any

import gymnasium as gym
import numpy as np
import xcsf

from lcs_agents import XCS


class Xcsf:
    """Has the verbs that the benchmarks use, and explores and exploits in alternate episodes.

    xcsf adapts each rule's mutation rate by itself, so that is the one setting not copied.
    """

    def __init__(self, env: gym.Env, seed: int, like: XCS) -> None:
        settings = like.settings
        self.env, self.num_timesteps, self._episodes = env, 0, 0
        self._obs: Any = env.reset(seed=seed)[0]
        self.model = xcsf.XCS(
            x_dim=len(like.bit_names),
            y_dim=1,
            n_actions=like.actions.count,
            omp_num_threads=1,
            random_state=seed + 1,
            pop_init=False,
            pop_size=settings.population_size,
            gamma=settings.gamma,
            p_explore=1.0,
            beta=settings.learning_rate,
            alpha=settings.accuracy_falloff,
            nu=settings.accuracy_power,
            e0=settings.tolerance,
            delta=settings.unfit_share,
            theta_del=settings.deletion_threshold,
            theta_sub=settings.subsumption_threshold,
            set_subsumption=settings.action_set_subsumption,
            ea={
                "select_type": "tournament",
                "select_size": settings.tournament_share,
                "theta_ea": settings.ga_threshold,
                "p_crossover": settings.crossover_probability,
                "subsumption": settings.ga_subsumption,
            },
            action={"type": "integer"},
            condition={
                "type": "ternary",
                "args": {"p_dontcare": settings.wildcard_probability, "bits": 1},
            },
            prediction={"type": "constant"},
        )
        self.model.init_trial()

    def compile(self) -> None:
        """It comes compiled."""

    def learn(self, steps: int, reset_num_timesteps: bool = False) -> None:
        model = self.model
        for _ in range(steps):
            model.init_step()
            action = model.decision(self._obs.astype(np.float64), self._episodes % 2 == 0)
            self._obs, reward, terminated, truncated, _info = self.env.step(action)
            model.update(float(reward), terminated)
            model.end_step()
            if terminated or truncated:
                model.end_trial()
                model.init_trial()
                self._obs, self._episodes = self.env.reset()[0], self._episodes + 1
        self.num_timesteps += steps

    def predict(self, observation: Any, **_: Any) -> tuple[np.ndarray, None]:
        rows = np.atleast_2d(observation).astype(np.float64)
        actions = self.model.predict(rows, cover=np.zeros(1)).argmax(axis=1)
        return (actions if np.ndim(observation) == 2 else actions[0]), None
