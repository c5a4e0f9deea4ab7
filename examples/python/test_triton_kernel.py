"""A Triton kernel's test. With no GPU: tcnum emulate --gpu H100 -- pytest test_triton_kernel.py"""
# mypy: disable-error-code="no-untyped-def, untyped-decorator, no-untyped-call"

import pytest
import torch
import triton
import triton.language as tl

from tcnum.testing import assert_matches

GPU = triton.runtime.driver.active.get_active_torch_device()


@triton.jit
def product(A, B, D, K, SIDE: tl.constexpr, STEP: tl.constexpr, FORGETS_THE_TAIL: tl.constexpr):
    i, k = tl.arange(0, SIDE), tl.arange(0, STEP)
    sums = tl.zeros((SIDE, SIDE), tl.float32)
    for first in range(0, K // STEP * STEP if FORGETS_THE_TAIL else K, STEP):
        a = tl.load(A + i[:, None] * K + first + k[None, :], mask=first + k[None, :] < K, other=0.0)
        b = tl.load(B + (first + k[:, None]) * SIDE + i[None, :], mask=first + k[:, None] < K, other=0.0)
        sums = tl.dot(a, b, sums)
    tl.store(D + i[:, None] * SIDE + i[None, :], sums)


def run_and_check(forgets_the_tail):
    a, b, d = (torch.randn(shape, device=GPU).bfloat16() for shape in ((64, 4104), (4104, 64), (64, 64)))
    product[(1,)](a, b, d, 4104, 64, 64, forgets_the_tail)
    assert_matches(d, a, b, gpu="H100")


def test_every_bit_is_an_h100s():
    run_and_check(forgets_the_tail=False)


def test_a_planted_bug_is_caught():
    with pytest.raises(AssertionError, match="the last 8 of K are missing"):
        run_and_check(forgets_the_tail=True)
