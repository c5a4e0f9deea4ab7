"""Triton's own compiler, run without a GPU."""

from __future__ import annotations

import functools
import gc
import types
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any
from unittest import mock

import triton
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.compiler import CUDABackend
from triton.compiler import CompiledKernel
from triton.runtime.cache import get_cache_manager
from triton.runtime.interpreter import InterpretedFunction
from triton.runtime.jit import JITFunction

from tcnum import _core, ptx
from tcnum._base.units import Architecture, find_architecture
from tcnum._core import Error
from tcnum.triton import _apart

_AMD_TARGETS = {"CDNA2": "gfx90a", "CDNA3": "gfx942"}
_OWN_MAKE_LLIR = CUDABackend.make_llir


@dataclass(frozen=True, eq=False)
class Target:
    """
    Attributes:
        properties: As Triton's driver gives them.
    """

    gpu: str
    architecture: Architecture
    triton: Any
    properties: dict[str, int]

    @property
    def is_nvidia(self) -> bool:
        return self.architecture.vendor == "NVIDIA"


@functools.cache
def find_target(gpu: str) -> Target:
    architecture = find_architecture(gpu)
    if architecture.name in _AMD_TARGETS:
        target, shared_bytes = GPUTarget("hip", _AMD_TARGETS[architecture.name], 64), 65536
        own = {"max_num_regs": 131072, "max_threads_per_sm": 2048, "arch": target.arch}
    elif architecture.vendor == "NVIDIA":
        card = ptx.find_card(gpu)
        target, shared_bytes = GPUTarget("cuda", card.capability, 32), card.shared_bytes_per_block
        own = {"max_num_regs": 65536}
    else:
        raise Error(
            f"Triton kernels are not emulated for {architecture.name}; use one of NVIDIA's GPUs from Turing "
            f"on, or {' or '.join(_AMD_TARGETS)}"
        )
    common = {
        "max_shared_mem": shared_bytes,
        "multiprocessor_count": _core.multiprocessors_of(gpu),
        "warpSize": target.warp_size,
    }
    return Target(gpu, architecture, target, common | own)


def read_compiled(source: Any, metadata: Any) -> Any:
    """A driver is handed only the binary, and the compiler's other stages are in its cache."""
    files = get_cache_manager(metadata.hash).get_group(f"{source.name[:150]}.json")
    if not files or not any(name.endswith((".ptx", ".amdgcn")) for name in files):
        raise Error(
            f"Triton's cache lacks the assembly of {source.name}; it was compiled under another "
            "TRITON_CACHE_DIR or under TRITON_STORE_BINARY_ONLY, so set TRITON_ALWAYS_COMPILE=1 for one run"
        )
    return CompiledKernel(source, files, metadata.hash)


def place_of(source: Any) -> str:
    """The kernel's name, and where it is defined."""
    if not hasattr(source, "fn"):
        return str(source.name)
    code = source.fn.fn.__code__
    return f"{source.name} at {code.co_filename}:{code.co_firstlineno}"


def _compile_instead_of_interpreting(stack: ExitStack) -> None:
    """Under TRITON_INTERPRET, kernels and Triton's own functions are made for the interpreter.

    The compiler finds a called function by its name, so each name is pointed at a twin that compiles.
    """
    if not triton.language.core.is_builtin(triton.language.core.load):
        raise Error(
            "Triton's interpreter has run a kernel in this process, and has left Triton unable to compile; "
            "run every kernel under emulate(), or those for the interpreter in a process of their own"
        )
    stack.enter_context(triton.knobs.runtime.scope())
    triton.knobs.runtime.interpret = False

    @functools.cache
    def twin_of(function: Any) -> Any:
        made = JITFunction(function.fn, **function.kwargs)
        made.pre_run_hooks = function.pre_run_hooks
        return made

    def twin(x: Any) -> Any:
        return twin_of(x) if type(x) is InterpretedFunction else x

    def run(function: Any, *args: Any, **kwargs: Any) -> Any:
        return twin_of(function).run(*map(twin, args), **{name: twin(x) for name, x in kwargs.items()})

    stack.enter_context(mock.patch.object(InterpretedFunction, "run", run))
    for owner in gc.get_referrers(*[x for x in gc.get_objects() if type(x) is InterpretedFunction]):
        if type(owner) is types.CellType:
            stack.callback(setattr, owner, "cell_contents", owner.cell_contents)
            owner.cell_contents = twin(owner.cell_contents)
        elif type(owner) is dict and "__name__" in owner:
            names = {name: x for name, x in owner.items() if type(x) is InterpretedFunction}
            stack.callback(owner.update, names)
            owner.update({name: twin_of(x) for name, x in names.items()})
    for name in vars(triton.language.tensor).keys() & vars(triton.language.standard).keys():
        if type(method := getattr(triton.language.standard, name)) is JITFunction:
            stack.enter_context(mock.patch.object(triton.language.tensor, name, method))


def _make_llir(backend: Any, module: Any, metadata: dict[str, Any], options: Any, capability: int) -> Any:
    """This process converts FP8 only for Hopper, and only if Triton has no real GPU to compile for."""
    is_own = capability == 90 and triton.runtime.driver._default is None
    lower = _OWN_MAKE_LLIR if is_own or "tt.fp_to_fp" not in str(module) else _apart.make_llir
    return lower(backend, module, metadata, options, capability)


@contextmanager
def compiling() -> Iterator[None]:
    """Every kernel is compiled, and keeps its assembly, whatever the environment says."""
    with ExitStack() as stack:
        if triton.__version__.startswith("3.6."):
            stack.enter_context(mock.patch.object(CUDABackend, "make_llir", _make_llir))
        if triton.knobs.compilation.store_binary_only:
            stack.enter_context(triton.knobs.compilation.scope())
            triton.knobs.compilation.store_binary_only = False
        if triton.knobs.runtime.interpret or type(triton.language.cdiv) is InterpretedFunction:
            _compile_instead_of_interpreting(stack)
        yield
