"""cuBLAS's emulation of FP64, called through the library that PyTorch loads."""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from tools.cublas import Library, address
from tools.fixed_point.calls import Call, Operands

FIXED_POINT_MATH = 8
EAGER = 2


def scalar(x: complex) -> Any:
    return (ctypes.c_double * 2)(x.real, x.imag)


class Cublas:
    def __init__(self) -> None:
        self.reported = torch.zeros(1, dtype=torch.int32, device="cuda")
        self.library = Library("cublas")
        self.handle = self.library.create("Create_v2")
        self.call("SetMathMode", FIXED_POINT_MATH)
        self.call("SetEmulationStrategy", EAGER)
        self.call("SetFixedPointEmulationMantissaBitCountPointer", address(self.reported))

    def call(self, name: str, *arguments: Any) -> None:
        self.library.call(name, self.handle, *arguments)

    def multiply(self, call: Call, operands: Operands) -> tuple[NDArray[Any], int]:
        """The result, and the mantissa bits that cuBLAS reports. As in PyTorch, it computes the transpose."""
        self.call("SetFixedPointEmulationMantissaControl", int(call.mantissa_bits > 0))
        self.call("SetFixedPointEmulationMaxMantissaBitCount", call.mantissa_bits)
        a, b = (
            torch.from_numpy(np.ascontiguousarray(x if letter == "N" else x.swapaxes(1, 2))).cuda()
            for x, letter in zip(operands[:2], call.layout, strict=True)
        )
        d = (
            a.new_zeros(call.batches, call.m, call.n)
            if operands.c is None
            else torch.from_numpy(operands.c).cuda()
        )

        def matrix(x: torch.Tensor) -> list[Any]:
            stride = [ctypes.c_longlong(x[0].numel())] if call.batches > 1 else []
            return [address(x), x.shape[2], *stride]

        routine = ("Z" if call.is_complex else "D") + (
            "gemmStridedBatched" if call.batches > 1 else "gemm_v2"
        )
        head = ["NT".index(call.layout[1]), "NT".index(call.layout[0]), call.n, call.m, call.k]
        tail = [*matrix(d), call.batches] if call.batches > 1 else matrix(d)
        self.call(routine, *head, scalar(call.alpha), *matrix(b), *matrix(a), scalar(call.beta), *tail)
        return d.cpu().numpy(), int(self.reported.item())
