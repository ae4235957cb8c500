"""Compiling an entry point and all its kernels as one program.

Left to itself, numba optimises each function together with all that it calls and makes machine code
of it, so a kernel eight calls deep is worked on eight times; and each call passes every field of
the state, a hundred words. Here only the entry point is optimised, with its kernels private to it,
so that LLVM can drop the fields that they do not use.
"""

import gc
from functools import cached_property
from typing import Any

from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _Library(JITCodeLibrary):
    _codegen: Any

    def _optimize_functions(self, ll_module: Any) -> None:
        pass  # they are optimised together, at the end


class _LinkOnlyLibrary(_Library):
    """A kernel's own code, without what it calls and without machine code."""

    @property
    def codegen(self) -> Any:
        return self  # numba asks it only for `set_env`, which needs machine code

    def set_env(self, name: str, env: Any) -> None:
        self.environment = name, env

    def get_pointer_to_function(self, name: str) -> int:
        return 0

    def finalize(self) -> None:
        self._finalized = True  # what it calls is linked in once, by the entry point

    def own_module(self) -> Any:
        return super()._get_module_for_linking()

    def _get_module_for_linking(self) -> Any:
        """Only a plain numba function asks, and it expects all that the kernel calls too."""
        return self._program._get_module_for_linking()

    @cached_property
    def _program(self) -> JITCodeLibrary:
        program = _WholeProgramLibrary(self._codegen, self.name)
        program.add_llvm_module(self._final_module.clone())
        program._linking_libraries += self._linking_libraries
        program.finalize()
        self._codegen.set_env(*self.environment)
        return program


class _WholeProgramLibrary(_Library):
    def finalize(self) -> None:
        reached, kernels = list(dict.fromkeys(self._linking_libraries)), []
        for library in reached:  # the list grows as it is walked
            if isinstance(library, _LinkOnlyLibrary):
                kernels.append(library)
                self._final_module.link_in(library.own_module(), preserve=True)
                reached += [
                    n for n in dict.fromkeys(library._linking_libraries) if n not in reached
                ]
        self._linking_libraries = [library for library in reached if library not in kernels]
        super().finalize()
        for library in kernels:  # `print` makes Python objects, and needs the environment for that
            self._codegen.set_env(*library.environment)

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.internal
        # numba would first run passes that prune reference counts, of which there are none.
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _CompilerWithLibrary(Compiler):
    library_class: type[JITCodeLibrary]

    def compile_extra(self, func: Any) -> Any:
        # Compiling makes millions of objects, and looking through them for cycles only costs.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(func)
        finally:
            if was_collecting:
                gc.enable()

    def __init__(self, typing_context: Any, target_context: Any, _: Any, *rest: Any) -> None:
        library = self.library_class(target_context.codegen(), "kernels")
        library.enable_object_caching()
        super().__init__(typing_context, target_context, library, *rest)


class KernelCompiler(_CompilerWithLibrary):
    library_class = _LinkOnlyLibrary


class EntryPointCompiler(_CompilerWithLibrary):
    library_class = _WholeProgramLibrary
