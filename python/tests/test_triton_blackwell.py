"""Triton's GEMMs on sm_100 and sm_120, against matmul as those GPUs. No card has run them."""

import ml_dtypes
import numpy as np
import pytest
from helpers import BF16, E4M3, assert_same_bits, normal

import tcnum

torch = pytest.importorskip("torch")
triton = pytest.importorskip("triton")
tl = triton.language

pytestmark = pytest.mark.filterwarnings("ignore::tcnum.OptionWarning")

M, N, K = 256, 128, 256
E5M2 = np.dtype(ml_dtypes.float8_e5m2)
FORMATS = {"e4m3": E4M3, "e5m2": E5M2, "e2m1": np.dtype(ml_dtypes.float4_e2m1fn)}


def tensor(x):
    """With the same strides."""
    return torch.from_numpy(x.view(f"i{x.itemsize}")).view(getattr(torch, x.dtype.name))


def launch(gpu, kernel, grid, *arguments, **options):
    """Returns the kernel's PTX."""
    with pytest.warns(tcnum.triton.AssumptionWarning), tcnum.triton.emulate(gpu) as coverage:
        compiled = kernel[grid](*arguments, **options)
    assert any("has not measured" in str(each) for each in coverage.assumptions)
    return compiled.asm["ptx"]


@triton.jit
def tile(X, first_row, rows: tl.constexpr, first_column, columns: tl.constexpr, down, across):
    return (
        X + (first_row + tl.arange(0, rows))[:, None] * down + (first_column + tl.arange(0, columns)) * across
    )


