"""Triton kernels as AMD's GPUs, against what they mean and what Triton's compiler emits for them."""

import numpy as np
import pytest
from helpers import assert_same_bits, differ, line_of, normal

import tcnum

torch = pytest.importorskip("torch")
triton = pytest.importorskip("triton")
tl = triton.language
from triton.language.extra import libdevice  # noqa: E402
from triton.tools.tensor_descriptor import TensorDescriptor  # noqa: E402

emulate = tcnum.triton.emulate


@triton.jit
def product(A, B, D, K: tl.constexpr):
    i, k = tl.arange(0, 64), tl.arange(0, 32)
    sums = tl.zeros((64, 64), D.dtype.element_ty)
    for first in range(0, K, 32):
        a, b = tl.load(A + i[:, None] * K + first + k[None, :]), tl.load(B + (first + k[:, None]) * 64 + i)
        sums = tl.dot(a, b, sums, out_dtype=sums.dtype)
    tl.store(D + i[:, None] * 64 + i, sums)


@pytest.mark.parametrize("gpu", ["MI250", "MI300X"])
def test_a_product_runs_on_the_gpus_own_instruction(gpu):
    a, b = (torch.from_numpy(normal(*shape)).bfloat16() for shape in ((64, 128), (128, 64)))
    d = torch.zeros(64, 64)
    with emulate(gpu) as coverage:
        product[(1,)](a, b, d, 128)
    assert any("v_mfma_f32_32x32x8" in name for name in coverage.emulated)
    assert_same_bits(d, tcnum.matmul(a, b, gpu=gpu))
    assert differ(d, tcnum.matmul(a, b, gpu="H100"))


@triton.jit
def thin_product(A, D):
    i, j = tl.arange(0, 4)[:, None], tl.arange(0, 64)
    tl.store(D + i * 64 + j, tl.dot(tl.load(A + i * 64 + j), tl.load(A + j[:, None] * 64 + j)))


def test_a_product_of_four_rows_is_reported():
    d = torch.zeros(4, 64)
    with emulate("MI300X") as coverage:
        thin_product[(1,)](torch.ones(64, 64).half(), d)
    assert_same_bits(d, torch.full((4, 64), 64.0))
    assert coverage.may_differ == {"dot by v_mfma_f32_4x4x4_16b_f16": 1}


def test_integer_products_are_exact_and_the_gpu_is_an_assumption():
    a, b = np.random.default_rng(0).integers(-128, 128, (2, 64, 64), np.int8)
    operands = torch.tensor(a), torch.tensor(b), torch.zeros(64, 64, dtype=torch.int32), 64
    with pytest.raises(tcnum.Error, match="strict is set"), emulate("MI300X", strict=True):
        product[(1,)](*operands)
    with pytest.warns(tcnum.triton.AssumptionWarning, match="compared with an AMD"), emulate("MI300X"):
        product[(1,)](*operands)
    assert_same_bits(operands[2], a.astype(np.int32) @ b)


@triton.jit
def pointwise(X, Y, Z, R, WHAT: tl.constexpr, N: tl.constexpr):
    i = tl.arange(0, N)
    x, y, z = tl.load(X + i), tl.load(Y + i), tl.load(Z + i)
    if WHAT == "x / 255":
        r = x / 255.0
    elif WHAT == "x % y":
        r = x % y
    elif WHAT == "sum of booleans":
        r = (x > 0) + (x > 1)
    elif WHAT == "difference of booleans":
        r = (x > 0) - (x > 1)
    elif WHAT == "clamp":
        r = tl.clamp(x, -448.0, 448.0)
    elif WHAT == "histogram":
        r = tl.histogram(x.to(tl.int32), N, mask=y > 0)
    elif WHAT == "one element":
        r = tl.cumsum(x, 0) + tl.sum(y, 0) + tl.argmax(z, 0) + z.reshape(()) + tl.max(x[:, None] * y, 1)
    elif WHAT == "copysign":
        r = libdevice.copysign(libdevice.trunc(x), y)
    elif WHAT == "atan2":
        r = libdevice.atan2(x, y)
    elif WHAT == "assembly":
        r = tl.inline_asm_elementwise("v_rcp_f32 $0, $1", "=v,v", [x], tl.float32, True, 1)
    elif WHAT == "plain":
        r = z - x * y
    elif WHAT == "in an if":
        r = x * y
        if tl.program_id(0) == 0:
            r = z - r
    elif WHAT == "after a return":
        r = x * y
        if tl.program_id(0) > 0:
            return
        r = z - r
    elif WHAT == "behind a where":
        r = z - tl.where(i < N, x * y, 0.0)
    elif WHAT == "narrowed":
        r = z - (x.to(tl.float32) * y.to(tl.float32)).to(tl.float16)
    elif WHAT == "two products":
        r = x * y + z * z
    tl.store(R + i, r)


def run_pointwise(what, x, y=None, z=None, **options):
    result = torch.zeros_like(x)
    with emulate("MI300X") as coverage:
        pointwise[(1,)](x, x if y is None else y, x if z is None else z, result, what, len(x), **options)
    return result, coverage


