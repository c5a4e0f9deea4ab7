import os
import signal
import threading
import time

import ml_dtypes
import numpy as np
import pytest
from helpers import BF16, E4M3, ROOT, assert_same_bits, differ, normal

import tcnum


def h100(*operands, **options):
    return tcnum.matmul(*operands, gpu="H100", **options)


@pytest.mark.parametrize(("gpu", "expected"), [("V100", 0), ("A100", 0), ("H100", 2**-23)])
def test_small_terms_survive_as_far_as_the_gpu_aligns(gpu, expected):
    # 1 + 4 * 2^-25: only Hopper keeps 25 bits below the largest term.
    a = np.full(4, 2**-12, np.float16)
    b = np.full(4, 2**-13, np.float16)
    assert tcnum.matmul(a, b, np.float32(1), gpu=gpu) == np.float32(1 + expected)


@pytest.mark.parametrize(
    "path", sorted((ROOT / "data/h100").glob("*.safetensors")), ids=lambda path: path.stem
)
def test_gives_the_bits_captured_from_an_h100(path):
    file = tcnum.VectorFile.load(path)
    d = h100(file.a, file.b, file.c, a_index=file.a_index, instruction=file.metadata["instruction"])
    assert_same_bits(d, file.d)


@pytest.mark.parametrize(
    ("a_shape", "b_shape"),
    [
        ((5, 24), (24, 3)),
        ((24,), (24,)),
        ((24,), (24, 3)),
        ((5, 24), (24,)),
        ((24,), (2, 24, 3)),
        ((2, 5, 24), (24,)),
        ((2, 5, 24), (24, 3)),
        ((1, 5, 24), (4, 24, 3)),
        ((2, 1, 5, 24), (3, 24, 1)),
        ((2, 1, 1, 3, 5, 24), (4, 1, 1, 24, 2)),
        ((0, 5, 24), (24, 3)),
        ((0, 24), (24, 3)),
        ((5, 0), (0, 3)),
    ],
)
def test_broadcasts_as_numpy_does(a_shape, b_shape):
    # Small integers make every order exact, so NumPy's product is the answer.
    a, b = np.rint(4 * normal(*a_shape)), np.rint(4 * normal(*b_shape, seed=1))
    expected = np.asarray(a.astype(np.float32) @ b.astype(np.float32))
    assert_same_bits(h100(a, b), expected + np.float32(0))
    for first in range(expected.ndim + 1):
        c = np.rint(4 * normal(*expected.shape[first:], dtype=np.float32)) + np.float32(0)
        assert_same_bits(h100(a, b, c), expected + c)
        assert_same_bits(h100(a, b, bias=c), expected + c)


