"""Random numbers for kernels: SplitMix64, whose whole state is one word.

A NumPy `Generator` costs about 10 us to pass into compiled code, more than a whole step.
"""

import math

import numpy as np
from numpy.typing import NDArray

from lcs_agents.engine.jit import kernel

Rng = NDArray[np.uint64]

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_FIRST_MIX = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_MIX = np.uint64(0x94D049BB133111EB)
_FAR = 1e9


def new_rng(generator: np.random.Generator) -> Rng:
    return generator.integers(0, 2**64, size=1, dtype=np.uint64)


@kernel
def scramble(word: np.uint64) -> np.uint64:
    word = (word ^ (word >> np.uint64(30))) * _FIRST_MIX
    word = (word ^ (word >> np.uint64(27))) * _SECOND_MIX
    return word ^ (word >> np.uint64(31))


@kernel
def uniform(rng: Rng) -> float:
    """A number in [0, 1)."""
    rng[0] += _GOLDEN
    return int(np.int64(scramble(rng[0]) >> np.uint64(11))) * 2.0**-53


@kernel
def random_word(rng: Rng) -> int:
    rng[0] += _GOLDEN
    return int(np.int64(scramble(rng[0])))


@kernel
def below(rng: Rng, bound: int) -> int:
    return int(uniform(rng) * bound)


@kernel
def failures_before_success(rng: Rng, probability: float) -> int:
    """Stands for a run of independent trials, at the cost of one draw."""
    if probability <= 0:
        return int(_FAR)
    return int(min(math.log(1 - uniform(rng)) / math.log1p(-probability), _FAR))
