"""The agents' names, the baselines' tuned settings, and what is compared unless told otherwise."""

from typing import Any

CLASSIFIER_SYSTEMS = {
    "proportional": "lcs_agents:ProportionalLCS",
    "bucket-brigade": "lcs_agents:BucketBrigadeLCS",
    "zcs": "lcs_agents:ZCS",
    "xcs": "lcs_agents:XCS",
    "acs2": "lcs_agents:ACS2",
    "planning": "lcs_agents:PlanningLCS",
    "control": "lcs_agents:ControlLCS",
}
AGENTS = CLASSIFIER_SYSTEMS | {
    "dqn": "stable_baselines3:DQN",
    "ppo": "stable_baselines3:PPO",
    "recurrent-ppo": "sb3_contrib:RecurrentPPO",
    "sac": "stable_baselines3:SAC",
    "q-learning": "lcs_agents.bench.tabular:QLearning",
    "random": "lcs_agents.bench.tabular:RandomPolicy",
}

TASKS = ("Wood1-v0", "Tolman1-v0", "Multiplexer6-v0")
COMPARED = (
    "proportional",
    "bucket-brigade",
    "xcs",
    "planning",
    "dqn",
    "ppo",
    "q-learning",
    "random",
)
COMPARED_ON_CONTINUOUS = ("control", "sac", "ppo", "random")
SEEDS = 5
STEPS = 8000

# From benchmarks/tune.py. The classifier systems hold their settings as their own defaults.
TUNED: dict[str, dict[str, Any]] = {
    "dqn": {
        "learning_rate": 0.005,
        "gamma": 0.8,
        "batch_size": 256,
        "train_freq": 1,
        "target_update_interval": 50,
        "learning_starts": 50,
        "exploration_initial_eps": 1.0,
        "exploration_final_eps": 0.1,
    },
    "ppo": {
        "n_envs": 8,
        "n_steps": 32,
        "batch_size": 64,
        "learning_rate": 0.005,
        "gamma": 0.9,
        "ent_coef": 0.02,
        "gae_lambda": 0.95,
        "clip_range": 0.2,
        "normalize_advantage": False,
        "target_kl": 0.1,
    },
    "recurrent-ppo": {
        "n_envs": 8,
        "n_steps": 32,
        "batch_size": 128,
        "learning_rate": 0.003,
        "gamma": 0.8,
        "ent_coef": 0.02,
        "policy_kwargs": {"lstm_hidden_size": 64},
    },
    "q-learning": {"learning_rate": 0.5, "gamma": 0.95, "epsilon": 0.6, "initial_value": 0.5},
}

TUNED_SOURCE = "tuned on lcs-gym's tasks"
FITTED_SOURCE = "fitted to the budget"
ROUNDS = 10  # a baseline's warm-up, and its wait between updates, fit this often into the budget

ZOO_NAMES = {"dqn": "dqn", "ppo": "ppo", "recurrent-ppo": "ppo_lstm", "sac": "sac"}

# For other people's tasks that rl_zoo3 has no settings for. The discount is that of our agents.
_SCALED = {"gamma": 0.95, "normalize": True}
_ON_POLICY = {"n_envs": 8, "n_steps": 32, "batch_size": 64, "learning_rate": 0.001}
GENERAL: dict[str, dict[str, Any]] = {
    "dqn": _SCALED
    | {
        "learning_rate": 0.001,
        "batch_size": 128,
        "train_freq": 1,
        "target_update_interval": 100,
        "learning_starts": 100,
        "exploration_fraction": 0.2,
        "exploration_final_eps": 0.05,
    },
    "ppo": _SCALED | _ON_POLICY | {"gae_lambda": 0.8, "ent_coef": 0.01},
    "recurrent-ppo": _SCALED
    | _ON_POLICY
    | {"ent_coef": 0.01, "batch_size": 128, "policy_kwargs": {"lstm_hidden_size": 64}},
    "sac": _SCALED | {"learning_rate": 0.001},
    "q-learning": {"learning_rate": 0.2, "gamma": 0.95, "epsilon": 0.1},
}
