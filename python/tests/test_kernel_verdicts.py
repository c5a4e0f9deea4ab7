"""What check_attention and check_convolution make of faults and of a card's own results."""

import json

import ml_dtypes
import numpy as np
import pytest
from helpers import BF16, ROOT, load, normal

import tcnum
from tcnum.testing import (
    ExcusedWarning,
    InconclusiveWarning,
    assert_attention_matches,
    assert_convolution_matches,
)

pytestmark = pytest.mark.filterwarnings("ignore::tcnum.OptionWarning")
H100 = {"gpu": "H100"}
KERNELS = ROOT / "data/kernels"


def test_faults_among_many_keys_are_wrong_with_their_causes():
    q, k, v = (normal(rows, 64, dtype=BF16, seed=seed) for seed, rows in enumerate((16, 16384, 16384)))
    right = tcnum.attention(q, k, v, kernel="flash", **H100)
    assert_attention_matches(right, q, k, v, inconclusive="fail", **H100)
    for o, cause in (
        (tcnum.attention(q, k[:-128], v[:-128], **H100), "the last 128 keys are missing"),
        (tcnum.attention(q, k, v, scale=1.1 / 8, **H100), "the scale is 1.1"),
        ((right.astype(float) * 1.1).astype(BF16), "the result is 1."),
    ):
        with pytest.raises(AssertionError, match=f"(?s)wrong.*{cause}"):
            assert_attention_matches(o, q, k, v, **H100)


@pytest.mark.parametrize("dtype", [BF16, np.float16])
@pytest.mark.parametrize("output", [0, np.nan])
def test_the_output_of_one_key_is_its_value_whatever_the_score(dtype, output):
    q, v = np.full((1, 64), 256, dtype), normal(1, 64, dtype=dtype)
    assert tcnum.check_attention(v, q, -q, v, **H100).verdict == "exact"
    assert tcnum.check_attention(np.full_like(v, output), q, -q, v, **H100).verdict == "wrong"


@pytest.mark.parametrize("path", sorted(KERNELS.glob("attention.*")), ids=lambda path: path.stem)
def test_the_cards_attention_is_not_wrong_under_its_plain_options(path):
    tensors, about = load(path)
    call = {
        "is_causal": about["causal"] == "1",
        "scale": None if about["scale"] == "default" else float(about["scale"]),
    }
    for kernel in ("cudnn", "flash", "efficient"):
        assert_attention_matches(
            tensors[f"{kernel}_o"], *map(tensors.get, "qkv"), inconclusive="fail", **call, **H100
        )


def test_a_mask_tensor_that_is_missing_or_shifted_is_named():
    q, k, v = (normal(2, rows, 32, seed=seed) for seed, rows in enumerate((16, 90, 90)))
    mask = normal(16, 90) > 0
    for other, cause in (
        (None, "the mask is missing"),
        (np.roll(mask, -1, 1), "the mask is read one key too far"),
        (mask[np.r_[1:16, 15]], "each query takes the mask of the next one"),
        (np.tri(16, 90, 74, dtype=bool), "only the causal part of the mask is applied"),
    ):
        assert (
            tcnum.check_attention(tcnum.attention(q, k, v, other, **H100), q, k, v, mask, **H100).cause.text
            == cause
        )
    # Kernels differ on a query that sees no key.
    mask[3] = False
    assert_attention_matches(
        tcnum.attention(q, k, v, mask, kernel="efficient", **H100), q, k, v, mask, **H100
    )


def test_a_diagonal_in_the_other_corner_is_named():
    q, k = normal(8, 32), normal(100, 32)
    o = tcnum.attention(q, k, k, is_causal=True, query_offset=92, **H100)
    assert tcnum.check_attention(o, q, k, k, is_causal=True, **H100).cause.text.endswith("at the lower right")


def test_another_conversion_excuses_attention_and_says_so():
    q, k, v = (normal(32, 64, dtype=np.float32, seed=seed) * 3 for seed in range(3))
    o = tcnum.attention(*(tcnum.convert(x, "tf32") for x in (q, k, v)), in_format="tf32", **H100)
    with pytest.warns(ExcusedWarning, match="rounded by rne"):
        assert_attention_matches(o, q, k, v, in_format="tf32", **H100)
    assert tcnum.check_attention(o, q, k, v, **H100).cause.text.startswith("the operands are rounded to tf32")


