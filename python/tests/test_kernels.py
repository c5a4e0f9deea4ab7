"""Attention, convolution and the operations between them, on arrays."""

import json

import numpy as np
import pytest
from helpers import BF16, ROOT, assert_same_bits, bits, differ, load, normal

import tcnum

KERNELS = ROOT / "data/kernels"


@pytest.mark.parametrize("kernel", ["cudnn", "flash", "efficient"])
@pytest.mark.parametrize("path", sorted(KERNELS.glob("attention.*")), ids=lambda path: path.stem)
def test_one_head_has_the_cards_bits(path, kernel):
    tensors, about = load(path)
    q, k, v = (tensors[name] for name in "qkv")
    sizes = {name: int(about[name]) for name in ("batch", "heads", "kv_heads")}
    call = {
        "is_causal": about["causal"] == "1",
        "scale": None if about["scale"] == "default" else float(about["scale"]),
    }
    order = tcnum.predict_attention(
        len(q), *k.shape, "H100", q.dtype, kernels=kernel, causal=call["is_causal"], **sizes
    )
    for options in (
        {"gpu": "H100", "kernel": kernel, "splits": order.schedule["splits"]},
        {"unit": order.unit, **order.schedule},
    ):
        o, lse = tcnum.attention(q, k, v, return_lse=True, **call, **options)
        assert_same_bits(o, tensors[f"{kernel}_o"])
        assert_same_bits(lse, tensors[f"{kernel}_lse"].ravel())