def unaligned(x):
    raw = np.empty(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    raw[...] = x
    return raw


def field_of_records(x):
    records = np.zeros(x.shape, [("tag", np.uint8), ("value", x.dtype)])
    records["value"] = x
    return records["value"]


def read_only(x):
    return np.broadcast_to(x, x.shape)


LAYOUTS = [
    np.asfortranarray,
    lambda x: x[::-1, ::-1].copy()[::-1, ::-1],
    lambda x: x.repeat(3, axis=1)[:, ::3],
    unaligned,
    field_of_records,
    read_only,
]


@pytest.mark.parametrize("dtype", [np.float16, BF16, E4M3])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_takes_any_strides_and_changes_no_input(dtype, layout):
    plain = [normal(9, 40, dtype=dtype), normal(40, 7, dtype=dtype), normal(9, 7, dtype=np.float32)]
    given = [layout(x.copy()) for x in plain]
    assert_same_bits(h100(*given), h100(*plain))
    for after, before in zip(given, plain, strict=True):
        assert_same_bits(after.copy(), before)


def test_takes_the_other_byte_order_repeated_rows_and_lists():
    a, b = normal(1, 40), normal(40, 7)
    expected = h100(a.repeat(3, axis=0), b)
    assert_same_bits(h100(np.broadcast_to(a, (3, 40)), b.astype(b.dtype.newbyteorder())), expected)
    assert_same_bits(h100(a.tolist() * 3, b.tolist(), in_format="f16"), expected)


def test_rounds_wide_operands_to_the_format_named():
    a, b = normal(8, 32, dtype=np.float32), normal(32, 8, dtype=np.float32)
    assert_same_bits(h100(a, b, in_format=ml_dtypes.bfloat16), h100(a.astype(BF16), b.astype(BF16)))
    mixed = h100(a.astype(E4M3), b.astype(ml_dtypes.float8_e5m2))
    for pair in ("e4m3,e5m2", ("e4m3", "e5m2"), ["e4m3", "e5m2"]):
        assert_same_bits(h100(a, b, in_format=pair), mixed)


def test_truncates_f32_to_tf32_unless_told_to_round():
    a, one = np.array([1 + 0.75 * 2**-10], np.float32), np.ones(1, np.float32)
    assert h100(a, one, in_format="tf32") == 1
    assert h100(a, one, in_format="tf32", convert="rne") == 1 + 2**-10
    assert h100(a, one, in_format="tf32", preset="cublas") == 1 + 2**-10


@pytest.mark.parametrize(("raw", "codes"), [("V2", False), ("u2", True)])
def test_takes_bytes_as_codes_of_the_format_named(raw, codes):
    a, b = normal(4, 32, dtype=BF16), normal(32, 4, dtype=BF16)
    assert_same_bits(h100(a.view(raw), b.view(raw), in_format="bf16", codes=codes), h100(a, b))


@pytest.mark.parametrize(("out", "dtype"), [("bf16", BF16), ("e4m3", E4M3), ("e6m9", np.float32)])
def test_stores_the_result_in_the_format_named(out, dtype):
    a, b = normal(4, 32), normal(32, 4)
    d = h100(a, b, out_format=out)
    assert d.dtype == dtype
    assert_same_bits(d, tcnum.convert(h100(a, b), out))


def test_a_split_is_the_sum_of_its_chains():
    a, b = normal(8, 256), normal(256, 8)
    expected = h100(a[:, :128], b[:128]) + h100(a[:, 128:], b[128:])
    assert differ(expected, h100(a, b))
    assert_same_bits(h100(a, b, split_k_size=128), expected)
    assert_same_bits(h100(a, b, schedule=tcnum.Schedule(split_k_size=128)), expected)
    assert_same_bits(h100(a, b, schedule=tcnum.Schedule(split_k_size=128), split_k_size=0), h100(a, b))


def test_the_cache_of_plans_tells_the_zeros_apart():
    one = np.ones(1, np.float16)
    assert [np.signbit(h100(one, one, alpha=alpha)) for alpha in (0.0, -0.0)] == [False, True]


def test_vectors_of_scales_run_along_the_rows_of_a_and_the_columns_of_b():
    a, b = normal(4, 64, dtype=E4M3), normal(64, 4, dtype=E4M3)
    rows, columns = np.float32([1, 2, 4, 8]), np.float32([0.5, 1, 0.25, 16])
    assert_same_bits(h100(a, b, a_scale=rows, b_scale=columns), h100(a, b) * np.outer(rows, columns))
    assert_same_bits(h100(a, b, a_scale=2.0, b_scale=4), h100(a, b) * 8)


@pytest.mark.parametrize(("scale", "block"), [("ue8m0", 32), ("ue4m3", 16)])
def test_block_scales_choose_a_block_scaled_instruction(scale, block):
    a, b = tcnum.convert(normal(4, 128), "e2m1"), tcnum.convert(normal(128, 4), "e2m1")
    a_scale = tcnum.convert(abs(normal(4, 128 // block)) + 0.1, scale)
    b_scale = tcnum.convert(abs(normal(128 // block, 4)) + 0.1, scale)
    unit = tcnum.find_instruction("B200", "e2m1", scale_format=scale)
    scales = {"a_scale": a_scale, "b_scale": b_scale}
    assert_same_bits(tcnum.matmul(a, b, gpu="B200", **scales), tcnum.matmul(a, b, unit=unit, **scales))


def test_integers_are_exact():
    a, b = (40 * normal(5, 64)).astype(np.int8), (40 * normal(64, 3)).astype(np.int8)
    assert_same_bits(h100(a, b), a.astype(np.int32) @ b.astype(np.int32))


def test_the_exact_baseline_follows_k_from_call_to_call():
    for k in (8, 300):
        a, b = normal(4, k), normal(k, 4)
        assert_same_bits(tcnum.matmul(a, b, baseline="exact"), tcnum.exact_product(a, b, out_format="f32"))


def test_execution_changes_no_bit():
    a, b = normal(70, 100), normal(100, 90)
    expected = h100(a, b, backend="reference", threads=1)
    assert_same_bits(h100(a, b, threads=3), expected)
    for target in tcnum.simd_targets():
        assert_same_bits(h100(a, b, backend="simd", simd_target=target), expected)


A, B = normal(2, 3), normal(3, 2)


@pytest.mark.parametrize(
    ("operands", "options", "message"),
    [
        ((A, B), {"gpu": None}, "gpu .such as H100"),
        ((A, B), {"gpu": "H1000"}, "unknown GPU.*A100"),
        ((A, A), {}, "3 columns must equal B's 2 rows, so B may need to be transposed"),
        ((A, B, A), {}, "C is 2x3"),
        ((A[0, 0], B), {}, "at least one"),
        ((normal(2, 2, 3), normal(3, 3, 2)), {}, r"do not broadcast.*\(2, 2, 3\)"),
        ((A.astype(np.float32), B.astype(np.float32)), {}, "in_format"),
        ((A.astype(np.clongdouble), B), {}, "no number format"),
        ((A.astype(str), B), {}, "no number format"),
        ((A.view("V2"), B.view("V2")), {}, "in_format"),
        ((A, B), {"in_format": "f17"}, "unknown format"),
        ((A, B), {"in_format": 16}, "no format"),
        ((A, B), {"gpu": "V100", "in_format": "bf16"}, "it has f16"),
        ((A, B), {"split_k_size": -1}, "split_k_size"),
        ((A, B), {"split_k_size": 1.5}, "split_k_size"),
        ((A, B), {"convert": "up"}, "rne"),
        ((A, B), {"threads": -1}, "threads"),
        ((A, B), {"backend": "fast"}, "simd"),
        ((A, B), {"schedule": "cublas"}, "preset"),
        ((A, B), {"unit": tcnum.Unit()}, "only one of gpu"),
    ],
)
def test_bad_input_names_its_cause(operands, options, message):
    with pytest.raises(tcnum.Error, match=message):
        tcnum.matmul(*operands, **{"gpu": "H100"} | options)


def test_a_misspelt_keyword_gets_a_suggestion():
    with pytest.raises(TypeError, match="did you mean 'split_k_size'"):
        h100(A, B, splitk_size=4)


@pytest.mark.parametrize("backend", ["auto", "reference"])
def test_another_thread_runs_meanwhile_and_its_ctrl_c_stops_the_product(backend):
    # This would take minutes, and the timer's thread can run only if the product has released the GIL.
    a = np.broadcast_to(np.float16(1), (2**14, 2**16))
    timer = threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT))
    # A shell starts background jobs with the signal ignored.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    started = time.monotonic()
    try:
        timer.start()
        with pytest.raises(KeyboardInterrupt):
            h100(a, a.T, backend=backend)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous)
    assert time.monotonic() - started < 60
    assert h100(a[0, :3], a[0, :3]) == 3


def test_serial_split_k_adds_each_sum_unrounded():
    a, b = np.float16([1, 0, 2**-11, 2**-11]), np.float16([1, 0, 1, 2**-11])
    d = tcnum.matmul(a, b, gpu="V100", split_k_size=2, reduction="serial", out_format="f16")
    assert d.view(np.uint16) == 0x3C01
