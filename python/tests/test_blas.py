"""NumPy's and SciPy's wheels under `tcnum run`."""

import json
import platform
import subprocess
import sys

import numpy as np
import pytest
from helpers import assert_same_bits

import tcnum

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the BLAS is preloaded, as on Linux")


def run(folder, code, *options, unit=("A100", "tf32"), status=0, **arrays):
    """The value of an expression in a Python that has never heard of tcnum, and the counts."""
    np.savez(folder / "in.npz", **arrays)
    script = f"import numpy as np; globals().update(np.load('in.npz')); np.save('out.npy', {code})"
    command = ["tcnum", "run", "--json", "--gpu", unit[0], "--in", unit[1], *options, "--", sys.executable]
    done = subprocess.run([*command, "-c", script], cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stderr
    return np.load(folder / "out.npy"), json.loads(done.stderr.splitlines()[-1])


def as_an_a100(a, b, **options):
    return tcnum.matmul(a, b, gpu="A100", in_format="tf32", convert="rna", **options)


def operands(dtype):
    random = np.random.default_rng(0)
    return {"a": random.standard_normal((300, 70), dtype), "b": random.standard_normal((70, 40), dtype)}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_numpys_products_have_the_units_bits(tmp_path, dtype):
    a, b = operands(dtype).values()
    d, counts = run(tmp_path, "np.hstack([a @ b, np.asfortranarray(a) @ b, a @ a.T])", a=a, b=b)
    expected = as_an_a100(a, np.hstack([b, b, a.T]), out_format=dtype)
    assert_same_bits(d, expected)
    assert counts["calls"] == counts["emulated_calls"] == 3
    assert "numpy.libs" in counts["closed_lapack"]


def test_small_products_go_to_the_wheels_own_blas(tmp_path):
    a, b = operands("f4").values()
    d, counts = run(tmp_path, "a @ b", "--min-size", "41", status=2, a=a, b=b)
    # OpenBLAS's bits depend on its threads, which this process may have set otherwise.
    script = "import numpy as np; x = np.load('in.npz'); np.save('plain.npy', x['a'] @ x['b'])"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert_same_bits(d, np.load(tmp_path / "plain.npy"))
    assert (counts["small_calls"], counts["emulated_calls"]) == (1, 0)
    assert "--min-size 41" in counts["nothing_emulated"]


def test_scipys_blas_has_the_units_bits(tmp_path):
    pytest.importorskip("scipy")
    a, b = operands("f4").values()
    d, _ = run(tmp_path, "__import__('scipy.linalg').linalg.blas.sgemm(0.3, a, b)", a=a, b=b)
    assert_same_bits(d, as_an_a100(a, b, alpha=0.3))


def test_tf32_has_no_bias_from_truncation(tmp_path):
    a, b = np.random.default_rng(0).random((2, 256, 256), "f4")
    d, _ = run(tmp_path, "a @ b", unit=("H100", "tf32"), a=a, b=b)
    assert_same_bits(d, tcnum.matmul(a, b, gpu="H100", in_format="tf32", preset="cublas"))
    assert abs(np.mean(d / tcnum.exact_product(a, b) - 1)) < 1e-5


@pytest.mark.parametrize(
    ("options", "preset"), [((), "cublas-fp8"), (("--promote-every", "0"), "cublas-fp8-fast")]
)
def test_fp8_is_promoted_unless_told_otherwise(tmp_path, options, preset):
    a, b = np.random.default_rng(0).random((2, 300, 300), "f4")
    d, _ = run(tmp_path, "a @ b", *options, unit=("H100", "e4m3"), a=a, b=b)
    assert_same_bits(d, tcnum.matmul(a, b, gpu="H100", in_format="e4m3", preset=preset))


def test_operands_that_overflow_or_flush_are_counted(tmp_path):
    a, b = np.ones((2, 32, 32), "f4")
    a[0, :5] = 1e5, -1e5, np.inf, 65504, 0
    b[0, :4] = 1e-9, -1e-9, 2**-25, 2**-24
    _, counts = run(tmp_path, "a @ b", unit=("H100", "f16"), a=a, b=b)
    assert [counts[kind + "operands"] for kind in ("", "overflowed_", "flushed_")] == [2048, 2, 3]


def test_a_solver_that_goes_around_the_blas_is_a_failure(tmp_path):
    _, counts = run(tmp_path, "np.linalg.inv(np.eye(200))", status=2)
    assert "numpy.libs" in counts["nothing_emulated"]
    assert "statically" not in counts["nothing_emulated"]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only there does PyTorch call MKL")
def test_pytorchs_batches_have_the_units_bits(tmp_path):
    pytest.importorskip("torch")
    a, b = np.random.default_rng(0).standard_normal((2, 3, 40, 40), "f4")
    code = "(t := __import__('torch')).bmm(t.tensor(a), t.tensor(b))"
    d, counts = run(tmp_path, code, a=a, b=b)
    assert_same_bits(d, as_an_a100(a, b))
    assert counts["calls"] == counts["emulated_calls"] == 3
    assert "libtorch_cpu" in counts["closed_kernels"]


def test_what_openblas_takes_does_not_end_the_program(tmp_path):
    # First K and lda are 0, then A is conjugated without being transposed, and last an ldc is invalid.
    (tmp_path / "calls.py").write_text(
        "from ctypes import CDLL, c_float as f, c_int64 as i, c_void_p as p\n"
        "def calls(x, c):\n"
        "    for way, k, ld, beta in (111, 0, 32, 2), (114, 32, 32, 1), (111, 32, 1, 1):\n"
        "        a, d = p(x.ctypes.data), p(c.ctypes.data)\n"
        "        sizes = i(32), i(32), i(k)\n"
        "        gemm = CDLL(None).scipy_cblas_sgemm64_\n"
        "        gemm(101, way, 111, *sizes, f(1), a, i(k), a, i(32), f(beta), d, i(ld))\n"
        "    return c\n"
    )
    x = np.ones((32, 32), "f4")
    d, counts = run(tmp_path, "__import__('calls').calls(x, c)", x=x, c=x)
    assert_same_bits(d, 34 * x)
    assert (counts["calls"], counts["emulated_calls"]) == (2, 1)


def test_the_sums_that_ozaki2_spoils_are_counted(tmp_path):
    a, b = np.ones((40, 100)), np.full((100, 50), 2.0**-20)
    a[1:3] = 1e12
    _, counts = run(tmp_path, "a @ b", "--multiword", "ozaki2", unit=("A100", "s8"), a=a, b=np.ones_like(b))
    assert (counts["wrapped_outputs"], counts["coarse_outputs"]) == (0, 2 * 50)
    _, counts = run(tmp_path, "a @ b", "--multiword", "ozaki2", unit=("A100", "s8"), a=b.T.copy(), b=b)
    assert (counts["wrapped_outputs"], counts["coarse_outputs"]) == (50 * 50, 0)
