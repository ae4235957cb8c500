"""Finding the sensors that mean nothing, so that neither effects nor policies read them."""

import numpy as np

from lcs_agents.methods.control.trees import LEAF, Tree, chance_tree, linear_tree

_MOST_FITTED, _MOST_TESTED = 3000, 1000
_CLEAR = 3.5  # standard errors


def connected_inputs(
    states: np.ndarray, nexts: np.ndarray, steps: np.ndarray, generator: np.random.Generator
) -> np.ndarray:
    """Which inputs predict, or are predicted by, anything but themselves."""
    width, changes = states.shape[1], nexts - states
    causes = np.hstack([states, steps["action"]])
    if len(states) < 2 * causes.shape[1] + 4:
        return np.ones(width, bool)
    is_connected = _follows_others(causes, nexts)
    if is_connected.all():
        return is_connected
    # Neighbouring steps are alike, so they are held out in blocks.
    is_held_out = np.arange(len(states)) // min(50, len(states) // 4) % 4 == 3
    fitted = generator.permutation(np.flatnonzero(~is_held_out))[:_MOST_FITTED]
    tested = generator.permutation(np.flatnonzero(is_held_out))[:_MOST_TESTED]

    def links(inputs: np.ndarray, outputs: np.ndarray, groups: list[list[int]]) -> np.ndarray:
        tree = linear_tree(inputs[fitted], outputs[fitted], generator)
        return _shuffling_hurts(tree, inputs[tested], outputs[tested], groups)

    each, action = [[i] for i in range(width)], list(range(width, causes.shape[1]))
    moves = links(causes, changes, [*each, action]) & ~np.eye(width + 1, width, dtype=bool)
    is_connected |= moves.any(axis=0) | moves[:width].any(axis=1)
    rewards = steps["reward"][:, None] / (np.abs(steps["reward"]).max() or 1)
    is_connected |= links(causes, rewards, each)[:, 0]
    for inputs, events in (
        (np.hstack([states, nexts]), steps["ended"]),
        (states, steps["allowed"]),
    ):
        events = events.reshape(len(states), -1) * 1.0
        read = chance_tree(inputs, events, events).nodes["input"]
        is_connected[read[read != LEAF] % width] = True
    return is_connected


def _follows_others(causes: np.ndarray, nexts: np.ndarray) -> np.ndarray:
    """By a linear regression, which notices faint links that a held-out sample would miss."""
    causes, nexts = causes - causes.mean(axis=0), nexts - nexts.mean(axis=0)
    inverse = np.linalg.inv(causes.T @ causes + 1e-3 * np.eye(causes.shape[1]))
    slopes = inverse @ (causes.T @ nexts)
    variances = ((nexts - causes @ slopes) ** 2).sum(axis=0) / (len(causes) - causes.shape[1])
    is_clear = slopes**2 > (_CLEAR + 1) ** 2 * np.outer(inverse.diagonal(), variances + 1e-10)
    return (is_clear & (np.eye(len(slopes), nexts.shape[1]) == 0)).any(axis=0)


def _shuffling_hurts(
    tree: Tree, inputs: np.ndarray, outputs: np.ndarray, groups: list[list[int]]
) -> np.ndarray:
    """For each group of inputs and each output, whether it is predicted worse without them."""
    errors, found = np.abs(outputs - tree.predict(inputs)), []
    usual = np.median(errors, axis=0) + 1e-3 * outputs.std(axis=0) + 1e-12
    for group in groups:
        shuffled = inputs.copy()
        shuffled[:, group] = np.roll(inputs[:, group], 1, axis=0)  # the rows are in random order
        harm = np.log((np.abs(outputs - tree.predict(shuffled)) + usual) / (errors + usual))
        found.append(harm.mean(axis=0) > _CLEAR * harm.std(axis=0) / len(harm) ** 0.5 + 1e-3)
    return np.array(found)
