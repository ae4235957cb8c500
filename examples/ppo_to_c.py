"""From a trained PPO to a few rules, through an edit and a check, to a C file."""

from stable_baselines3 import PPO

from lcs_agents import ShortPolicy, distill, evaluate

TASK = "CartPole-v1"
WORDS = {
    "names": ["position", "speed", "angle", "spin"],
    "action_names": ["push left", "push right"],
}

teacher = PPO("MlpPolicy", TASK, n_steps=512, seed=0).learn(10_000)

policy = distill(teacher, TASK, steps=30_000, encoding=WORDS, seed=0)
print(policy.rules)
print(f"It {policy.agreement}")

# The rules are text. Whatever else they say, never push a falling pole further over.
safety = "if angle > 0.15: push right\nif angle < -0.15: push left\n"
edited = ShortPolicy(TASK, safety + str(policy.rules), encoding=WORDS)
print(edited.rules)
print(evaluate(edited, TASK, episodes=20))

print("Wrote", edited.export("balance.c"))
