from pathlib import Path

import numpy as np
import pytest
from helpers import assert_same_bits, differ

import tcnum

ROOT = Path(__file__).parents[2]


def normal(*shapes, dtype="f4"):
    random = np.random.default_rng(0)
    return [random.standard_normal(shape, dtype) for shape in shapes]


def test_tritons_scheme_has_the_cards_bits():
    # The capture's operands are the eighth three that its seed gives.
    random = np.random.default_rng(1)
    for _ in range(8):
        a, b, _ = (random.standard_normal(shape, "f4") for shape in [(64, 400), (32, 400), 32])
    captured = np.load(ROOT / "data/triton/triton-1.npz")["f32.64.chain.tf32x3"].view("f4")
    assert_same_bits(tcnum.matmul(a, b.T, gpu="H100", multiword="triton-tf32x3", promote_every=64), captured)
    assert differ(tcnum.matmul(a, b.T, gpu="H100", multiword="cutlass-3xtf32", promote_every=64), captured)


def test_cutlasss_scheme_has_the_error_that_was_reported():
    # Triton's tracker has 5.235e-11, on other random operands.
    a, b = normal((256, 256), (256, 256))
    d = tcnum.matmul(a, b, gpu="A100", multiword="cutlass-3xtf32", promote_every=32)
    assert 5.0e-11 < np.mean((d - tcnum.exact_product(a, b)) ** 2) < 5.4e-11


def test_a_scheme_names_its_unit_and_its_result():
    a, b = normal((5, 40), (40, 3), dtype="f8")
    d = tcnum.matmul(a, b, gpu="A100", multiword="ozaki2", words=20)
    assert_same_bits(d, tcnum.matmul(a, b, gpu="A100", in_format="s8", multiword="ozaki2", words=20))
    assert d.dtype == np.float64
    assert_same_bits(d, tcnum.matmul(a, b, gpu="A100", schedule=tcnum.Schedule(multiword="ozaki2", words=20)))
    assert tcnum.check(d, a, b, gpu="A100", multiword="ozaki2", words=20).verdict == "exact"
    assert tcnum.analyse(a, b, gpu="A100", multiword="ozaki2", words=20).traced == 0


def test_emulate_gives_a_scheme_to_the_wide_tensors():
    torch = pytest.importorskip("torch")
    from tcnum.torch import emulate

    a, b, x, w = map(torch.from_numpy, normal((8, 64), (64, 8), (1, 4, 5, 5), (2, 4, 3, 3)))
    with emulate("H100"):
        narrow = a.bfloat16() @ b.bfloat16()
    with emulate("H100", multiword="ozaki2") as coverage:
        results = [a @ b, a.double() @ b.double(), a.bfloat16() @ b.bfloat16(), torch.conv2d(x, w)]
    assert_same_bits(results[0].numpy(), tcnum.exact_product(a, b, out_format="f32").numpy())
    assert_same_bits(results[1].numpy(), tcnum.matmul(a.numpy(), b.numpy(), gpu="H100", multiword="ozaki2"))
    assert torch.equal(results[2], narrow)
    assert torch.equal(results[3], torch.conv2d(x.double(), w.double()).float())
    assert any("GEMMul8" in note for note in coverage.assumptions)

    with emulate("H100", multiword="triton-tf32x3", promote_every=32, strict=True):
        d = a @ b
    assert torch.equal(d, tcnum.matmul(a, b, gpu="H100", multiword="triton-tf32x3", promote_every=32))
