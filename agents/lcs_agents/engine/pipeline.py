"""A shorter compiler pipeline for kernels that only compiled code calls.

numba optimises each function together with all that it calls, and makes machine code of it, so a
kernel eight calls deep is worked on eight times. Here that happens once, in the entry point.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _LinkOnlyLibrary(JITCodeLibrary):
    @property
    def codegen(self) -> Any:
        return self  # numba asks it only for `set_env`, which needs machine code

    def set_env(self, name: str, env: Any) -> None:
        pass

    def get_pointer_to_function(self, name: str) -> int:
        return 0

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class LinkOnlyCompiler(Compiler):
    def __init__(self, typing_context: Any, target_context: Any, _: Any, *rest: Any) -> None:
        library = _LinkOnlyLibrary(target_context.codegen(), "kernel")
        super().__init__(typing_context, target_context, library, *rest)
