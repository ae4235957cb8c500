"""Rules with interval conditions and computed predictions, held as the leaves of a tree."""

from typing import NamedTuple

import numpy as np

from lcs_agents.methods.control.splits import RIDGE, ChanceSplitter, linear_split

NODE = np.dtype([("input", "i4"), ("threshold", "f4"), ("next", "u4")])
LEAF = -1  # as a node's input; `next` is then its rule, and otherwise the first of two children
_REACH = 0.1  # how far a rule extrapolates, as a share of the range of its steps


class Tree(NamedTuple):
    """Exactly one rule matches any input.

    Attributes:
        weights: (rule, output, input), with the constant last.
        limits: (rule, input, 2), to which the inputs are clipped.
        spans: (rule, 2), the first row and the number of the rule's steps.
        errors, inputs: those of the steps, rule by rule.
    """

    nodes: np.ndarray
    weights: np.ndarray
    limits: np.ndarray
    spans: np.ndarray
    errors: np.ndarray
    inputs: np.ndarray

    def rules_for(self, inputs: np.ndarray) -> np.ndarray:
        at, rows = np.zeros(len(inputs), np.int64), np.arange(len(inputs))
        while len(rows := rows[self.nodes["input"][at[rows]] != LEAF]):
            nodes = self.nodes[at[rows]]
            at[rows] = nodes["next"] + (inputs[rows, nodes["input"]] > nodes["threshold"])
        return self.nodes["next"][at]

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        rules = self.rules_for(inputs)
        outputs = np.empty((len(inputs), self.weights.shape[1]))
        order = np.argsort(rules)
        used, firsts = np.unique(rules[order], return_index=True)
        for rule, rows in zip(used, np.split(order, firsts[1:]), strict=False):
            values = inputs[rows, : self.limits.shape[1]].clip(*self.limits[rule].T)
            outputs[rows] = values @ self.weights[rule, :, :-1].T + self.weights[rule, :, -1]
        return outputs


def linear_tree(
    inputs: np.ndarray, outputs: np.ndarray, generator: np.random.Generator, fewest: int = 0
) -> Tree:
    """Rules of at least `fewest` steps. Each corrects its parent's regression, and so inherits
    what its own steps leave open."""
    scale = outputs.std(axis=0) + 1e-9
    ridge = RIDGE * np.eye(inputs.shape[1])
    nodes: list[tuple[int, float, int]] = []
    weights: list[np.ndarray] = []
    limits, errors, covered = [], [], []
    queue = [(inputs, outputs / scale, np.zeros((inputs.shape[1] + 1, outputs.shape[1])))]
    while queue:
        x, error, fit = queue.pop(0)
        centre, level = x.sum(axis=0) / len(x), error.sum(axis=0) / len(x)
        centred = x - centre
        slopes = np.linalg.solve(centred.T @ centred + ridge, centred.T @ error)
        error = error - level - centred @ slopes
        fit = fit + np.concatenate([slopes, [level - centre @ slopes]])
        if split := linear_split(x, error, fewest, generator):
            above = x[:, split[0]] > split[1]
            nodes.append((*split, len(nodes) + len(queue) + 1))
            queue += [(x[side], error[side], fit) for side in (~above, above)]
        else:
            nodes.append((LEAF, 0.0, len(weights)))
            low, high = x.min(axis=0), x.max(axis=0)
            limits.append((low - _REACH * (high - low), high + _REACH * (high - low)))
            weights.append((fit * scale).T)
            errors.append(error * scale)
            covered.append(x)
    counts = np.array([len(each) for each in errors])
    return Tree(
        np.array(nodes, NODE),
        np.ascontiguousarray(weights, np.float32),
        np.ascontiguousarray(np.transpose(limits, (0, 2, 1)), np.float32),
        np.stack([counts.cumsum() - counts, counts], axis=1).astype(np.uint32),
        np.concatenate(errors).astype(np.float32),
        np.concatenate(covered).astype(np.float32),
    )


def constant_tree(outputs: np.ndarray) -> Tree:
    return chance_tree(np.zeros((1, 0)), np.zeros((1, 0)), outputs[None])


def chance_tree(inputs: np.ndarray, events: np.ndarray, outputs: np.ndarray) -> Tree:
    """Rules that tell where `events` happen, each with the mean of its `outputs`."""
    splitter = ChanceSplitter(inputs, events) if np.ptp(events, axis=0).any() else None
    nodes: list[tuple[int, float, int]] = []
    means, counts = list[np.ndarray](), []
    queue = [np.arange(len(inputs))]
    while queue:
        rows = queue.pop(0)
        if splitter and (split := splitter(rows)):
            above = inputs[rows, split[0]] > split[1]
            nodes.append((*split, len(nodes) + len(queue) + 1))
            queue += [rows[~above], rows[above]]
        else:
            nodes.append((LEAF, 0.0, len(means)))
            means.append(outputs[rows].mean(axis=0)[:, None])
            counts.append((0, len(rows)))
    return Tree(
        np.array(nodes, NODE),
        np.array(means, np.float32),
        np.zeros((len(means), 0, 2), np.float32),
        np.array(counts, np.uint32),
        np.zeros((0, outputs.shape[1]), np.float32),
        np.zeros((0, outputs.shape[1]), np.float32),
    )
