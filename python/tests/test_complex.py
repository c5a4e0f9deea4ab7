"""Complex operands in `matmul`, `check` and `predict`."""

from fractions import Fraction

import numpy as np
import pytest

import tcnum

TF32 = {"gpu": "H100", "in_format": "tf32"}
F64 = {"gpu": "H100", "in_format": "f64"}


def values(*shape, dtype=np.complex64, seed=0):
    parts = np.random.default_rng([seed, *shape]).standard_normal((*shape, 2))
    return (parts[..., 0] + 1j * parts[..., 1]).astype(dtype)


def same(x, y):
    return (x.dtype, x.shape, x.tobytes()) == (y.dtype, y.shape, y.tobytes())


A, B, C = values(9, 70), values(70, 5), values(9, 5)


def test_an_instruction_takes_the_real_parts_of_a_and_then_the_imaginary_ones():
    real = imag = np.zeros((9, 5), np.float32)
    for k in range(0, 70, 8):
        a, b = A[:, k : k + 8], B[k : k + 8]
        real = tcnum.matmul(-a.imag, b.imag, tcnum.matmul(a.real, b.real, real, **TF32), **TF32)
        imag = tcnum.matmul(a.imag, b.real, tcnum.matmul(a.real, b.imag, imag, **TF32), **TF32)
    d = tcnum.matmul(A, B, **TF32)
    assert same(d.real, real)
    assert same(d.imag, imag)
    assert same(tcnum.matmul(B.T, A.T, complex_terms="by-b", **TF32).T, d)


@pytest.mark.filterwarnings("ignore:bf16x9 follows")
@pytest.mark.parametrize(
    "options", [TF32 | {"complex_terms": "separate"}, {"gpu": "H100", "multiword": "bf16x9"}]
)
def test_separate_products_are_added_outside(options):
    plain = {name: x for name, x in options.items() if name != "complex_terms"}
    (rr, ri), (ir, ii) = ([tcnum.matmul(x, y, **plain) for y in (B.real, B.imag)] for x in (A.real, A.imag))
    assert same(tcnum.matmul(A, B, **options), (rr - ii) + 1j * (ri + ir))


def test_the_exact_baseline_rounds_each_part_once():
    a, b = values(3, 40, dtype=complex), values(40, 2, dtype=complex)
    ar, ai, br, bi = (np.vectorize(Fraction)(x) for x in (a.real, a.imag, b.real, b.imag))
    exact = (ar @ br - ai @ bi).astype(float) + 1j * (ar @ bi + ai @ br).astype(float)
    assert same(tcnum.matmul(a, b, baseline="exact", in_format="f64"), exact)


def test_shapes_broadcast_and_real_operands_join_in():
    a, b = values(2, 1, 9, 70), values(3, 70, 5)
    d = tcnum.matmul(a, b, C[0], alpha=2j, **TF32)
    assert d.shape == (2, 3, 9, 5)
    assert same(d[1, 2], tcnum.matmul(a[1, 0], b[2], np.tile(C[0], (9, 1)), alpha=2j, **TF32))
    assert same(tcnum.matmul(A[0], B, **TF32), tcnum.matmul(A, B, **TF32)[0])
    assert same(tcnum.matmul(A.real, B, **TF32), tcnum.matmul(A.real + 0j, B, **TF32))
    assert same(tcnum.matmul(A.tolist(), B, **F64), tcnum.matmul(A, B, **F64))
    assert same(tcnum.matmul(A[:, :0], B[:0], C, beta=1j, **TF32), 1j * C)
    assert tcnum.matmul(A[:0], B, **TF32).shape == (0, 5)


def test_the_result_is_the_least_complex_type_that_holds_its_format():
    assert tcnum.matmul(A, B, gpu="H100", in_format="complex128").dtype == np.complex128
    assert tcnum.matmul(A, B, out_format=np.complex128, **TF32).dtype == np.complex128
    narrow = tcnum.matmul(A, B, out_format="f16", **TF32)
    assert same(
        narrow.view(np.float32), tcnum.matmul(A, B, **TF32).view(np.float32).astype("f2").astype("f4")
    )


def test_a_schedule_holds_complex_factors():
    schedule = tcnum.Schedule(alpha=1 - 2j, beta=np.complex64(0.5j))
    assert (schedule.alpha, schedule.alpha_imag, schedule.beta, schedule.beta_imag) == (1, -2, 0, 0.5)
    expected = tcnum.matmul(A, B, C, alpha=1 - 2j, beta=0.5j, **TF32)
    assert same(tcnum.matmul(A, B, C, schedule=schedule, **TF32), expected)
    assert same(
        tcnum.matmul(A, B, C, schedule=schedule, alpha=3, **TF32),
        tcnum.matmul(A, B, C, alpha=3, beta=0.5j, **TF32),
    )


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_tensors_keep_their_conjugation(dtype):
    torch = pytest.importorskip("torch")
    a, b = values(70, 9, dtype=dtype), values(70, 5, dtype=dtype)
    options = {"profile": "H100", "in_format": dtype, "alpha": 0.3 - 1j}
    d = tcnum.matmul(torch.from_numpy(a).requires_grad_().mH, torch.from_numpy(b).conj(), **options)
    assert same(d.numpy(), tcnum.matmul(a.conj().T, b.conj(), **options))


