"""A launch of a compiled kernel, for either vendor."""

from __future__ import annotations

import ctypes
import functools
import hashlib
import re
from collections import OrderedDict
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from triton.runtime.errors import OutOfResources

from tcnum._base.arguments import whole
from tcnum._base.memory import Allocation
from tcnum._core import Error
from tcnum.ptx import KernelError
from tcnum.triton import _nvidia
from tcnum.triton._arguments import Argument, flattened
from tcnum.triton._bounds import check_on_gpu, find_memory
from tcnum.triton._compile import Target, place_of, read_compiled

if TYPE_CHECKING:
    from tcnum.triton._driver import Driver

_KERNELS_KEPT = 256


class _TooLarge(OutOfResources, Error):  # type: ignore[misc]
    """What Triton raises on a GPU, with the kernel's place."""

    place = ""

    def __str__(self) -> str:
        return f"{self.place}: {OutOfResources.__str__(self)}"


class _Kernel:
    def __init__(self, compiled: Any, target: Target) -> None:
        self._compiled, self._target = compiled, target
        text = compiled.asm.get("ttgir", "tt.int_to_ptr")
        self.follows_pointers = bool(
            re.search(r"tt\.int_to_ptr|!tt\.ptr<!tt\.ptr|inline_asm.*\.global", text)
        )

    @functools.cached_property
    def program(self) -> Any:
        """Made at the first launch, so that a kernel which cannot run can still be compiled."""
        if self._target.is_nvidia:
            return _nvidia.Program(self._compiled.asm, self._compiled.metadata, self._target.gpu)
        from tcnum.triton._amd import Program

        return Program(self._compiled.asm, self._compiled.metadata, self._target.architecture)


_kernels: OrderedDict[tuple[str, Target], _Kernel] = OrderedDict()


def _find_kernel(source: Any, metadata: Any, target: Target) -> _Kernel:
    key = (metadata.hash, target)
    _kernels[key] = kernel = _kernels.pop(key, None) or _Kernel(read_compiled(source, metadata), target)
    if len(_kernels) > _KERNELS_KEPT:
        _kernels.popitem(last=False)
    return kernel


class Trial:
    """Takes a digest of what a launch leaves in memory, and then undoes the launch."""

    def __init__(self) -> None:
        self.digest = hashlib.sha256()

    def run(self, launch: Callable[[], None], memory: list[Allocation]) -> None:
        # The order of tensors that stored pointers reach may change from one launch to the next.
        writable = sorted(each for each in memory if each.is_writable and each.size)
        views = [(ctypes.c_char * each.size).from_address(each.address) for each in writable]
        before = [view.raw for view in views]
        try:
            launch()
            for view in views:
                self.digest.update(view)
        finally:
            for view, contents in zip(views, before, strict=True):
                view.raw = contents


class Launcher:
    """Triton makes one for each launch, and calls it."""

    def __init__(self, driver: Driver, source: Any, metadata: Any) -> None:
        self._driver, self._source = driver, source
        limit = driver.target.properties["max_shared_mem"]
        if metadata.shared > limit:
            error = _TooLarge(metadata.shared, limit, "shared memory")
            error.place = place_of(source)
            raise error
        self._kernel = _find_kernel(source, metadata, driver.target)

    def __call__(self, x: int, y: int, z: int, *rest: Any) -> None:
        _stream, _function, _packed, about, on_enter, on_exit, *values = rest
        if on_enter is not None:
            on_enter(about)
        try:
            grid, arguments = tuple(whole("grid", each, 0) for each in (x, y, z)), self._arguments(values)
            if 0 not in grid:
                self._run(grid, arguments)
        except KernelError:
            raise
        except Error as error:
            error.args = (f"{place_of(self._source)}: {error}",)
            raise
        if on_exit is not None:
            on_exit(about)

    def _arguments(self, values: list[Any]) -> list[Argument]:
        signature = self._source.signature
        if len(values) != len(signature):
            raise Error(f"it takes {len(signature)} arguments, not {len(values)}")
        pairs = zip(signature.items(), values, strict=True)
        return [each for (name, kind), value in pairs for each in flattened(str(name), kind, value)]

    def _run(self, grid: tuple[int, ...], arguments: list[Argument]) -> None:
        driver, program = self._driver, self._kernel.program
        if driver.torch_device != "cpu":
            check_on_gpu(arguments)
        memory = find_memory(arguments, self._kernel.follows_pointers, driver.stores_in_storage)
        launch = functools.partial(program.launch, grid, arguments, memory, driver.tally)
        try:
            if driver.trial is None:
                launch()
            else:
                driver.trial.run(launch, memory)
        except KernelError as error:
            has_views = not all(each.is_writable for each in memory)
            if has_views and error.kind == "address" and " writes " in str(error):
                error.args = (f'{error}; if it is meant to store outside a view, set bounds="storage"',)
            raise
