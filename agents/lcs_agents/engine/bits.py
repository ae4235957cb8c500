"""Bit sets held in rows of int64 words, lowest bit first."""

from typing import Any

import numpy as np
from numba.core import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from lcs_agents.engine.jit import kernel

Words = NDArray[np.int64]


def words_for(bits: int) -> int:
    return (bits + 63) // 64


def pack(bits: NDArray[Any]) -> Words:
    """Pack the last axis of an array of 0s and 1s."""
    padded = np.zeros((*bits.shape[:-1], 64 * words_for(bits.shape[-1])), np.uint8)
    padded[..., : bits.shape[-1]] = bits
    return np.packbits(padded, axis=-1, bitorder="little").view(np.int64)


def unpack(words: Words, count: int) -> NDArray[np.uint8]:
    octets = np.ascontiguousarray(words).view(np.uint8)
    return np.unpackbits(octets, axis=-1, count=count, bitorder="little")


@intrinsic
def _trailing_zeros(context: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(types.boolean, False))

    return types.int64(types.int64), generate


@intrinsic
def _ones(context: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), generate


lowest_bit: Any = _trailing_zeros  # the position of the lowest 1 in a word, or 64
count_ones: Any = _ones


@kernel
def get_bit(words: Words, position: int) -> int:
    return (words[position >> 6] >> (position & 63)) & 1


@kernel
def lowest_member(word: int, members: int) -> int:
    """The position in the whole set of the lowest 1 among a word's members."""
    return int(64 * word + lowest_bit(members))


@kernel
def put_bit(words: Words, position: int, value: int) -> None:
    word, shift = position >> 6, position & 63
    words[word] = (words[word] & ~(1 << shift)) | (value << shift)


@kernel
def copy_words(target: Words, source: Words) -> None:
    for word in range(len(source)):
        target[word] = source[word]


@kernel
def same_words(first: Words, second: Words) -> bool:
    difference = 0
    for word in range(len(first)):
        difference |= first[word] ^ second[word]
    return difference == 0


@kernel
def total_ones(words: Words) -> int:
    total = 0
    for word in range(len(words)):
        total += count_ones(words[word])
    return total
