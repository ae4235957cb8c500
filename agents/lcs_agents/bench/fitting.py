"""Fitting a Stable-Baselines3 algorithm's intervals to a budget, so that it gets to train."""

import inspect
from typing import Any


def fitted(
    algorithm: type, usual: dict[str, Any], given: dict[str, Any], longest: int
) -> dict[str, tuple[int, int]]:
    """The old and new value of each setting that must shrink for no wait to pass `longest` steps.

    What the user has `given` stays. Halving keeps a minibatch a divisor of its rollout.
    """
    defaults = {name: p.default for name, p in inspect.signature(algorithm).parameters.items()}
    settings = {"n_envs": 1} | defaults | usual | given
    old = {name: value for name, value in settings.items() if isinstance(value, int)}
    new, free = dict(old), old.keys() - given.keys()

    for name in free & {"learning_starts", "target_update_interval"}:
        while new[name] >= max(longest, 2):
            new[name] //= 2

    # Off policy, `n_steps` is the length of a return.
    length = "train_freq" if "learning_starts" in settings else "n_steps"
    if length in free and "n_envs" in new:
        # Fewer envs come first, since short stretches cut off the rewards that follow an action.
        for name in ("n_envs", length):
            while name in free and new[name] > 1 and new["n_envs"] * new[length] > max(longest, 3):
                new[name] //= 2
        rollout = new["n_envs"] * new[length]
        share = rollout / (old["n_envs"] * old[length] or 1)
        if "gradient_steps" in free and new["gradient_steps"] > 0:
            new["gradient_steps"] = max(1, round(share * old["gradient_steps"]))
        if "batch_size" in free and length == "n_steps" and share < 1:
            new["batch_size"] = min(old["batch_size"], rollout)
    return {name: (old[name], new[name]) for name in old if new[name] != old[name]}
