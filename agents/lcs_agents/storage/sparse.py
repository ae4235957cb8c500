"""Large arrays without their zeros. They are mostly zeros, and deflating them is slow."""

import math
from typing import IO

import numpy as np

_SMALLEST = 2**16  # bytes
_WORD = np.dtype("<u4")


def suits(array: np.ndarray) -> bool:
    fits_words = not (array.itemsize % _WORD.itemsize and _WORD.itemsize % array.itemsize)
    return fits_words and array.nbytes >= _SMALLEST and not array.nbytes % _WORD.itemsize


def write(file: IO[bytes], array: np.ndarray) -> None:
    """Four `.npy` arrays: an empty one for the dtype, the shape, the marks, the marked words."""
    words = np.ascontiguousarray(array).reshape(-1).view(_WORD)
    kept = words != 0
    for part in np.empty(0, array.dtype), np.array(array.shape), np.packbits(kept), words[kept]:
        np.save(file, part, allow_pickle=False)


def read(file: IO[bytes], most_bytes: int) -> np.ndarray:
    empty, shape, marks, values = (np.lib.format.read_array(file, False) for _ in range(4))
    size = math.prod(shape.tolist()) * empty.itemsize
    if not 0 <= size <= min(most_bytes, 8 * _WORD.itemsize * len(marks)):
        raise ValueError(f"an array claims a size of {size:,} bytes, so it was not unpacked")
    words = np.zeros(size // _WORD.itemsize, _WORD)
    words[np.unpackbits(marks, count=len(words)).view(bool)] = values
    return words.view(empty.dtype).reshape(shape)
