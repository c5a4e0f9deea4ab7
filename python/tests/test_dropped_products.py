"""The products that cuBLAS leaves out by mistake."""

import numpy as np
import pytest
from helpers import BF16, assert_same_bits, normal

import tcnum

M, N, K = 128, 896, 5762
NOTE = "leaves out the last products"


@pytest.fixture(scope="module")
def operands():
    """As a weight's gradient has them."""
    return normal(K, M, dtype=BF16).T, normal(K, N, dtype=BF16)


@pytest.fixture(scope="module")
def cards(operands):
    a, b = operands
    return tcnum.matmul(a[:, :-2], b[:-2], gpu="H100", split_k_count=3, out_format="bf16")


def test_a_prediction_leaves_them_out_and_says_so(operands, cards):
    with pytest.warns(tcnum.OptionWarning, match=NOTE):
        assert_same_bits(tcnum.matmul(*operands, profile="H100"), cards)


def test_the_emulation_of_pytorch_does_too(operands, cards):
    torch = pytest.importorskip("torch")
    a, b = (torch.from_numpy(x.astype(np.float32)).bfloat16() for x in operands)
    with pytest.warns(tcnum.OptionWarning, match=NOTE), tcnum.torch.emulate(gpu="H100"):
        d = a @ b
    assert_same_bits(d.float().numpy().astype(BF16), cards)


def test_a_check_calls_the_cards_result_wrong(operands, cards):
    order = tcnum.predict(M, N, K, gpu="H100", layout="TN")
    options = {"unit": order.unit, "schedule": order.schedule}
    assert tcnum.check(cards, *operands, **options).verdict == "wrong"
    whole = tcnum.matmul(*operands, gpu="H100", out_format="bf16")
    assert tcnum.check(whole, *operands, **options).verdict == "rounding"
    assert "ulps" in str(tcnum.explain(*operands, at=(0, 0), actual=-whole, **options))


@pytest.mark.parametrize(
    ("function", "dtype", "options", "message"),
    [
        (tcnum.error_bounds, np.float16, {"drop_last": 1}, "no bound holds"),
        (tcnum.matmul, np.float16, {"drop_last": 4}, "less than K"),
        (tcnum.matmul, np.float32, {"drop_last": 1, "multiword": "bf16x9"}, "not both"),
        (tcnum.matmul, np.complex64, {"drop_last": 1, "in_format": "tf32"}, "a complex product takes no"),
    ],
)
def test_what_cannot_leave_them_out_refuses(function, dtype, options, message):
    x = np.ones((4, 4), dtype)
    with pytest.raises(tcnum.Error, match=message):
        function(x, x, gpu="H100", **options)
