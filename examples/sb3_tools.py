"""A Stable-Baselines3 script with PlanningLCS for PPO: vector env, callbacks and logger."""

from stable_baselines3.common.callbacks import (
    CheckpointCallback,
    EvalCallback,
    StopTrainingOnRewardThreshold,
)
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.logger import configure

from lcs_agents import PlanningLCS

FOLDER = "results-sb3"

model = PlanningLCS("MlpPolicy", make_vec_env("CartPole-v1", n_envs=4), gamma=0.95, seed=0)
model.set_logger(configure(FOLDER, ["csv"]))
evaluation = EvalCallback(
    make_vec_env("CartPole-v1", seed=100),
    callback_on_new_best=StopTrainingOnRewardThreshold(195),
    eval_freq=1000,
    best_model_save_path=FOLDER,
)
model.learn(40_000, callback=[evaluation, CheckpointCallback(2000, FOLDER)])

best = PlanningLCS.load(f"{FOLDER}/best_model")
mean, spread = evaluate_policy(best, make_vec_env("CartPole-v1", seed=200), n_eval_episodes=10)
print(
    f"After {best.num_timesteps} steps, the return on new episodes is {mean:.0f} +/- {spread:.0f}"
)
