"""cuBLAS and cuBLASLt through ctypes, in the copies that PyTorch has loaded."""

from __future__ import annotations

import ctypes
from typing import Any, Literal

import torch


def address(x: torch.Tensor) -> ctypes.c_void_p:
    return ctypes.c_void_p(x.data_ptr())


class Library:
    """Its functions are named without the library's prefix."""

    def __init__(self, name: Literal["cublas", "cublasLt"]) -> None:
        torch.zeros(1, device="cuda")  # The library needs a context.
        self.name = name
        self._library = ctypes.CDLL(f"lib{name}.so.{str(torch.version.cuda).split('.')[0]}")

    def function(self, name: str) -> Any:
        return getattr(self._library, self.name + name)

    def call(self, name: str, *arguments: Any) -> None:
        if status := self.function(name)(*arguments):
            raise RuntimeError(f"{self.name}{name} gave the status {status}")

    def create(self, name: str, *arguments: Any) -> ctypes.c_void_p:
        made = ctypes.c_void_p()
        self.call(name, ctypes.byref(made), *arguments)
        return made

    def set_attribute(self, kind: str, target: Any, attribute: int, value: Any) -> None:
        size = ctypes.c_size_t(ctypes.sizeof(value))
        self.call(f"{kind}SetAttribute", target, attribute, ctypes.byref(value), size)