@pytest.mark.parametrize(
    ("what", "x", "y", "expected"),
    [
        ("x / 255", [255.0, 510.0], None, [1.0, 2.0]),
        ("x % y", [1e17, -7.5], [3.0, 2.0], [1.0, -1.5]),
        ("sum of booleans", [2.0, 1.0], None, [0.0, 1.0]),
        ("difference of booleans", [2.0, 1.0], None, [0.0, 1.0]),
        ("clamp", [np.nan, 500.0], None, [-448.0, 448.0]),
        ("histogram", [1, 1, 3, 1], [1, 1, 1, 0], [0, 2, 0, 1]),
        ("one element", [3], [5], [26]),
        ("copysign", [2.5, -0.5], [-1.0, 1.0], [-2.0, 0.0]),
    ],
)
def test_an_exact_operation_has_its_value(what, x, y, expected):
    result, coverage = run_pointwise(
        what,
        *(torch.tensor(np.array(each)) if what == "x % y" else torch.tensor(each) for each in (x, y or x)),
    )
    assert_same_bits(result, torch.tensor(expected, dtype=result.dtype))
    assert not coverage.may_differ


def test_an_approximate_function_is_reported_and_assembly_is_refused():
    result, coverage = run_pointwise("atan2", torch.ones(2))
    assert_same_bits(result, np.full(2, np.pi / 4, np.float32))
    assert coverage.may_differ
    with pytest.raises(tcnum.Error, match=rf"v_rcp_f32.*amd\.py:{line_of(pointwise, 'v_rcp')} is not"):
        run_pointwise("assembly", torch.ones(2))


def operands_on_a_grid(dtype):
    """Their products and sums are exact in f64."""
    drawn = np.random.default_rng(2).integers(-(2**20), 2**20, (3, 256)) / 2**19
    return [torch.tensor(each).to(dtype) for each in drawn]


@pytest.mark.parametrize(
    ("what", "dtype", "options", "is_fused"),
    [
        ("plain", torch.float32, {}, True),
        ("plain", torch.float32, {"enable_fp_fusion": False}, False),
        ("plain", torch.bfloat16, {}, False),
        ("in an if", torch.float32, {}, True),
        ("after a return", torch.float32, {}, True),
        ("behind a where", torch.float32, {}, True),
        ("narrowed", torch.float16, {}, True),
    ],
)
def test_a_product_is_fused_where_the_compiler_fused_it(what, dtype, options, is_fused):
    x, y, z = operands_on_a_grid(dtype)
    result, coverage = run_pointwise(what, x, y, z, **options)
    fused, plain = tcnum.convert(z.double() - x.double() * y.double(), dtype), z - x * y
    assert differ(fused, plain)
    assert_same_bits(result, fused if is_fused else plain)
    assert what == "in an if" or not coverage.may_differ  # A sum that is hoisted loses its line.


def test_a_choice_between_two_products_is_reported():
    _, coverage = run_pointwise("two products", *operands_on_a_grid(torch.float32))
    assert coverage.missed["fma"].endswith(f"amd.py:{line_of(pointwise, 'z * z')}")


@pytest.mark.parametrize(
    ("grid", "warps", "limit"), [((1, 65536), 4, "along y"), ((2**24,), 4, "along x"), ((1,), 32, "threads")]
)
def test_a_launch_beyond_the_cards_limits_is_refused(grid, warps, limit):
    with pytest.raises((tcnum.Error, triton.OutOfResources), match=limit), emulate("MI300X"):
        pointwise[grid](*torch.ones(4, 2), "x / 255", 2, num_warps=warps)


@triton.jit
def by_descriptors(a, b, D, tiles, FLATTEN: tl.constexpr):
    out = tl.make_tensor_descriptor(D, [60, 64], [64, 1], [32, 64])
    for tile in tl.range(0, tiles, flatten=FLATTEN):
        sums = tl.zeros((32, 64), tl.float32)
        for first in range(0, 96, 32):
            sums = tl.dot(a.load([tile * 32, first]), b.load([0, first]).T, sums)
        out.store([tile * 32 if FLATTEN else 0, 0], sums)
        if not FLATTEN:
            out = tl.make_tensor_descriptor(D + (tile + 1) * 32 * 64, [28, 64], [64, 1], [32, 64])


@pytest.mark.parametrize("flatten", [False, True])
def test_descriptors_pass_through_a_loop(flatten):
    a, b = (torch.randint(-8, 9, (rows, 88), generator=torch.manual_seed(rows)).half() for rows in (60, 64))
    d = torch.ones(64, 64)
    with emulate("MI300X"):
        by_descriptors[(1,)](
            TensorDescriptor.from_tensor(a, [32, 32]),
            TensorDescriptor.from_tensor(b, [64, 32]),
            d,
            2,
            flatten,
        )
    assert_same_bits(d, torch.cat([a.float() @ b.float().T, torch.ones(4, 64)]))


@triton.jit
def halved_or_tripled(x):
    if x % 2 == 0:
        return x // 2
    return 3 * x + 1


@triton.jit
def mapped(X):
    tl.store(X + tl.arange(0, 4), tl.map_elementwise(halved_or_tripled, tl.load(X + tl.arange(0, 4))))


def test_a_mapped_function_branches_for_each_element():
    x = torch.arange(4)
    with emulate("MI300X"):
        mapped[(1,)](x)
    assert x.tolist() == [0, 4, 1, 10]
