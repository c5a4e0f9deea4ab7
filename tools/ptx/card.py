"""Assembles PTX and launches it on a real card, through the driver alone."""

from __future__ import annotations

import ctypes
import re
import shutil
import subprocess
import tempfile
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

Sizes: TypeAlias = int | tuple[int, ...]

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
    """The first card, for the thread that makes this."""

    def __init__(self) -> None:
        self._driver = ctypes.CDLL("libcuda.so.1")
        context = ctypes.c_void_p()
        device, name = ctypes.c_int(), ctypes.create_string_buffer(256)
        self._call("cuInit", 0)
        self._call("cuDeviceGet", ctypes.byref(device), 0)
        self._call("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
        self._call("cuCtxSetCurrent", context)
        self._call("cuDeviceGetName", name, len(name), device)
        self.name = name.value.decode()

    def load(self, cubin: bytes) -> ctypes.c_void_p:
        module = ctypes.c_void_p()
        self._call("cuModuleLoadData", ctypes.byref(module), cubin)
        return module

    def allocate(self, size: int) -> np.uint64:
        """The address of so many bytes, which last as long as the process."""
        address = ctypes.c_uint64()
        self._call("cuMemAlloc_v2", ctypes.byref(address), ctypes.c_size_t(size))
        return np.uint64(address.value)

    def clear(self, address: np.uint64, size: int) -> None:
        self._call("cuMemsetD8_v2", ctypes.c_uint64(int(address)), 0, ctypes.c_size_t(size))

    def upload(self, array: NDArray[Any]) -> np.uint64:
        address = self.allocate(array.nbytes)
        packed = np.ascontiguousarray(array)
        self._call(
            "cuMemcpyHtoD_v2", ctypes.c_uint64(int(address)), packed.ctypes, ctypes.c_size_t(array.nbytes)
        )
        return address

    def download(self, address: np.uint64, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
        """Waits for every launch."""
        array = np.empty(shape, dtype)
        self._call(
            "cuMemcpyDtoH_v2", array.ctypes, ctypes.c_uint64(int(address)), ctypes.c_size_t(array.nbytes)
        )
        return array

    def launch(
        self,
        module: ctypes.c_void_p,
        kernel: str,
        grid: Sizes,
        block: Sizes,
        *arguments: np.generic,
        shared_bytes: int = 0,
    ) -> None:
        """Does not wait for the kernel."""
        function = ctypes.c_void_p()
        self._call("cuModuleGetFunction", ctypes.byref(function), module, kernel.encode())
        if shared_bytes:
            self._call("cuFuncSetAttribute", function, _MAX_DYNAMIC_SHARED_SIZE_BYTES, shared_bytes)
        sizes = [size for each in (grid, block) for size in [*np.ravel(each).tolist(), 1, 1][:3]]
        values = [ctypes.create_string_buffer(argument.tobytes()) for argument in arguments]
        pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        self._call("cuLaunchKernel", function, *sizes, shared_bytes, None, pointers, None)

    def _call(self, function: str, *arguments: object) -> None:
        if status := getattr(self._driver, function)(*arguments):
            name = ctypes.c_char_p()
            self._driver.cuGetErrorName(status, ctypes.byref(name))
            raise RuntimeError(f"{function} failed with {(name.value or b'?').decode()}")
