"""Ask cuBLASLt which kernel it would run, as PyTorch 2.11 and cuBLAS ask it."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from tools.cublas import Library

if TYPE_CHECKING:
    from tools.profiling.calls import Call

# The numbers of library_types.h and cublasLt.h.
_TYPES = {"bf16": 14, "f16": 2, "tf32": 0, "f32": 0, "e4m3": 28, "f64": 1, "complex64": 4, "complex128": 5}
_COMPUTE_TYPES = {"tf32": 77, "f64": 70, "complex128": 70}
_COMPUTE_32F, _EPILOGUE_BIAS = 68, 4
_WORKSPACE, _IMPLEMENTATIONS, _GAUSSIAN = 1, 12, 1 << 32
_ALIGNMENTS = (5, 6, 7, 8)
_BATCH_COUNT, _BATCH_STRIDE = 5, 6
_TRANS_A, _TRANS_B, _EPILOGUE, _BIAS, _A_SCALE, _B_SCALE, _FAST = 3, 4, 7, 8, 17, 18, 25
_CONFIGURATION = (0, 1, 2, 3, 5, 6)
NVJET = 66
"""The algorithm of most calls on Hopper."""


class Kernel(NamedTuple):
    algorithm: int
    tile: int
    splits: int
    reduction: int
    custom: int
    stages: int

    def is_stream_k(self) -> bool:
        """Such a kernel decides on its splits as it starts."""
        return self.splits < 0 and self.algorithm in (41, 42, 43)

    def launched(self, longest_side: int) -> Kernel:
        """gemvNSP shapes its blocks by the length of the result, which the heuristic does not tell."""
        is_nsp = (self.algorithm, self.custom) == (13, 10)
        return self._replace(tile=(longest_side > 128) + (longest_side > 8192)) if is_nsp else self


class Heuristic:
    def __init__(self) -> None:
        self.library = Library("cublasLt")
        self.handle = self.library.create("Create")
        self.layouts = [(ctypes.c_uint64 * 8)() for _ in range(3)]
        self.answer = (ctypes.c_uint64 * 12)()
        self.kernels: dict[bytes, Kernel] = {}
        self.describe = functools.cache(self._describe)
        self.cudnn_preference = functools.cache(self._cudnn_preference)
        self.set_layout = self.library.function("MatrixLayoutInit_internal")
        self.set_layout.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, *[ctypes.c_int64] * 3]

    def ask(self, call: Call) -> Kernel | None:
        return self.ask_for(call[:3], call.in_format, call.layout, bias=call.bias, fast=call.fast)

    def ask_for(
        self,
        sizes: Sequence[int],
        in_format: str,
        layout: str,
        *,
        batches: int = 1,
        bias: bool = False,
        fast: bool = False,
    ) -> Kernel | None:
        """None if the library cannot make the call. It stores by columns, so its A is the caller's B."""
        m, n, k = sizes
        # PyTorch takes a lone row or column to be stored by rows, except in FP8.
        is_fp8 = in_format == "e4m3"
        turns_a = layout[0] == "T" and m > 1 and k > 1
        turns_b = layout[1] == "T" and (is_fp8 or (n > 1 and k > 1))
        return self._ask_dense((m, n, k, batches), in_format, turns_a, turns_b, bias, fast)

    def ask_batched(self, sizes: Sequence[int], in_format: str, layout: str) -> Kernel | None:
        """As torch.bmm does, which keeps the layout of a lone row or column. The last size is the batches."""
        m, n, k, batches = sizes
        if n == 1:
            # A result of one column is already stored by columns.
            return self._ask_dense((n, m, k, batches), in_format, layout[1] == "N", layout[0] == "N")
        return self._ask_dense(sizes, in_format, layout[0] == "T", layout[1] == "T")

    def _ask_dense(
        self,
        sizes: Sequence[int],
        in_format: str,
        turns_a: bool,
        turns_b: bool,
        bias: bool = False,
        fast: bool = False,
    ) -> Kernel | None:
        m, n, k, batches = sizes
        operation, preference = self.describe(in_format, turns_a, turns_b, bias, fast)
        shapes = (k, n) if turns_b else (n, k), (m, k) if turns_a else (k, m), (n, m)
        formats = in_format, in_format, "bf16" if in_format == "e4m3" else in_format
        strides = [rows * columns for rows, columns in shapes]
        kernel = self._ask(operation, preference, zip(shapes, formats, strides, strict=True), batches)
        return kernel and kernel.launched(max(m, n))

    def ask_as_cudnn(
        self, sizes: Sequence[int], in_format: str, layout: str, batches: int, workspace: int, out_format: str
    ) -> Kernel | None:
        """For a 1x1 convolution. The batches share A, unless they are the parts of a weight's gradient."""
        m, n, k = sizes
        turns_a, turns_b = (each == "T" for each in layout)
        operation = self.describe(in_format, turns_a, turns_b, False, False)[0]
        shapes = (k, n) if turns_b else (n, k), (m, k) if turns_a else (k, m), (n, m)
        strides = n * k, m * k if turns_b else 0, m * n
        matrices = zip(shapes, (in_format, in_format, out_format), strides, strict=True)
        return self._ask(operation, self.cudnn_preference(workspace), matrices, batches)

    def _ask(self, operation: Any, preference: Any, matrices: Iterable[Any], batches: int) -> Kernel | None:
        """Each matrix is its shape, its format and its stride."""
        for matrix, ((rows, columns), format, stride) in zip(self.layouts, matrices, strict=True):
            self.set_layout(matrix, 64, _TYPES[format], rows, columns, rows)
            if batches > 1:
                self.library.set_attribute("MatrixLayout", matrix, _BATCH_COUNT, ctypes.c_int(batches))
                self.library.set_attribute("MatrixLayout", matrix, _BATCH_STRIDE, ctypes.c_int64(stride))
        count = ctypes.c_int()
        status = self.library.function("MatmulAlgoGetHeuristic")(
            self.handle,
            operation,
            *self.layouts,
            self.layouts[2],
            preference,
            1,
            self.answer,
            ctypes.byref(count),
        )
        if status != 0 or count.value == 0:
            return None
        key = bytes(self.answer)[:64]
        if key not in self.kernels:
            self.kernels[key] = Kernel(*map(self._configured, _CONFIGURATION))
        return self.kernels[key]

    def _describe(self, format: str, turns_a: bool, turns_b: bool, bias: bool, fast: bool) -> tuple[Any, Any]:
        factors = _TYPES[format if format in ("f64", "complex64", "complex128") else "f32"]
        operation = self.library.create("MatmulDescCreate", _COMPUTE_TYPES.get(format, _COMPUTE_32F), factors)
        aligned = ctypes.c_void_p(1 << 40)
        settings: dict[int, Any] = {_TRANS_A: ctypes.c_int(turns_b), _TRANS_B: ctypes.c_int(turns_a)}
        if bias:
            settings |= {_EPILOGUE: ctypes.c_int(_EPILOGUE_BIAS), _BIAS: aligned}
        if format == "e4m3":
            settings |= {_A_SCALE: aligned, _B_SCALE: aligned, _FAST: ctypes.c_int8(fast)}
        for name, value in settings.items():
            self.library.set_attribute("MatmulDesc", operation, name, value)
        # PyTorch gives cuBLAS a workspace of 32 MiB, and its own calls of cuBLASLt one of 1 MiB.
        preference = self.library.create("MatmulPreferenceCreate")
        workspace = ctypes.c_uint64((1 if bias or format == "e4m3" else 32) << 20)
        self.library.set_attribute("MatmulPreference", preference, _WORKSPACE, workspace)
        # cuBLAS's GEMM makes no complex product of three real ones.
        allowed = ctypes.c_uint64(~_GAUSSIAN)
        self.library.set_attribute("MatmulPreference", preference, _IMPLEMENTATIONS, allowed)
        return operation, preference

    def _cudnn_preference(self, workspace: int) -> Any:
        preference = self.library.create("MatmulPreferenceCreate")
        settings = {_WORKSPACE: ctypes.c_uint64(workspace), _IMPLEMENTATIONS: ctypes.c_uint64(2**24 - 1)}
        for name, value in (*settings.items(), *((each, ctypes.c_uint32(16)) for each in _ALIGNMENTS)):
            self.library.set_attribute("MatmulPreference", preference, name, value)
        return preference

    def _configured(self, name: int) -> int:
        value, size = ctypes.c_int32(), ctypes.c_size_t(4)
        self.library.call(
            "MatmulAlgoConfigGetAttribute",
            self.answer,
            name,
            ctypes.byref(value),
            size,
            ctypes.byref(size),
        )
        return value.value