@pytest.mark.parametrize(
    ("operands", "options", "message"),
    [
        ((A, B), {"gpu": "H100"}, "in_format"),
        ((A, B), {"gpu": "H100", "in_format": "s8"}, "floating-point"),
        ((A, B), TF32 | {"sparse": True}, "dense"),
        ((A, B), TF32 | {"bias": C[0]}, "no bias"),
        ((A, B, C), TF32 | {"addend": "chain"}, "epilogue"),
        ((A, B.T), TF32, "columns"),
        ((A.real, B.real), TF32 | {"alpha": 1j}, "complex operands"),
    ],
)
def test_what_has_no_meaning_is_refused(operands, options, message):
    with pytest.raises(tcnum.Error, match=message):
        tcnum.matmul(*operands, **options)


@pytest.mark.parametrize(
    ("operands", "options", "message"),
    [
        ((A * 1e6j, B), {"gpu": "H100", "in_format": "f16"}, "part are beyond"),
        ((A, B), TF32 | {"beta": 2j}, "needs a C"),
        ((A, B, C), TF32 | {"epilogue": "late-c"}, "needs real operands"),
        ((A.real, B.real), TF32 | {"complex_terms": "by-b"}, "needs complex operands"),
    ],
)
def test_notes(operands, options, message):
    with pytest.warns(tcnum.OptionWarning, match=message):
        tcnum.matmul(*operands, **options)


@pytest.mark.parametrize("factors", [{}, {"alpha": -0.7, "beta": 3}, {"alpha": 0.3 - 1.1j, "beta": 2 + 1.7j}])
@pytest.mark.parametrize(("dtype", "in_format"), [(np.complex64, "f32"), (np.complex128, "f64")])
@pytest.mark.parametrize(("k", "size_of_c"), [(200, 1), (1, 1e4)])
def test_check_tells_rounding_from_faults(factors, dtype, in_format, k, size_of_c):
    a, b, c = values(40, k, dtype=dtype), values(k, 36, dtype=dtype), size_of_c * values(40, 36, dtype=dtype)
    options = {"baseline": "fma", "in_format": in_format, **factors}

    def by_numpy(x):
        return factors.get("alpha", 1) * (x @ b) + factors.get("beta", 1) * c

    d = tcnum.matmul(a, b, c, **options)
    assert tcnum.check(d, a, b, c, **options).verdict == "exact"
    rounded = tcnum.check(by_numpy(a), a, b, c, **options)
    assert (rounded.verdict == "wrong", rounded.differing) == (False, np.count_nonzero(by_numpy(a) != d))
    assert "A is conjugated" in tcnum.check(by_numpy(a.conj()), a, b, c, **options).cause.text
    d[3, 7] += 0.5j
    spoiled = tcnum.check(d, a, b, c, **options)
    assert (spoiled.verdict, spoiled.differing, spoiled.worst.at) == ("wrong", 1, (3, 7))
    assert np.argwhere(spoiled.mask).tolist() == [[3, 7]]


def test_check_takes_a_sample():
    a, b = values(2, 100, 32), values(32, 120)
    d = tcnum.matmul(a, b, **TF32)
    assert 300 <= tcnum.check(d, a, b, sample=300, **TF32).checked < 600
    d[1, 32:64, 64:96] = 0
    found = tcnum.check(d, a, b, sample=300, **TF32)
    assert found.verdict == "wrong"
    assert found.mask.sum() == found.mask[1, 32:64, 64:96].sum() > 0


def test_a_profile_reads_a_complex_call_from_its_operands():
    a, b, c = (values(*shape, dtype=complex) for shape in ((3000, 20), (3000, 24), (20, 24)))
    factors = {"alpha": 1 + 2j, "beta": 0.5j}
    order = tcnum.predict(20, 24, 3000, in_format="complex128", layout="TN", has_c=True, **factors)
    assert (order.basis, order.schedule.split_k_count > 1) == ("inferred", True)
    assert same(tcnum.matmul(a.T, b, c, profile="H100", in_format="f64", **factors), order.matmul(a.T, b, c))


