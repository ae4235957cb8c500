"""Read an agent's rules, ask why it acts, export the rules, and build an agent from them."""

from pathlib import Path

import gymnasium as gym

from lcs_agents import PlanningLCS, ProportionalLCS, evaluate

env = gym.make("lcs_gym:Multiplexer6-v0")
agent = PlanningLCS(env, seed=0).learn(5000)
obs, _ = env.reset(options={"bits": "010110"})
print(agent.explain(obs), end="\n\n")

small = agent.compact()
print(small, small.rules, sep="\n", end="\n\n")
small.rules.to_csv("multiplexer-rules.csv")
rebuilt = PlanningLCS(env, rules=Path("multiplexer-rules.csv"))
print(f"Rebuilt from the file: {evaluate(rebuilt, env).mean_return:.0%} right", end="\n\n")

# Rules can be typed as well, here over two features that we name and cut ourselves.
pole = ProportionalLCS(
    "CartPole-v1",
    encoding={"names": ["place", "speed", "angle", "spin"], "thresholds": [[], [], [0], [0]]},
    rules=["#1:1", "#0:0"],
)
print(pole.rules)
print(f"These two rules earn {evaluate(pole, 'CartPole-v1', episodes=10).mean_return:.0f}")
