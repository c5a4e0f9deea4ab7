"""Launches of the persistent kernels, and of those for training, for Gluon and for corners."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
import torch
import triton
from torch import Tensor
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.nvidia import hopper
from triton.tools.tensor_descriptor import TensorDescriptor

from tools.triton_kernels import (
    corner_kernels,
    first_kernels,
    gluon_kernels,
    persistent_kernels,
    training_kernels,
)
from tools.triton_kernels.configurations import Launches, by_name


class FurtherLaunches(Launches):
    """Each method gives a kernel's results."""

    def _spread(self, format: str, exponents: tuple[int, int], count: int) -> Tensor:
        """Three rows, whose first columns have special values."""
        values = np.ldexp(
            self.random.standard_normal((3, count)), self.random.randint(*exponents, (3, count))
        )
        if count > 8:
            values[0, :7] = values[1, 2:9] = [0, -0.0, np.inf, np.nan, 255, 2, 1]
        return self._rounded(format, values)

    def expression(
        self, name: str, format: str, exponents: tuple[int, int] = (-3, 3), option: str = "", count: int = 256
    ) -> list[Tensor]:
        """The option is one to turn off."""
        x, y, z = self._spread(format, exponents, count)
        corner_kernels.expression[(1,)](x, y, z, 2, name, count, **({option: False} if option else {}))
        return [z]

    def rows(self, name: str, format: str, spread: int) -> list[Tensor]:
        (x, y, _), z = self._spread(format, (-spread, spread), 128), self._zeros(format, 33, 128)
        getattr(corner_kernels, name)[(1,)](x, y, z, 128)
        return [z]

    def first_eleven(self) -> list[Tensor]:
        return [torch.from_numpy(codes) for codes in first_kernels.results(1, self.device).values()]

    def rearrange(self) -> list[Tensor]:
        z = self._zeros("f32", 8, 256)
        corner_kernels.rearrange[(1,)](*self._draw("f32", 2, 256), z, 256)
        return [z]

    def narrow(self, source: str, result: str) -> list[Tensor]:
        z = self._zeros(result, 1024)
        corner_kernels.narrow[(1,)](self._spread(source, (-18, 18), 1024)[0], z, 1024)
        return [z]

    def carried_descriptor(self) -> list[Tensor]:
        sources = [TensorDescriptor.from_tensor(self._draw("f32", 56, 32), [16, 32]) for _ in range(2)]
        z = self._zeros("f32", 16, 32)
        corner_kernels.carried_descriptor[(1,)](*sources, z, 4)
        return [z]

    def dropout(self, format: str) -> list[Tensor]:
        results = [self._zeros(format, 1500), self._zeros("f32", 1500)]
        training_kernels.dropout[(3,)](self._draw(format, 1500), *results, 1500, 0.3, 123, 512)
        return results

    def layer_norm_gradient(self, format: str, length: int, warps: int) -> list[Tensor]:
        operands = [self._draw(format, rows, length) for rows in (8, 1, 8)]
        results = [self._zeros("f32", rows, length) for rows in (8, 4)]
        training_kernels.layer_norm_gradient[(8,)](
            *operands,
            *results,
            self._zeros("s32", 4),
            length,
            4,
            triton.next_power_of_2(length),
            num_warps=warps,
        )
        return results

    def attention_gradient(self, format: str, tile: int, warps: int) -> list[Tensor]:
        operands = [self._draw(format, 256, 64) for _ in range(4)] + list(self._draw("f32", 2, 256))
        results = [self._zeros("f32", 256, 64) for _ in range(2)]
        training_kernels.attention_gradient[(256 // tile,)](
            *operands, *results, 0.18, 256, 64, tile, num_warps=warps
        )
        return results

    def persistent(
        self, through: str, format: str, tile: tuple[int, int, int], style: str = "", blocks: int = 1
    ) -> list[Tensor]:
        """`blocks` is the size of a cluster."""
        (m, n, k), (bm, bn, bk) = (300, 208, 336), tile
        a, b, d = self._draw(format, m, k), self._draw(format, n, k), self._zeros("f16", m, n)
        styles, options = ("flatten" in style, "roles" in style), {"num_stages": 3, "num_ctas": blocks}
        if through == "pointers":
            persistent_kernels.by_pointers[(3,)](a, b, d, m, n, k, *tile, **options)
        elif through == "own descriptors":
            persistent_kernels.by_own_descriptors[(3,)](a, b, d, m, n, k, *tile, *styles, **options)
        else:
            descriptors = map(TensorDescriptor.from_tensor, (a, b, d), ([bm, bk], [bn, bk], [bm, bn]))
            persistent_kernels.by_descriptors[(3,)](*descriptors, m, n, k, *styles, **options)
        return [d]

    def descriptor_attention(self, format: str, tile: tuple[int, int], has_roles: bool) -> list[Tensor]:
        tensors = [*(self._draw(format, 256, 64) for _ in range(3)), self._zeros(format, 256, 64)]
        persistent_kernels.attention[(256 // tile[0],)](*tensors, 0.18, 256, *tile, has_roles, num_stages=2)
        return tensors[3:]

    def gluon_softmax(self) -> list[Tensor]:
        y = self._zeros("f32", 4, 781)
        gluon_kernels.softmax[(4,)](self._draw("f32", 4, 781), y, 781, 1024)
        return [y]

    def gluon_matmul(self, format: str) -> list[Tensor]:
        tensors = [self._draw(format, 100, 336), self._draw(format, 336, 80), self._zeros(format, 100, 80)]
        layout = gl.NVMMASharedLayout(128, 16, 2)
        gluon_kernels.matmul[(2, 2)](
            *(hopper.TensorDescriptor.from_tensor(x, [64, 64], layout) for x in tensors), 6
        )
        return tensors[2:]


def _listed() -> list[tuple[Any, ...]]:
    product = itertools.product
    plain = [
        "x / 255",
        "x / 255 + z",
        "x / y + z",
        "sum inside an if",
        "sum after a return",
        "sum behind a where",
        "product in two sums",
        "stored product",
        "sum of truths",
        "difference of truths",
        "clamp",
        "assembly",
    ]
    return [
        ("first_eleven",),
        *(("expression", name, "f32") for name in plain),
        *(("expression", "narrowed product", each) for each in ("f16", "bf16")),
        *(("expression", "remainder", each, (-30, 30)) for each in ("f32", "f64")),
        *(("expression", "roots", "f32", (-145, -115), each) for each in ("", "enable_reflect_ftz")),
        ("expression", "product in two sums", "f32", (-3, 3), "enable_fp_fusion"),
        ("expression", "x / y + z", "f32", (-3, 3), "", 1),
        *(("rows", *each) for each in product(("elementary", "special"), ("f32", "f64"), (3, 40))),
        *(("rows", "fast", "f32", spread) for spread in (3, 140)),
        ("rearrange",),
        *(("narrow", *each) for each in product(("f32", "f16"), ("e4m3", "e5m2"))),
        ("carried_descriptor",),
        *(("dropout", each) for each in ("f32", "bf16")),
        *(("layer_norm_gradient", *each) for each in [("f32", 768, 4), ("f16", 2000, 8)]),
        *(("attention_gradient", *each) for each in [("f16", 64, 4), ("bf16", 32, 2)]),
        ("persistent", "pointers", "f16", (128, 64, 64)),
        ("persistent", "pointers", "e4m3", (64, 64, 64)),
        ("persistent", "descriptors", "f16", (128, 128, 64), "flatten"),
        *(("persistent", "own descriptors", "f16", (128, 128, 64), each) for each in ("flatten", "roles")),
        ("persistent", "own descriptors", "e4m3", (128, 64, 128), "roles"),
        ("persistent", "descriptors", "f32", (64, 64, 32)),
        ("persistent", "descriptors", "bf16", (128, 128, 64), "", 2),
        ("descriptor_attention", "f16", (64, 64), False),
        ("descriptor_attention", "bf16", (128, 32), False),
        ("descriptor_attention", "f16", (128, 64), True),
        ("gluon_softmax",),
        *(("gluon_matmul", each) for each in ("f16", "bf16")),
    ]


FURTHER_CONFIGURATIONS = by_name(FurtherLaunches, _listed())
