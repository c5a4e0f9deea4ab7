"""The kernels of data/triton/triton-1.npz, on seeded inputs."""
# mypy: ignore-errors

import numpy as np
import torch
import triton
import triton.language as tl


@triton.jit
def product(
    A,
    B,
    Bias,
    D,
    alpha,
    K,
    N: tl.constexpr,
    BM: tl.constexpr,
    BK: tl.constexpr,
    STYLE: tl.constexpr,
    PRECISION: tl.constexpr,
):
    i, j, k = tl.program_id(0) * BM + tl.arange(0, BM), tl.arange(0, N), tl.arange(0, BK)
    acc = tl.zeros((BM, N), tl.float32)
    for s in range(0, K, BK):
        a = tl.load(A + i[:, None] * K + s + k[None, :], mask=s + k[None, :] < K, other=0.0)
        b = tl.load(B + j[None, :] * K + s + k[:, None], mask=s + k[:, None] < K, other=0.0)
        if STYLE == "add":
            acc += tl.dot(a, b, input_precision=PRECISION)
        else:
            acc = tl.dot(a, b, acc, input_precision=PRECISION)
    if STYLE == "epilogue":
        acc = acc * alpha + tl.load(Bias + j)[None, :]
        acc = acc / (1 + tl.exp(-acc))
    tl.store(D + i[:, None] * N + j[None, :], acc)


@triton.jit
def attention(Q, K, V, Out, scale, N, D: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    i, j, d = tl.program_id(0) * BM + tl.arange(0, BM), tl.arange(0, BN), tl.arange(0, D)
    q = tl.load(Q + i[:, None] * D + d[None, :])
    top, total, acc = (
        tl.full((BM,), float("-inf"), tl.float32),
        tl.zeros((BM,), tl.float32),
        tl.zeros((BM, D), tl.float32),
    )
    for s in range(0, N, BN):
        scores = tl.dot(q, tl.load(K + (s + j)[None, :] * D + d[:, None]))
        new = tl.maximum(top, tl.max(scores, 1) * scale)
        p = tl.exp2(scores * scale - new[:, None])
        shrink = tl.exp2(top - new)
        total = total * shrink + tl.sum(p, 1)
        acc = tl.dot(p.to(q.dtype), tl.load(V + (s + j)[:, None] * D + d[None, :]), acc * shrink[:, None])
        top = new
    tl.store(Out + i[:, None] * D + d[None, :], acc / total[:, None])


TYPES = {"bf16": torch.bfloat16, "f16": torch.float16, "f32": torch.float32, "e4m3": torch.float8_e4m3fn}
PRODUCTS = [
    ("bf16", 64, "chain", None),
    ("bf16", 32, "add", None),
    ("f16", 64, "epilogue", None),
    ("e4m3", 64, "chain", None),
    ("e4m3", 64, "add", None),
    ("e4m3", 32, "chain", None),
    ("f32", 64, "chain", "tf32"),
    ("f32", 64, "chain", "tf32x3"),
    ("f32", 32, "chain", "ieee"),
]


def results(seed: int, device: str) -> dict[str, np.ndarray]:
    """{name: the f32 result's codes}."""
    rng, out = np.random.default_rng(seed), {}

    def draw(fmt, *shape):
        return torch.from_numpy(rng.standard_normal(shape, "f4")).to(TYPES[fmt]).to(device)

    for fmt, rows, style, precision in PRODUCTS:
        d = out[f"{fmt}.{rows}.{style}.{precision}"] = torch.empty(64, 32, device=device)
        product[(64 // rows,)](
            draw(fmt, 64, 400),
            draw(fmt, 32, 400),
            draw("f32", 32),
            d,
            0.07,
            400,
            32,
            rows,
            64,
            style,
            precision,
        )
    for fmt in ("bf16", "f16"):
        o = out[f"{fmt}.attention"] = torch.empty(64, 64, device=device)
        attention[(1,)](draw(fmt, 64, 64), draw(fmt, 256, 64), draw(fmt, 256, 64), o, 0.18, 256, 64, 64, 64)
    return {name: x.cpu().numpy().view("<u4") for name, x in out.items()}