@pytest.mark.parametrize("mask_shape", [(5, 9), (2, 1, 1, 9), (4, 5, 9), (2, 4, 5, 1)])
def test_heads_are_grouped_and_the_rest_broadcasts(mask_shape):
    q, k, v, mask = normal(2, 4, 5, 16), normal(2, 9, 16), normal(2, 2, 9, 8), normal(*mask_shape)
    o = tcnum.attention(q, k, v, mask, gpu="H100")
    for b, h in np.ndindex(2, 4):
        own = np.broadcast_to(mask, (2, 4, 5, 9))[b, h]
        assert_same_bits(o[b, h], tcnum.attention(q[b, h], k[h // 2], v[b, h // 2], own, gpu="H100"))


def test_attention_warns_of_an_assumption_and_names_bad_arguments():
    q = normal(4, 16)
    with pytest.warns(tcnum.OptionWarning, match="rules of an H100"):
        tcnum.attention(q, q, q, gpu="A100")
    with pytest.warns(tcnum.OptionWarning, match="mask tensor"):
        tcnum.attention(q, q, q, np.ones((4, 4), bool), gpu="H100", kernel="flash")
    for arguments, words in (
        ((q, q, q[0]), "a length and a head"),
        ((q, q, q, np.ones((2, 4, 4))), "attn_mask"),
        ((q.astype(float),) * 3, "in_format"),
        ((normal(3, 4, 16), *[normal(2, 4, 16)] * 2), "divide"),
    ):
        with pytest.raises(tcnum.Error, match=words):
            tcnum.attention(*arguments, gpu="H100")
    with pytest.raises(TypeError, match="key_tile"):
        tcnum.attention(q, q, q, gpu="H100", keytile=8)
    assert tcnum.attention(q[:0], q, q, gpu="H100").shape == (0, 16)


def test_attention_is_checked():
    q, k = normal(2, 3, 8, 32), normal(2, 3, 200, 32)
    o = tcnum.attention(q, k, k, gpu="H100", kernel="flash")
    assert tcnum.check_attention(o, q, k, k, gpu="H100", kernel="flash").verdict == "exact"
    assert tcnum.check_attention(o, q, k, k, gpu="H100").verdict == "rounding"
    o[1, 2, 3, 4] += 1
    result = tcnum.check_attention(o, q, k, k, gpu="H100")
    assert (result.verdict, result.worst.at) == ("wrong", (1, 2, 3, 4))


@pytest.mark.parametrize("path", sorted(KERNELS.glob("convolution.*")), ids=lambda path: path.stem)
def test_a_convolution_has_the_cards_bits(path):
    tensors, about = load(path)
    order = json.loads(about["order"])
    order |= {} if "baseline" in order else {"gpu": "H100"}
    y = tcnum.conv2d(
        tensors["x"], tensors["w"], stride=int(about["stride"]), padding=int(about["padding"]), **order
    )
    assert_same_bits(y[..., :6, :6], tensors["y"])


def test_convolutions_of_one_and_three_dimensions_are_those_of_two():
    x, w, bias = normal(2, 8, 9), normal(6, 4, 4), normal(6)
    options = {"gpu": "H100", "channel_tile": 8, "groups": 2, "out_format": "f16"}
    y = tcnum.conv1d(x, w, bias, padding="same", **options)
    padded = np.pad(x, [(0, 0), (0, 0), (1, 2)])
    assert_same_bits(tcnum.conv2d(padded[:, :, None], w[:, :, None], bias, **options)[:, :, 0], y)
    assert_same_bits(
        tcnum.conv3d(padded[0, :, :, None, None], w[..., None, None], bias, **options)[..., 0, 0], y[0]
    )
    assert tcnum.check_convolution(y, x, w, bias, padding="same", **options).verdict == "exact"


def test_a_convolution_warns_of_an_assumption_and_names_bad_arguments():
    x, w = normal(1, 96, 5, 5), normal(4, 96, 3, 3)
    with pytest.warns(tcnum.OptionWarning, match="channel_tile"):
        assert differ(tcnum.conv2d(x, w, gpu="H100"), tcnum.conv2d(x, w, gpu="H100", channel_tile=32))
    with pytest.warns(tcnum.OptionWarning, match="not recorded"):
        y = tcnum.conv2d(x, w, profile="H100")
    assert_same_bits(y, tcnum.conv2d(x, w, gpu="H100", channel_tile=64, out_format="f16"))
    with pytest.warns(tcnum.OptionWarning, match="reduction"):
        tcnum.conv2d(x, w, gpu="H100", channel_tile=32, reduction="tree")
    for options, words in (
        ({"stride": (1, 2, 3)}, "stride"),
        ({"bias": normal(3)}, "4 filters"),
        ({"padding": "full"}, "same"),
    ):
        with pytest.raises(tcnum.Error, match=words):
            tcnum.conv2d(x, w, gpu="H100", channel_tile=32, **options)


def test_special_functions_have_the_cards_bits():
    tensors, _ = load(KERNELS / "sfu.safetensors")
    x = tensors.pop("x")
    for name, expected in tensors.items():
        assert_same_bits(getattr(tcnum.sfu, name)(x), expected)
    assert tcnum.sfu.ex2(3) == 8
    assert tcnum.verify(KERNELS / "sfu.safetensors").mismatches == 0


def test_functions_have_the_cards_bits_for_every_16_bit_value():
    captured = np.load(ROOT / "data/networks/unary.npz")
    for key in captured:
        name, format = key.split(".")
        x = np.arange(2**16, dtype=np.uint16).view(tcnum.Format(format).dtype)
        assert np.array_equal(bits(tcnum.apply({"pow3": "cube"}.get(name, name), x)), bits(captured[key])), (
            key
        )
    assert len(captured) == 16


def test_operations_keep_the_callers_axes():
    x = normal(2, 3, 4, 6, dtype=BF16)
    ones = np.ones(3, np.float32)
    assert tcnum.apply("mean", x).shape == (2, 3, 4)
    assert tcnum.apply("avg-pool", x, window=(2, 3)).shape == (2, 3, 2, 2)
    assert_same_bits(
        tcnum.apply("batch-norm", x, mean=0 * ones, variance=ones, weight=2 * ones, eps=0), x + x
    )
    assert tcnum.apply("softmax", x, out_format="f32").dtype == np.float32
    with pytest.raises(tcnum.Error, match="takes no eps"):
        tcnum.apply("softmax", x, eps=1)
