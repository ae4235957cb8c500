"""Train PlanningLCS in a maze, score it, read what it has learned, and keep it."""

import gymnasium as gym

from lcs_agents import PlanningLCS, evaluate, load

env = gym.make("lcs_gym:Wood1-v0")
agent = PlanningLCS(env, seed=0).learn(20_000)
print(evaluate(agent, "Wood1-v0"))
print(agent.compact().rules)

agent.save("wood1")
obs, info = env.reset(seed=0)
action, _ = load("wood1").predict(obs)
print("The loaded agent chooses:", agent.actions.names[action])
