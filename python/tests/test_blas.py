"""NumPy's and SciPy's wheels under `tcnum run`."""

import json
import subprocess
import sys

import numpy as np
import pytest
from helpers import assert_same_bits

import tcnum

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the BLAS is preloaded, as on Linux")


def run(folder, code, *options, **arrays):
    """The value of an expression in a Python that has never heard of tcnum, and the counts."""
    np.savez(folder / "in.npz", **arrays)
    script = f"import numpy as np; globals().update(np.load('in.npz')); np.save('out.npy', {code})"
    command = [
        "tcnum",
        "run",
        "--json",
        "--gpu",
        "A100",
        "--in",
        "tf32",
        *options,
        "--",
        sys.executable,
        "-c",
        script,
    ]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    return np.load(folder / "out.npy"), json.loads(done.stderr.splitlines()[-1])


def operands(dtype):
    random = np.random.default_rng(0)
    return {"a": random.standard_normal((300, 70), dtype), "b": random.standard_normal((70, 40), dtype)}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_numpys_products_have_the_units_bits(tmp_path, dtype):
    a, b = operands(dtype).values()
    d, counts = run(tmp_path, "np.hstack([a @ b, np.asfortranarray(a) @ b, a @ a.T])", a=a, b=b)
    expected = tcnum.matmul(a, np.hstack([b, b, a.T]), gpu="A100", in_format="tf32", out_format=dtype)
    assert_same_bits(d, expected)
    assert counts["calls"] == counts["emulated_calls"] == 3
    assert "numpy.libs" in counts["closed_lapack"]


def test_small_products_go_to_the_wheels_own_blas(tmp_path):
    a, b = operands("f4").values()
    d, counts = run(tmp_path, "a @ b", "--min-size", "41", a=a, b=b)
    # OpenBLAS's bits depend on its threads, which this process may have set otherwise.
    script = "import numpy as np; x = np.load('in.npz'); np.save('plain.npy', x['a'] @ x['b'])"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert_same_bits(d, np.load(tmp_path / "plain.npy"))
    assert (counts["small_calls"], counts["emulated_calls"]) == (1, 0)


def test_scipys_blas_has_the_units_bits(tmp_path):
    pytest.importorskip("scipy")
    a, b = operands("f4").values()
    d, _ = run(tmp_path, "__import__('scipy.linalg').linalg.blas.sgemm(0.3, a, b)", a=a, b=b)
    assert_same_bits(d, tcnum.matmul(a, b, gpu="A100", in_format="tf32", alpha=0.3))
