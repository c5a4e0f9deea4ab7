"""Launches of those kernels on seeded operands, with many tiles, warps and formats."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from tools.triton_kernels import tutorial_kernels as kernels

TYPES = {
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
    "e4m3": torch.float8_e4m3fn,
    "e5m2": torch.float8_e5m2,
    "s8": torch.int8,
    "s32": torch.int32,
}
_ELEMENTS = {"f16": tl.float16, "bf16": tl.bfloat16, "f32": tl.float32, "f64": tl.float64, "s32": tl.int32}


class Launches:
    """Each method gives a kernel's results."""

    def __init__(self, device: str) -> None:
        self.device, self.random = device, np.random.RandomState(1)

    def _rounded(self, format: str, values: Any) -> Tensor:
        """The captures' narrow floats went through f32. Later versions of PyTorch round an f16 only once."""
        tensor, dtype = torch.from_numpy(values), TYPES[format]
        is_narrow = dtype.is_floating_point and dtype.itemsize < 4
        return (tensor.float() if is_narrow else tensor).to(dtype).to(self.device)

    def _draw(self, format: str, *shape: int) -> Tensor:
        values = self.random.standard_normal(shape) * (30 if format == "s8" else 1)
        return self._rounded(format, values.clip(-127, 127))

    def _zeros(self, format: str, *shape: int) -> Tensor:
        return torch.zeros(shape, dtype=TYPES[format], device=self.device)

    def _bytes(self, least: int, end: int, *shape: int) -> Tensor:
        return torch.from_numpy(self.random.randint(least, end, shape).astype(np.uint8)).to(self.device)

    def matmul(
        self, operands: str, out: str, tile: tuple[int, int, int], warps: int, epilogue: str = ""
    ) -> list[Tensor]:
        format, _, precision = operands.partition(".")
        m, n, k = 100, 80, 336
        by_columns = format[0] in "es" or warps == 8
        b = self._draw(format, n, k).T if by_columns else self._draw(format, k, n)
        d = self._zeros(out, m, n)
        accumulator = {"s8": "s32", "f64": "f64"}.get(format, "f16" if precision == "f16" else "f32")
        kernels.matmul[(triton.cdiv(m, tile[0]) * triton.cdiv(n, tile[1]),)](
            self._draw(format, m, k),
            b,
            self._draw("f32", n),
            d,
            m,
            n,
            k,
            *b.stride(),
            *tile,
            _ELEMENTS[accumulator],
            precision if format == "f32" else "ieee",
            epilogue,
            num_warps=warps,
            num_stages=2 if format in ("f32", "f64") else 3,
        )
        return [d]

    def grouped(self, format: str, tile: tuple[int, int, int], warps: int) -> list[Tensor]:
        sizes = [(128, 64, 128), (64, 64, 192), (64, 128, 64)]
        tensors = [
            (self._draw(format, m, k), self._draw(format, k, n), self._zeros("f32", m, n))
            for m, n, k in sizes
        ]
        addresses = torch.tensor([[x.data_ptr() for x in group] for group in tensors], device=self.device)
        listed = torch.tensor(sizes, dtype=torch.int32, device=self.device)
        kernels.grouped_matmul[(3,)](addresses, listed, 3, _ELEMENTS[format], *tile, num_warps=warps)
        return [d for *_, d in tensors]

    def microscaled(self, formats: str, tile: tuple[int, int, int], warps: int) -> list[Tensor]:
        m, n, k = 128, 64, 256
        names = formats.split(".")
        a, b = (
            self._bytes(0, 256, rows, k // 2) if name == "e2m1" else self._draw(name, rows, k)
            for name, rows in zip(names, (m, n), strict=True)
        )
        scales, d = [self._bytes(120, 132, rows, k // 32) for rows in (m, n)], self._zeros("f32", m, n)
        kernels.microscaled_matmul[(m // tile[0], n // tile[1])](
            a, b, *scales, d, n, k, *names, *tile, num_warps=warps
        )
        return [d]

    def block_scaled(self, tile: tuple[int, int, int], warps: int) -> list[Tensor]:
        m, n, k = 128, 64, 512
        operands = [self._draw("e4m3", rows, k) for rows in (m, n)]
        scales, d = [self._draw("f32", rows, k // tile[2]) for rows in (m, n)], self._zeros("f32", m, n)
        kernels.block_scaled_matmul[(m // tile[0], n // tile[1])](
            *operands, *scales, d, n, k, *tile, num_warps=warps
        )
        return [d]

    def softmax(self, format: str, length: int, warps: int) -> list[Tensor]:
        y = self._zeros("f32", 8, length)
        kernels.softmax[(3,)](
            self._draw(format, 8, length), y, 8, length, triton.next_power_of_2(length), num_warps=warps
        )
        return [y]

    def layer_norm(self, format: str, length: int, block: int, warps: int) -> list[Tensor]:
        operands, y = [self._draw(format, rows, length) for rows in (8, 1, 1)], self._zeros("f32", 8, length)
        kernels.layer_norm[(8,)](*operands, y, length, 1e-5, block, num_warps=warps)
        return [y]

    def rms_norm(self, format: str, length: int, rows: int, warps: int) -> list[Tensor]:
        operands, y = [self._draw(format, count, length) for count in (16, 1)], self._zeros("f32", 16, length)
        kernels.rms_norm[(16 // rows,)](
            *operands, y, length, 1e-6, rows, triton.next_power_of_2(length), num_warps=warps
        )
        return [y]

    def sums(self, format: str, axis: int, running: bool, shape: tuple[int, int], warps: int) -> list[Tensor]:
        y = self._zeros("f32", *shape)
        kernels.sums[(1,)](self._draw(format, *shape), y, axis, running, *shape, num_warps=warps)
        return [y]

    def functions(self, spread: int) -> list[Tensor]:
        values = np.ldexp(
            self.random.standard_normal((2, 1024)), self.random.randint(-spread, spread, (2, 1024))
        )
        values[0, :4] = values[1, 2:6] = [0, -0.0, np.inf, np.nan]
        (x, y), z = torch.from_numpy(values).float().to(self.device), self._zeros("f32", 33, 1024)
        kernels.functions[(1,)](x, y, z, 1024)
        return [z]

    def attention(
        self, format: str, causal: bool, head: int, tile: tuple[int, int], warps: int
    ) -> list[Tensor]:
        operands = [self._draw(format, 1, 256, head) for _ in range(3)]
        o, lse = self._zeros(format, 1, 256, head), self._zeros("f32", 1, 256)
        kernels.attention[(256 // tile[0], 1)](
            *operands, o, lse, head**-0.5, 256, causal, head, *tile, num_warps=warps, num_stages=2
        )
        return [o, lse]


def _listed() -> list[tuple[Any, ...]]:
    product = itertools.product
    tilings = [((64, 64, 32), 4), ((128, 64, 64), 8), ((32, 32, 32), 2), ((16, 64, 64), 4)]
    operands = ("f16", "bf16", "e4m3", "e5m2", "f32.tf32", "f32.tf32x3", "f32.ieee")
    attention_tilings = [((64, 64), 4), ((128, 64), 8), ((128, 32), 4), ((32, 32), 2), ((16, 16), 4)]
    return [
        *(("matmul", each, "f32", *tiling) for each, tiling in product(operands, tilings)),
        *(
            ("matmul", *each, *tiling)
            for each, tiling in product([("f16.f16", "f16"), ("s8", "s32")], tilings[::2])
        ),
        ("matmul", "f64", "f64", (32, 32, 16), 4),
        *(
            ("matmul", *each, *tilings[0], name)
            for each, name in product([("f16", "f16"), ("bf16", "f32")], ("leaky_relu", "silu", "gelu"))
        ),
        *(
            ("grouped", each, *tiling)
            for each, tiling in product(("f16", "bf16"), (tilings[0], *tilings[2:]))
        ),
        *(
            ("microscaled", each, *tiling)
            for each, tiling in product(
                ("e4m3.e4m3", "e2m1.e2m1", "e4m3.e2m1", "e5m2.e4m3"), [((128, 64, 128), 8), ((32, 32, 64), 4)]
            )
        ),
        *(
            ("block_scaled", *each)
            for each in [((64, 64, 128), 4), ((128, 32, 128), 8), ((32, 64, 128), 4), ((16, 32, 64), 2)]
        ),
        *(
            ("softmax", each, *size)
            for each, size in product(("f32", "bf16"), [(20, 1), (128, 4), (781, 8), (1024, 2), (4096, 16)])
        ),
        *(
            ("layer_norm", each, *size)
            for each, size in product(
                ("f32", "f16"),
                [(768, 1024, 4), (1000, 256, 1), (2048, 2048, 8), (333, 128, 2), (4096, 1024, 4)],
            )
        ),
        *(
            ("rms_norm", each, *size)
            for each, size in product(("f32", "bf16"), [(512, 1, 4), (96, 16, 4), (1000, 4, 8)])
        ),
        *(
            ("sums", each, axis, False, *size)
            for each, axis, size in product(("f32", "f16"), (0, 1), [((64, 32), 4), ((8, 512), 8)])
        ),
        *(
            ("sums", "f32", axis, True, *size)
            for axis, size in product((0, 1), [((64, 32), 4), ((2, 2048), 4)])
        ),
        *(("functions", spread) for spread in (4, 20, 140)),
        *(
            ("attention", *each, *tiling)
            for each, tiling in product(
                [("f16", False, 64), ("bf16", True, 64), ("f16", True, 128), ("bf16", False, 32)],
                attention_tilings,
            )
        ),
    ]


def by_name(kind: type[Launches], listed: list[tuple[Any, ...]]) -> dict[str, Callable[[str], list[Tensor]]]:
    """Each of `listed` is a method's name and its arguments. Each result takes a device."""

    def launch(method: str, arguments: list[Any], device: str) -> list[Tensor]:
        results: list[Tensor] = getattr(kind(device), method)(*arguments)
        return results

    return {f"{method}{tuple(rest)}": functools.partial(launch, method, rest) for method, *rest in listed}


CONFIGURATIONS = by_name(Launches, _listed())
