"""Capture what PyTorch and cuBLASLt return for products with alpha, beta, bias and scales.

Needs a GPU with FP8. Each call becomes a vector file with a corner of the result, the operands that make it,
and the names of the kernels that ran. Its "known" has the options of the call itself: give them to
`tcnum identify` to find its "options".
"""

import argparse
import ctypes
import dataclasses
import fnmatch
import functools
import itertools
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor

from tools.cublas import Library, address

DTYPES = {
    "bf16": torch.bfloat16,
    "f16": torch.float16,
    "tf32": torch.float32,
    "f32": torch.float32,
    "e4m3": torch.float8_e4m3fn,
}
SHAPES = [(128, 128, 256), (2048, 2048, 256), (64, 64, 4096), (100, 50, 300)]
ALPHA, BETA = 1.7, -0.3
DEVICE = "cuda"


@dataclasses.dataclass(frozen=True)
class Case:
    """`scales` is "tensor", "row", "block" (1 x 128 of A, 128 x 128 of B) or "vector" (128 of each)."""

    operands: str
    out: str
    shape: tuple[int, int, int]
    alpha: float = 1
    beta: float = 0
    bias: bool = False
    scales: str = ""
    fast: bool = False

    def name(self) -> str:
        features = {
            "alpha": self.alpha != 1,
            "c": self.beta == 1,
            "beta": self.beta not in (0, 1),
            "bias": self.bias,
        }
        words = [self.scales, *(word * used for word, used in features.items()), "fast" * self.fast]
        return ".".join(
            ["-".join(filter(None, words)), f"{self.operands}-{self.out}", "x".join(map(str, self.shape))]
        )

    def options(self) -> str:
        factors = f" --alpha {self.alpha}" * (self.alpha != 1) + f" --beta {self.beta}" * (
            self.beta not in (0, 1)
        )
        return f"--in {self.operands} --out {self.out}{factors}"

    def tensors(self) -> dict[str, Tensor]:
        """A 16-bit result would hide the epilogue's roundings, so there C or the bias cancels the sum."""
        torch.manual_seed(0)
        m, n, k = self.shape
        draw = functools.partial(torch.randn, device=DEVICE)
        cancel = self.out != "f32"
        spread = 2**-7 if cancel and self.bias and not self.beta else 1
        a = (draw(1, k) + spread * draw(m, k)).to(DTYPES[self.operands])
        b = draw(n, k).to(DTYPES[self.operands]).t()
        t = {"a": a, "b": b}
        wide = {"a": a.double(), "b": b.double()}
        if self.scales:
            a_shape, b_shape = {
                "tensor": ((1, 1), (1, 1)),
                "row": ((m, 1), (1, n)),
                "block": ((m, k // 128), (k // 128, -(-n // 128))),
                "vector": ((m, k // 128), (k // 128, n)),
            }[self.scales]
            for name, shape, mean in (("a", a_shape, 0.37), ("b", b_shape, 2.9)):
                scale = t[f"{name}_scale"] = mean * (1 + spread / 8 * draw(shape))
                for axis in (0, 1):
                    scale = scale.repeat_interleave(wide[name].shape[axis] // shape[axis], axis)
                wide[name] = wide[name] * scale
        total = self.alpha * wide["a"] @ wide["b"]
        if self.bias:
            bias = -total.mean(0, keepdim=True) if spread < 1 else 16 * draw(1, n)
            t["bias"] = bias.to(torch.bfloat16 if self.scales and not cancel else DTYPES[self.out])
            total = total + t["bias"]
        if self.beta:
            t["c"] = (-total / self.beta if cancel else 16 * draw(m, n)).to(DTYPES[self.out])
        return t


Call = Callable[[Case, dict[str, Tensor]], Tensor]


def widening(case: Case) -> dict[str, torch.dtype]:
    return {"out_dtype": torch.float32} if DTYPES[case.out] != DTYPES[case.operands] else {}


def addmm(case: Case, t: dict[str, Tensor]) -> Tensor:
    c = t["c"] if case.beta else torch.zeros(case.shape[:2], dtype=DTYPES[case.out], device=DEVICE)
    return torch.addmm(c, t["a"], t["b"], alpha=case.alpha, beta=case.beta, **widening(case))


def baddbmm(case: Case, t: dict[str, Tensor]) -> Tensor:
    c, a, b = (torch.stack([t[name]] * 2) for name in "cab")
    return torch.baddbmm(c, a, b, alpha=case.alpha, beta=case.beta, **widening(case))[0]


def linear(_: Case, t: dict[str, Tensor]) -> Tensor:
    return torch.nn.functional.linear(t["a"], t["b"].t(), t["bias"][0])


def laid_out_scales(case: Case, t: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
    """cuBLAS wants scales of 1 x 128 with k slowest, and those of 128 x 128 with k fastest."""
    a, b = t["a_scale"], t["b_scale"]
    if case.scales in ("block", "vector"):
        a = a.t().contiguous().t()
    return a, b.t().contiguous().t() if case.scales == "block" else b


def scaled_mm(case: Case, t: dict[str, Tensor]) -> Tensor:
    bias = t["bias"][0] if case.bias else None
    a_scale, b_scale = laid_out_scales(case, t)
    return torch._scaled_mm(
        t["a"], t["b"], a_scale, b_scale, bias=bias, out_dtype=DTYPES[case.out], use_fast_accum=case.fast
    )


def cublaslt(case: Case, t: dict[str, Tensor], choice: int) -> Tensor:
    """One of the heuristic's choices. The library is column-major, so it is asked for the transpose."""
    library = Library("cublasLt")
    types = {torch.float32: 0, torch.float16: 2, torch.bfloat16: 14, torch.float8_e4m3fn: 28}

    def layout(x: Tensor, rows: int, columns: int) -> ctypes.c_void_p:
        return library.create(
            "MatrixLayoutCreate", types[x.dtype], *map(ctypes.c_int64, (rows, columns, rows))
        )

    # The keys are cublasLtMatmulDescAttributes_t.
    attributes: dict[int, ctypes.c_int | ctypes.c_int8 | ctypes.c_void_p] = {3: ctypes.c_int(1)}
    if case.bias:
        attributes |= {7: ctypes.c_int(4), 8: address(t["bias"]), 26: ctypes.c_int(types[t["bias"].dtype])}
    if case.scales:
        a_scale, b_scale = laid_out_scales(case, t)
        b_mode, a_mode = {"tensor": (0, 0), "row": (3, 3), "block": (5, 4), "vector": (4, 4)}[case.scales]
        attributes |= {17: address(b_scale), 18: address(a_scale), 25: ctypes.c_int8(case.fast)}
        attributes |= {31: ctypes.c_int(b_mode), 32: ctypes.c_int(a_mode)}
    descriptor = library.create("MatmulDescCreate", 77 if case.operands == "tf32" else 68, 0)
    for key, value in attributes.items():
        library.set_attribute("MatmulDesc", descriptor, key, value)

    m, n, k = case.shape
    d = torch.empty(m, n, dtype=DTYPES[case.out], device=DEVICE)
    layouts = layout(t["b"], k, n), layout(t["a"], k, m), layout(d, n, m), layout(d, n, m)
    workspace = torch.empty(32 << 20, dtype=torch.uint8, device=DEVICE)
    size = ctypes.c_size_t(workspace.numel())
    handle, preference = library.create("Create"), library.create("MatmulPreferenceCreate")
    library.set_attribute("MatmulPreference", preference, 1, size)
    choices, found = (ctypes.c_uint64 * 12 * 8)(), ctypes.c_int()
    library.call(
        "MatmulAlgoGetHeuristic", handle, descriptor, *layouts, preference, 8, choices, ctypes.byref(found)
    )
    alpha, beta = (ctypes.byref(ctypes.c_float(x)) for x in (case.alpha, case.beta))
    b, a, c, result = zip(map(address, (t["b"], t["a"], t.get("c", d), d)), layouts, strict=True)
    algorithm = choices[min(choice, found.value - 1)]
    library.call(
        "Matmul",
        handle,
        descriptor,
        alpha,
        *b,
        *a,
        beta,
        *c,
        *result,
        algorithm,
        address(workspace),
        size,
        None,
    )
    torch.cuda.synchronize()
    library.call("Destroy", handle)
    return d


def calls() -> Iterator[tuple[str, Call, Case]]:
    lt = {f"lt{choice}": functools.partial(cublaslt, choice=choice) for choice in (0, 7)}
    formats = [("bf16", "f32"), ("bf16", "bf16"), ("f16", "f32"), ("f16", "f16"), ("tf32", "f32")]
    for (operands, out), shape in itertools.product(formats, SHAPES):
        case = functools.partial(Case, operands, out, shape)
        for alpha, beta in ((ALPHA, BETA), (1, 1), (ALPHA, 0)):
            yield "addmm", addmm, case(alpha, beta)
        yield "baddbmm", baddbmm, case(ALPHA, BETA)
        if not widening(case()):
            yield "linear", linear, case(bias=True)
        yield "lt0", lt["lt0"], case(ALPHA, bias=True)
        for name, function in lt.items():
            yield name, function, case(ALPHA, BETA, bias=True)
    kinds = [(scales, fast) for scales in ("tensor", "row") for fast in (False, True)]
    kinds += [("block", False), ("vector", False)]
    shapes = [(128, 128, 512), (2048, 2048, 512), (128, 128, 8192)]
    for out, shape, (scales, fast) in itertools.product(("f32", "bf16"), shapes, kinds):
        case = functools.partial(Case, "e4m3", out, shape, scales=scales, fast=fast)
        for bias in (False, True):
            yield "scaled_mm", scaled_mm, case(bias=bias)
        for alpha, beta, bias in ((1, 0, True), (ALPHA, BETA, False), (ALPHA, BETA, True)):
            yield "lt0", lt["lt0"], case(alpha, beta, bias)


def capture(label: str, function: Call, case: Case, path: Path) -> None:
    t = case.tensors()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        t["d"] = function(case, t)
        torch.cuda.synchronize()
    names = [event.name for event in profile.events() if event.device_type == torch.autograd.DeviceType.CUDA]
    side = (32 if case.out == "f32" else 64) // (4 if case.shape[2] > 1024 else 1)
    corner = {
        name: x[:side] if name[0] == "a" else x[:, :side] if name[0] == "b" else x[:side, :side]
        for name, x in t.items()
    }
    if case.scales == "block":
        corner["b_scale"] = corner["b_scale"][:, :1]
    metadata = {
        "gpu": torch.cuda.get_device_name(),
        "source": f"captured by tools/capture_libraries.py, CUDA {torch.version.cuda}",
        "versions": f"PyTorch {torch.__version__}",
        "call": {"lt0": "cublasLtMatmul, first choice", "lt7": "cublasLtMatmul, last choice"}.get(
            label, label
        ),
        "kernel": "; ".join(name[:200] for name in names if not name.startswith("Mem")),
        "full_shape": "x".join(map(str, case.shape)),
        "known": case.options(),
        "options": "unknown",
    }
    save_file({name: x.cpu().contiguous() for name, x in corner.items()}, str(path), metadata)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder for the files")
    parser.add_argument(
        "--only", default="*", metavar="PATTERN", help="the names to capture, such as 'linear.*'"
    )
    arguments = parser.parse_args()
    arguments.folder.mkdir()
    torch.backends.cuda.matmul.allow_tf32 = True
    for label, function, case in calls():
        name = f"{label}.{case.name()}"
        if not fnmatch.fnmatch(name, arguments.only):
            continue
        try:
            capture(label, function, case, arguments.folder / f"{name}.safetensors")
        except (RuntimeError, ValueError, TypeError) as error:
            print(f"{name}: not offered: {str(error).splitlines()[0][:100]}", file=sys.stderr)


if __name__ == "__main__":
    main()
