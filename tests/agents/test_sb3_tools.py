import csv

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common import callbacks
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.logger import configure
from stable_baselines3.common.monitor import Monitor, load_results
from stable_baselines3.common.vec_env import VecNormalize
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from lcs_agents import PlanningLCS, load

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def evaluating(env=None, **options):
    env = env or Monitor(gym.make("Tolman1-v0"))
    return callbacks.EvalCallback(env, n_eval_episodes=1, eval_freq=100, verbose=0, **options)


def test_a_ppo_script_works_with_the_class_swapped(capsys, tmp_path):
    model = PlanningLCS("MlpPolicy", gym.make("Tolman1-v0"), verbose=1, device="cpu", seed=0)
    model.learn(total_timesteps=1e3, log_interval=4)
    assert "ep_rew_mean" in capsys.readouterr().out
    assert evaluate_policy(model, model.get_env(), 2)[0] == pytest.approx(0.94)
    model.save(tmp_path / "model")
    model = PlanningLCS.load(tmp_path / "model", env=model.get_env(), device="cpu")
    env = model.get_env()
    assert env.step(model.predict(env.reset(), deterministic=True)[0])[1].shape == (1,)
    assert PlanningLCS(policy="MlpPolicy", env="Wood1-v0").action_space == gym.spaces.Discrete(8)


def test_evaluation_keeps_the_best_model_and_stops_at_the_threshold(tmp_path):
    stop = callbacks.StopTrainingOnRewardThreshold(0.93)
    callback = evaluating(callback_on_new_best=stop, best_model_save_path=tmp_path)
    agent = PlanningLCS("Tolman1-v0", seed=0).learn(10_000, callback)
    assert agent.num_timesteps == callback.n_calls < 2000
    assert load(tmp_path / "best_model.zip").rules == agent.rules


def test_training_stops_without_improvement():
    callback = evaluating(callback_after_eval=callbacks.StopTrainingOnNoModelImprovement(2))
    assert PlanningLCS("Tolman1-v0", seed=0).learn(10_000, callback).num_timesteps < 2000


def test_monitor_logs_each_episode_up_to_the_last(tmp_path):
    env = Monitor(gym.make("Wood1-v0"), str(tmp_path / "log"))
    agent = PlanningLCS(env, seed=0).learn(10_000, callbacks.StopTrainingOnMaxEpisodes(12))
    lengths = load_results(tmp_path).l.tolist()
    assert lengths == [episode["l"] for episode in agent.ep_info_buffer]
    assert (len(lengths), sum(lengths)) == (12, agent.num_timesteps)


def test_checkpoints_with_normalisation(tmp_path):
    env, other = (VecNormalize(make_vec_env("Tolman1-v0", n)) for n in (2, 1))
    saving = callbacks.CheckpointCallback(50, str(tmp_path), save_vecnormalize=True)
    PlanningLCS(env, seed=0).learn(200, [saving, evaluating(other)])
    assert load(tmp_path / "rl_model_100_steps.zip").num_timesteps == 100
    assert (tmp_path / "rl_model_vecnormalize_200_steps.pkl").exists()
    assert np.array_equal(other.obs_rms.var > 0, env.obs_rms.var > 0)


def test_a_users_callback_sees_every_step_and_event():
    class Notes(callbacks.BaseCallback):
        def _on_training_start(self):
            self.events, self.counts, self.total = [], [], 0.0

        def _on_rollout_start(self):
            self.events.append("rollout")

        def _on_step(self):
            self.counts.append(self.num_timesteps)
            self.total += self.locals["rewards"][0]
            assert self.locals["new_obs"].shape == (1, 7 + 1)
            assert "episode" in self.locals["infos"][0]
            return True

        def _on_rollout_end(self):
            self.events.append("over")

        def _on_training_end(self):
            self.events.append(self.locals["total_timesteps"])

    notes = Notes()
    agent = (
        PlanningLCS("Multiplexer6-v0", seed=0)
        .learn(10)
        .learn(2100, notes, reset_num_timesteps=False)
    )
    assert notes.counts == list(range(11, 2111))
    assert notes.events == ["rollout", "over", "rollout", "over", 2110]
    assert notes.total == sum(agent.get_env().env_method("get_episode_rewards")[0])


def test_the_logger_writes_csv(tmp_path):
    agent = PlanningLCS("Tolman1-v0", seed=0)
    agent.set_logger(configure(str(tmp_path), ["csv"]))
    agent.learn(2500).learn(600, callbacks.LogEveryNTimesteps(500), log_interval=None)
    rows = list(csv.DictReader((tmp_path / "progress.csv").read_text().splitlines()))
    assert [row["time/total_timesteps"] for row in rows] == ["2048", "2500", "500"]
    assert float(rows[1]["rollout/success_rate"]) == 1
    assert int(rows[1]["train/rules"]) > 0


def test_tensorboard(tmp_path):
    PlanningLCS("Tolman1-v0", seed=0, tensorboard_log=tmp_path).learn(
        300, evaluating(), tb_log_name="a"
    )
    events = EventAccumulator(str(tmp_path / "a_1")).Reload()
    assert [event.step for event in events.Scalars("eval/mean_reward")] == [100, 200, 300]
    assert events.Scalars("rollout/ep_len_mean")[0].value >= 3