def test_values_of_one_sign_could_hide_missing_keys():
    q, k, v = (
        normal(4, 32, dtype=BF16),
        normal(8192, 32, dtype=BF16),
        (8 + normal(8192, 32, seed=1)).astype(BF16),
    )
    with pytest.warns(InconclusiveWarning, match="32 missing keys"):
        assert_attention_matches(tcnum.attention(q, k[64:], v[64:], **H100), q, k, v, **H100)


def test_scores_that_hardly_vary_could_hide_a_wrong_scale():
    q, k, v = (normal(64, 64, dtype=BF16, seed=seed) for seed in range(3))
    q = (q.astype(float) / 1000).astype(BF16)
    with pytest.warns(InconclusiveWarning, match="scale that is 10% off"):
        assert_attention_matches(tcnum.attention(q, k, v, scale=0.14, **H100), q, k, v, **H100)


def test_a_nan_that_no_query_sees_excuses_only_nans():
    q, k, v = (normal(rows, 32, seed=seed) for seed, rows in enumerate((4, 40, 40)))
    right, mask = tcnum.attention(q, k[:30], v[:30], **H100), np.arange(40) < 30
    k[30:], v[30:] = np.nan, np.nan
    assert_attention_matches(right, q, k, v, mask, inconclusive="fail", **H100)
    assert tcnum.check_attention(right + 1, q, k, v, mask, **H100).verdict == "wrong"


@pytest.mark.parametrize("dtype", [BF16, np.float16])
def test_a_row_that_a_mask_fills_with_the_least_value_is_not_judged(dtype):
    q, k, mask = normal(8, 32, dtype=dtype), normal(64, 32, dtype=dtype), np.zeros((8, 64), dtype)
    mask[0] = ml_dtypes.finfo(dtype).min
    o = tcnum.attention(q, k, k, mask, **H100)
    o[0] = 0
    assert_attention_matches(o, q, k, k, mask, inconclusive="fail", **H100)


def test_one_of_2048_channels_is_missed():
    x, w = normal(1, 2048, 8, 8, dtype=BF16), normal(16, 2048, 3, 3, dtype=BF16)
    kept = np.delete(np.arange(2048), 777)
    y = tcnum.conv2d(x[:, kept], w[:, kept], padding=1, out_format="bf16", **H100)
    with pytest.raises(AssertionError, match="channel 777 is missing"):
        assert_convolution_matches(y, x, w, padding=1, **H100)


@pytest.mark.parametrize("path", sorted(KERNELS.glob("convolution.*")), ids=lambda path: path.stem)
def test_the_cards_convolution_is_rounding_under_its_plain_options(path):
    tensors, about = load(path)
    stride, padding, w = int(about["stride"]), int(about["padding"]), tensors["w"]
    # The capture is a corner of the result.
    side = 5 * stride + w.shape[-1]
    x = np.pad(tensors["x"], [(0, 0), (padding, side), (padding, side)])[:, :side, :side]
    result = tcnum.check_convolution(tensors["y"], x, w, stride=stride, in_format="tf32", **H100)
    assert (result.verdict, result.cause.kind, result.inconclusive) == ("rounding", "conversion", False)
    assert ("baseline" in result.cause.text) == ("baseline" in json.loads(about["order"]))


@pytest.mark.parametrize("dtype", [BF16, np.float16])
def test_a_bias_may_be_added_before_or_after_the_store(dtype):
    x, w, bias = normal(2, 64, 8, 8, dtype=dtype), normal(16, 64, 3, 3, dtype=dtype), normal(16, dtype=dtype)
    stated = {"gpu": "H100", "out_format": np.dtype(dtype), "channel_tile": 16}
    designs = {"profile": ROOT / "data/profiles/h100-sxm.json"}, stated, stated | {"epilogue": "late-bias"}
    for design in designs:
        y = tcnum.conv2d(x, w, bias, **design)
        for other in (*designs, H100):
            verdict = tcnum.check_convolution(y, x, w, bias, **other).verdict
            assert verdict == "exact" or (verdict == "rounding" and other is not design)
