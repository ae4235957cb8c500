"""Blocks of eight words in vector registers.

Left to itself, the compiler vectorises an AND of many short rows badly: it goes through memory for
each row, and falls back to single words below 32 of them. LLVM splits a block to suit any CPU.
"""

from typing import Any

from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic, models, register_model

from lcs_agents.engine.bits import Words
from lcs_agents.engine.jit import kernel

BLOCK = 8
_VECTOR = ir.VectorType(ir.IntType(64), BLOCK)


class _Block(types.Type):
    def __init__(self) -> None:
        super().__init__("Block")


@register_model(_Block)
class _BlockModel(models.PrimitiveModel):
    def __init__(self, manager: Any, block: _Block) -> None:
        super().__init__(manager, block, _VECTOR)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), _VECTOR.as_pointer())


def _load(context: Any, words: Any, first: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8)

    return _Block()(words, types.int64), generate


def _store(context: Any, words: Any, first: Any, block: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=8)

    return types.void(words, types.int64, block), generate


def _both(context: Any, first: Any, second: Any) -> Any:
    return first(first, second), lambda context, builder, _, arguments: builder.and_(*arguments)


load, store, both = (intrinsic(typer) for typer in (_load, _store, _both))


@kernel
def load_block(words: Words, first: int) -> Any:
    _ = words[first + BLOCK - 1]  # compiled away, except under numba's bounds checks
    return load(words, first)


@kernel
def store_block(words: Words, first: int, block: Any) -> None:
    _ = words[first + BLOCK - 1]
    store(words, first, block)