@triton.jit
def plain_gemm(A, B, D, k, am, ak, bk, bn, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    row, column = tl.program_id(0) * ROWS, tl.program_id(1) * COLUMNS
    d = tl.zeros((ROWS, COLUMNS), D.dtype.element_ty)
    for step in range(k // 64):
        a = tl.load(tile(A, row, ROWS, step * 64, 64, am, ak))
        b = tl.load(tile(B, step * 64, 64, column, COLUMNS, bk, bn))
        d = tl.dot(a, b, d, out_dtype=D.dtype.element_ty)
    tl.store(tile(D, row, ROWS, column, COLUMNS, tl.num_programs(1) * COLUMNS, 1), d)


@pytest.mark.parametrize(
    ("gpu", "dtype", "sums", "orders", "block", "warps"),
    [
        ("sm_100", BF16, "f32", "FC", (128, 128), 4),
        ("sm_100", np.float16, "f16", "CF", (64, 32), 4),
        ("sm_100", np.float32, "f32", "CF", (64, 64), 8),
        ("sm_100", E4M3, "f32", "CC", (128, 32), 4),
        ("sm_120", E4M3, "f32", "CC", (64, 32), 4),
    ],
)
def test_a_plain_gemm_equals_matmul(gpu, dtype, sums, orders, block, warps):
    a, b = normal(M, K, dtype=dtype).copy(orders[0]), normal(K, N, dtype=dtype).copy(orders[1])
    x, y = tensor(a), tensor(b)
    d = torch.zeros(M, N, dtype=torch.float32 if sums == "f32" else torch.float16)
    grid = M // block[0], N // block[1]
    ptx = launch(gpu, plain_gemm, grid, x, y, d, K, *x.stride(), *y.stride(), *block, num_warps=warps)
    assert ("tcgen05.mma" in ptx) == (gpu == "sm_100")
    in_format = {"in_format": "tf32"} if dtype == np.float32 else {}
    assert_same_bits(d, tcnum.matmul(a, b, gpu=gpu, acc_format=sums, **in_format))


@triton.jit
def chained_gemm(A, B, D):
    b = tl.load(tile(B, 0, 64, 0, 64, 64, 1))
    first = tl.dot(tl.load(tile(A, 0, 128, 0, 64, 64, 1)), b)
    tl.store(tile(D, 0, 128, 0, 64, 64, 1), tl.dot(first.to(tl.float16), b))


def test_a_product_feeds_the_next_through_tensor_memory():
    a, b, d = normal(128, 64), normal(64, 64), torch.zeros(128, 64)
    launch("sm_100", chained_gemm, (1,), tensor(a), tensor(b), d)
    assert_same_bits(d, tcnum.matmul(tcnum.matmul(a, b, gpu="sm_100").astype(np.float16), b, gpu="sm_100"))


@triton.jit
def scaled_gemm(A, B, SA, SB, D, k, FA: tl.constexpr, FB: tl.constexpr, BLOCK: tl.constexpr):
    """Each operand's lines run along k."""
    row = tl.program_id(0) * 128
    a_bytes: tl.constexpr = 64 if FA == "e2m1" else 128
    b_bytes: tl.constexpr = 64 if FB == "e2m1" else 128
    scales: tl.constexpr = 128 // BLOCK
    steps = k // 128
    d = tl.zeros((128, 128), tl.float32)
    for step in range(steps):
        a = tl.load(tile(A, row, 128, step * a_bytes, a_bytes, steps * a_bytes, 1))
        b = tl.load(tile(B, step * b_bytes, b_bytes, 0, 128, 1, steps * b_bytes))
        a_scale = tl.load(tile(SA, row, 128, step * scales, scales, steps * scales, 1))
        b_scale = tl.load(tile(SB, 0, 128, step * scales, scales, steps * scales, 1))
        d = tl.dot_scaled(a, a_scale, FA, b, b_scale, FB, d)
    tl.store(tile(D, row, 128, 0, 128, 128, 1), d)


def stored(x):
    codes = x.view(np.uint8)
    return torch.from_numpy(codes[:, ::2] | codes[:, 1::2] << 4) if x.dtype == FORMATS["e2m1"] else tensor(x)


@pytest.mark.parametrize(
    ("gpu", "a_format", "b_format", "block"),
    [
        ("sm_100", "e4m3", "e5m2", 32),
        ("sm_100", "e4m3", "e2m1", 32),
        ("sm_100", "e2m1", "e2m1", 32),
        ("sm_100", "e2m1", "e2m1", 16),
        ("sm_120", "e4m3", "e4m3", 32),
        ("sm_120", "e2m1", "e2m1", 16),
    ],
)
def test_a_scaled_gemm_equals_matmul(gpu, a_format, b_format, block):
    a, b = normal(M, K, dtype=FORMATS[a_format]), normal(N, K, dtype=FORMATS[b_format])
    # MX's powers of two, or NVFP4's scales.
    scale, one = (ml_dtypes.float8_e8m0fnu, 127) if block == 32 else (E4M3, 56)
    codes = np.random.default_rng(0).integers(one - 9, one + 9, (M + N, K // block), np.uint8)
    given = torch.from_numpy(codes) if block == 32 else tensor(codes.view(scale))
    d = torch.zeros(M, N)
    arguments = stored(a), stored(b), given[:M], given[M:], d, K, a_format, b_format, block
    assert "block_scale" in launch(gpu, scaled_gemm, (M // 128,), *arguments)
    scales = codes.view(scale)
    assert_same_bits(d, tcnum.matmul(a, b.T, gpu=gpu, a_scale=scales[:M], b_scale=scales[M:].T))


@triton.jit
def load_packed_scales(descriptor, block, step):
    return (
        descriptor.load([0, block, step, 0, 0]).reshape(1, 1, 32, 4, 4).trans(0, 3, 2, 1, 4).reshape(128, 4)
    )


@triton.jit
def packed_gemm(A, B, SA, SB, D, k):
    row = tl.program_id(0) * 128
    d = tl.zeros((128, 128), tl.float32)
    for step in range(k // 128):
        a_scale, b_scale = load_packed_scales(SA, tl.program_id(0), step), load_packed_scales(SB, 0, step)
        d = tl.dot_scaled(
            A.load([row, step * 128]), a_scale, "e4m3", B.load([0, step * 128]).T, b_scale, "e4m3", d
        )
    tl.store(tile(D, row, 128, 0, 128, 128, 1), d)


def test_packed_scales_are_copied_to_tensor_memory():
    from triton.tools.tensor_descriptor import TensorDescriptor

    def packed(codes):
        blocks = (
            codes.reshape(-1, 4, 32, K // 128, 4).transpose(0, 3, 2, 1, 4).reshape(1, -1, K // 128, 2, 256)
        )
        return TensorDescriptor.from_tensor(torch.from_numpy(blocks), [1, 1, 1, 2, 256])

    a, b, d = normal(M, K, dtype=E4M3), normal(N, K, dtype=E4M3), torch.zeros(M, N)
    codes = np.random.default_rng(0).integers(118, 136, (M + N, K // 32), np.uint8)
    operands = [TensorDescriptor.from_tensor(tensor(x), [128, 128]) for x in (a, b)]
    ptx = launch("sm_100", packed_gemm, (M // 128,), *operands, packed(codes[:M]), packed(codes[M:]), d, K)
    assert "tcgen05.cp" in ptx
    scales = codes.view(ml_dtypes.float8_e8m0fnu)
    assert_same_bits(d, tcnum.matmul(a, b.T, gpu="sm_100", a_scale=scales[:M], b_scale=scales[M:].T))
