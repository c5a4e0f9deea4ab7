"""Assembles PTX and launches it on a real card, through the driver alone."""

from __future__ import annotations

import ctypes
import re
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8


class Rejected(RuntimeError):
    """ptxas refused a file."""

    @cached_property
    def lines(self) -> set[int]:
        """Those that its errors name."""
        return {int(line) for line in re.findall(r"line (\d+); (?:error|fatal)", str(self))}


def ptxas() -> str:
    return shutil.which("ptxas") or "/usr/local/cuda/bin/ptxas"


def assemble(text: str, *options: str) -> bytes:
    """The cubin, for the target that the PTX names."""
    target = re.findall(r"\.target\s+(\w+)", text)[0]
    with tempfile.TemporaryDirectory() as folder:
        source, cubin = Path(folder, "kernel.ptx"), Path(folder, "kernel.cubin")
        source.write_text(text)
        command = [ptxas(), "-arch", target, *options, str(source), "-o", str(cubin)]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode != 0:
            raise Rejected(done.stderr)
        return cubin.read_bytes()


class Gpu:
    """The first card. Launches may come from several threads."""

    def __init__(self) -> None:
        self._driver = ctypes.CDLL("libcuda.so.1")
        self._context = ctypes.c_void_p()
        device, name = ctypes.c_int(), ctypes.create_string_buffer(256)
        self._call("cuInit", 0)
        self._call("cuDeviceGet", ctypes.byref(device), 0)
        self._call("cuDevicePrimaryCtxRetain", ctypes.byref(self._context), device)
        self._call("cuDeviceGetName", name, len(name), device)
        self.name = name.value.decode()

    def launch(
        self,
        cubin: bytes,
        kernel: str,
        grid: int | tuple[int, ...],
        block: int | tuple[int, ...],
        *arguments: NDArray[Any] | np.generic | bytes,
        shared_bytes: int = 0,
    ) -> None:
        """Arrays must be contiguous. They are copied to the card and, if they are writable, back."""
        sizes = [size for each in (grid, block) for size in [*np.ravel(each).tolist(), 1, 1][:3]]
        module, function = ctypes.c_void_p(), ctypes.c_void_p()
        with ExitStack() as stack:
            self._call("cuCtxSetCurrent", self._context)
            self._call("cuModuleLoadData", ctypes.byref(module), cubin)
            stack.callback(self._driver.cuModuleUnload, module)
            self._call("cuModuleGetFunction", ctypes.byref(function), module, kernel.encode())
            self._call("cuFuncSetAttribute", function, _MAX_DYNAMIC_SHARED_SIZE_BYTES, shared_bytes)
            values = [self._parameter(argument, stack) for argument in arguments]
            pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
            self._call("cuLaunchKernel", function, *sizes, shared_bytes, None, pointers, None)
            self._call("cuCtxSynchronize")
            for argument, value in zip(arguments, values, strict=True):
                if isinstance(argument, np.ndarray) and argument.flags.writeable:
                    self._call("cuMemcpyDtoH_v2", argument.ctypes, value, ctypes.c_size_t(argument.nbytes))

    def _parameter(self, argument: NDArray[Any] | np.generic | bytes, stack: ExitStack) -> Any:
        if not isinstance(argument, np.ndarray):
            return ctypes.create_string_buffer(argument if type(argument) is bytes else argument.tobytes())
        if not argument.flags.c_contiguous:
            raise ValueError("an array for the card must be contiguous")
        address, size = ctypes.c_uint64(), ctypes.c_size_t(argument.nbytes)
        self._call("cuMemAlloc_v2", ctypes.byref(address), size)
        stack.callback(self._driver.cuMemFree_v2, address)
        self._call("cuMemcpyHtoD_v2", address, argument.ctypes, size)
        return address

    def _call(self, function: str, *arguments: object) -> None:
        if status := getattr(self._driver, function)(*arguments):
            name = ctypes.c_char_p()
            self._driver.cuGetErrorName(status, ctypes.byref(name))
            raise RuntimeError(f"{function} failed with {(name.value or b'?').decode()}")