def exactly(a, b, c, alpha, beta):
    """Fractions, with an axis for the two parts."""

    def parts(x):
        return [np.vectorize(Fraction, [object])(np.float64(each)) for each in (np.real(x), np.imag(x))]

    def times(x, y, by=np.multiply):
        return [by(x[0], y[0]) - by(x[1], y[1]), by(x[0], y[1]) + by(x[1], y[0])]

    product = times(parts(alpha), times(parts(a), parts(b), np.matmul))
    return np.stack(product, -1) + np.stack(times(parts(beta), parts(c)), -1)


@pytest.mark.parametrize("c", [C, C[0], values(2, 9, 5)])
@pytest.mark.parametrize(("alpha", "beta"), [(1, 1), (0.3 - 1.7j, 0.1j), (2j, 0)])
def test_the_exact_product_rounds_each_part_once(c, alpha, beta):
    expected = exactly(A, B, c, alpha, beta)
    factors = {"alpha": alpha, "beta": beta}
    assert tcnum.exact_product(A, B, c, fractions=True, **factors).tolist() == expected.tolist()
    assert same(tcnum.exact_product(A, B, c, **factors), np.float64(expected).view(complex)[..., 0])


def test_the_exact_product_reads_converted_operands():
    a, b = (x.view(np.float32).astype(np.float16).astype(np.float32).view(np.complex64) for x in (A, B))
    converted = tcnum.exact_product(A, B, against="converted", gpu="H100", in_format="f16")
    assert same(converted, tcnum.exact_product(a, b))
    assert tcnum.exact_product(A, B, out_format="complex64").dtype == np.complex64


def test_errors_are_those_of_the_parts():
    d = tcnum.matmul(A, B, **TF32)
    d[4, 3] += 1j
    errors = tcnum.measure_errors(d, A, B)
    unfolded = np.hstack([A.real, A.imag]), np.vstack([B, 1j * B]).view(np.float32)
    real = tcnum.measure_errors(d.view(np.float32), *unfolded)
    assert (errors.outputs, errors.worst, real.worst) == (90, (4, 3), (4, 7))
    for name in ("normwise", "max_ulps", "bias", "correctly_rounded"):
        assert getattr(errors, name) == getattr(real, name)
    assert np.float32(errors.componentwise) == np.float32(real.componentwise)


def test_what_takes_no_complex_operands_says_what_does():
    for function in (tcnum.error_bounds, tcnum.analyse):
        with pytest.raises(tcnum.Error, match="only matmul, check, exact_product and measure_errors take"):
            function(A, B, **TF32)
    for function in (tcnum.check, tcnum.measure_errors):
        with pytest.raises(tcnum.Error, match="is complex, but the operands are real"):
            function(C, A.real, B.real, **TF32)
        with pytest.raises(tcnum.Error, match="is complex, but the result given is real"):
            function(C.real, A, B, **TF32)


def test_check_carries_an_excuse_and_a_doubt():
    a, b = values(40, 256), values(256, 40)
    result = tcnum.check(tcnum.matmul(a, b, convert="rna", **TF32), a, b, **TF32)
    assert (result.verdict, result.excused, result.cause.kind) == ("rounding", True, "conversion")
    a, b = np.full((2, 4096), 1 + 1j, np.complex64), np.full((4096, 2), 0.1, np.complex64)
    options = {"gpu": "H100", "in_format": "f16", "acc_format": "f16", "out_format": "f32"}
    result = tcnum.check(a @ b, a, b, **options)
    assert result.inconclusive
    assert "32 missing products" in result.doubt


@pytest.mark.parametrize(
    ("dtype", "in_format"), [(np.complex64, "f32"), (np.complex64, "tf32"), (np.complex128, "f64")]
)
def test_emulate_takes_complex_products(dtype, in_format, request):
    torch = pytest.importorskip("torch")
    torch.backends.cuda.matmul.allow_tf32 = in_format == "tf32"
    request.addfinalizer(lambda: setattr(torch.backends.cuda.matmul, "allow_tf32", False))
    arrays = values(48, 700, dtype=dtype), values(700, 32, dtype=dtype), values(48, 32, dtype=dtype)
    (a, b, c), (x, y, z) = arrays, map(torch.from_numpy, arrays)
    factors, options = {"alpha": 0.3 - 1.7j, "beta": 2j}, {"profile": "H100", "in_format": in_format}
    with tcnum.torch.emulate("H100") as coverage:
        results = x @ y, torch.addmm(z, x, y, **factors), y.mH @ y, x.expand(2, -1, -1) @ y.expand(2, -1, -1)
    assert coverage.emulated == {"mm": 2, "addmm": 1, "bmm": 1}
    assert same(results[0].numpy(), tcnum.matmul(a, b, **options))
    assert same(results[1].numpy(), tcnum.matmul(a, b, c, **factors, **options))
    assert same(results[2].numpy(), tcnum.matmul(b.conj().T, b, **options))
    assert same(results[3].numpy(), tcnum.matmul(np.stack([a, a]), np.stack([b, b]), **options))
