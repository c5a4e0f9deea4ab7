"""A file of PTX, and launches of its kernels."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tcnum import _core
from tcnum._base.arguments import warn, whole
from tcnum._base.arrays import Array
from tcnum._base.memory import Allocation, is_array, span_of
from tcnum._base.units import Unit
from tcnum._core import Error
from tcnum.ptx._arguments import pack
from tcnum.ptx._records import Card, KernelError, LaunchReport, Location, Parameter, Remark, Signature

Sizes: TypeAlias = int | Sequence[int]


def _three(name: str, sizes: Any) -> list[int]:
    listed = list(sizes) if isinstance(sizes, Iterable) else [sizes]
    if not 1 <= len(listed) <= 3:
        raise Error(f"{name} has {len(listed)} sizes; it takes one, two or three")
    return [whole(name, each, 0, 2**32 - 1) for each in (*listed, 1, 1)[:3]]


def _kernel_error(text: str, kind: str, location: tuple[Any, ...], output: str) -> KernelError:
    sys.stdout.write(output)
    return KernelError(text, kind, Location(*location), output)


class Module:
    """A file of PTX and its variables. Launches may come from several threads.

    Args:
        text: The PTX, as ``nvcc -ptx`` writes it.
        gpu: One of NVIDIA's, from sm_75 on. By default, the one that the PTX names.
        unit: One or several, each of which takes the place of the matrix instructions that have its formats.
        fuses: False stands for ptxas's option ``--fmad=false``.

    Attributes:
        card: The GPU's sizes and limits.
        kernels: Their names in the PTX.
    """

    def __init__(
        self,
        text: str | bytes,
        gpu: str | None = None,
        *,
        unit: Unit | Sequence[Unit] | None = None,
        fuses: bool = True,
    ) -> None:
        if isinstance(text, bytes):
            text = text.rstrip(b"\0").decode(errors="replace")
        if not isinstance(text, str):
            raise Error(f"a Module takes the text of the PTX, not a {type(text).__name__}")
        units: list[Any] = [] if unit is None else list(unit) if isinstance(unit, list | tuple) else [unit]
        if not all(isinstance(each, Unit) for each in units):
            raise Error(f"unit is {unit!r}; it must be a tcnum.Unit, or a list of them")
        self._module = _core.PtxModule(text, gpu or "", units, bool(fuses))
        self._signatures: dict[str, Signature] = {}
        self.card = Card(*self._module.card())
        self.kernels = tuple(self._module.kernels())

    def signature(self, kernel: str) -> Signature:
        """What a kernel declares. It is named as in the PTX or, if that is unique, as in its C++ source."""
        if kernel not in self._signatures:
            name, parameters, shared_bytes = self._module.signature(kernel)
            self._signatures[kernel] = Signature(
                name, tuple(Parameter(*each) for each in parameters), shared_bytes
            )
        return self._signatures[kernel]

    def variable(self, name: str, dtype: DTypeLike = np.uint8) -> NDArray[Any]:
        """A writable view of a variable in ``.global`` or ``.const``."""
        memory, size = self._module.variable(name), np.dtype(dtype).itemsize
        if len(memory) % size:
            raise Error(f"{name} has {len(memory)} bytes, which is no whole number of {np.dtype(dtype)}")
        return memory.view(dtype)

    def launch(
        self,
        kernel: str,
        grid: Sizes,
        block: Sizes,
        *arguments: object,
        shared_bytes: int = 0,
        cluster: Sizes | None = None,
        memory: Sequence[Array] = (),
        detects_races: bool = True,
        threads: int = 0,
    ) -> LaunchReport:
        """Run a kernel to its end. What it prints goes to `sys.stdout`, and each remark gives a warning.

        Args:
            grid: One, two or three numbers, as are `block` and `cluster`.
            *arguments: For a pointer, an array of NumPy or PyTorch, or None. The kernel may touch an array
                from its lowest element to its highest. For a number, a NumPy scalar or a Python number,
                which must fit the parameter's type. For a struct, its bytes, a NumPy record, a
                ctypes structure or a `TensorMap`.
            shared_bytes: Beyond those that the kernel declares.
            cluster: By default the kernel's own, or else one block.
            memory: Arrays that the kernel reaches through pointers in a struct or in memory.
            detects_races: Whether a race in shared memory is an error. Looking for them takes time.
            threads: At most this many; 0 means one for each core. It changes no result.

        Raises:
            KernelError: The kernel went wrong.
            Error: Before it starts, if the launch is wrong or an instruction is not supported.
        """
        parameters = self.signature(kernel).parameters
        if len(arguments) != len(parameters):
            raise Error(f"{kernel} takes {len(parameters)} arguments, but was given {len(arguments)}")
        if not isinstance(memory, list | tuple) or not all(map(is_array, memory)):
            raise Error("memory must be a list of arrays of NumPy or PyTorch")
        packed = [pack(x, parameters[n], f"argument {n}") for n, x in enumerate(arguments)]
        reached = [each for _, pointed_into in packed for each in pointed_into]
        reached += [span_of(x, f"memory[{n}]") for n, x in enumerate(memory)]
        report = self._launch(
            kernel,
            grid,
            block,
            [each for each, _ in packed],
            reached,
            shared_bytes=shared_bytes,
            cluster=cluster,
            detects_races=detects_races,
            threads=threads,
        )
        sys.stdout.write(report.output)
        warn(*report.remarks)
        return report

    def _launch(
        self,
        kernel: str,
        grid: Sizes,
        block: Sizes,
        parameters: list[bytes],
        memory: list[Allocation],
        *,
        shared_bytes: int,
        cluster: Sizes | None,
        detects_races: bool = True,
        threads: int = 0,
    ) -> LaunchReport:
        output, instructions, remarks = self._module.launch(
            kernel,
            _three("grid", grid),
            _three("block", block),
            None if cluster is None else _three("cluster", cluster),
            whole("shared_bytes", shared_bytes, 0),
            parameters,
            memory,
            bool(detects_races),
            _core.Execution({"threads": threads}),
            _kernel_error,
        )
        return LaunchReport(
            output,
            instructions,
            tuple(Remark(kind, name, text, Location(*at)) for kind, name, text, at in remarks),
        )
