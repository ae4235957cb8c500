"""A vector times a small matrix, in vector registers. A call of BLAS would take longer."""

from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from lcs_agents.engine.jit import kernel

WIDTH = 32  # columns that are worked on at once
SUMS = 4  # that are kept apart, so that no addition waits for the one before


def blocked(matrix: np.ndarray) -> np.ndarray:
    """As (block, row, column), padded with zeros. Vectors must be padded to match."""
    padded = np.pad(matrix, [(0, -len(matrix) % SUMS), (0, -matrix.shape[1] % WIDTH)])
    count = padded.shape[1] // WIDTH
    room = np.empty(padded.size + WIDTH, np.float32)
    first = -room.ctypes.data // room.itemsize % WIDTH  # a load across two cache lines is slow
    blocks = room[first : first + padded.size].reshape(count, len(padded), WIDTH)
    blocks[:] = padded.reshape(len(padded), count, WIDTH).swapaxes(0, 1)
    return blocks


@intrinsic
def _multiply_block(_: Any, vector: Any, block: Any, out: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        values, weights, result = (
            context.make_array(kind)(context, builder, each)
            for kind, each in zip(signature.args, arguments, strict=True)
        )
        wide, flags = ir.VectorType(ir.FloatType(), WIDTH), ("contract",)
        firsts = ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), None)
        rows = builder.bitcast(weights.data, wide.as_pointer())
        sums = [cgutils.alloca_once_value(builder, wide(None)) for _ in range(SUMS)]
        count = builder.extract_value(weights.shape, 0)
        with cgutils.for_range_slice(builder, count.type(0), count, count.type(SUMS)) as (first, _):
            for offset, total in enumerate(sums):
                row = builder.add(first, count.type(offset))
                value = builder.load(builder.gep(values.data, [row]))
                lone = builder.insert_element(wide(None), value, ir.IntType(32)(0))
                spread = builder.shuffle_vector(lone, lone, firsts)
                term = builder.fmul(
                    spread, builder.load(builder.gep(rows, [row]), align=4), flags=flags
                )
                builder.store(builder.fadd(builder.load(total), term, flags=flags), total)
        total = reduce(builder.fadd, map(builder.load, sums))
        builder.store(total, builder.bitcast(result.data, wide.as_pointer()), align=4)

    return types.void(vector, block, out), generate


@kernel
def multiply(vector: np.ndarray, blocks: np.ndarray, out: np.ndarray) -> None:
    """The vectors are contiguous float32."""
    for block in range(len(blocks)):
        _multiply_block(vector, blocks[block], out[block * WIDTH :])  # type: ignore[call-arg]
