"""What check makes of planted bugs, of right kernels and of a library's own results."""

import collections
import subprocess

import numpy as np
import pytest
from helpers import BF16, E4M3, ROOT, assert_same_bits, differ, normal
from tools.study_verdicts.attention import Attention
from tools.study_verdicts.convolution import Convolution
from tools.study_verdicts.products import Product
from tools.study_verdicts.trials import study_bug, study_right_kernels

import tcnum
from tcnum.testing import ExcusedWarning, InconclusiveWarning, assert_matches

H100 = {"gpu": "H100"}
LIBRARIES = ROOT / "data/libraries"


def outcome(result):
    return result.verdict, result.cause and result.cause.kind


def test_terms_that_cancel_exactly_in_their_own_order_may_be_shuffled():
    a, b = np.tile(np.float32([0.989042, -0.989042]), (16, 14640)), np.full((29280, 16), 0.7942024, "f4")
    options = {"in_format": "tf32", "convert": "rne", "bias": normal(1, 16, dtype=np.float32), **H100}
    for seed in range(8):
        order = np.random.default_rng(seed).permutation(len(b))
        d = tcnum.matmul(a[:, order], b, **options)
        assert tcnum.check(d, a, b, **options).verdict == "rounding"


@pytest.mark.parametrize(
    ("kind", "seed", "order"),
    [
        (Product, 81820, "shuffled k"),  # The outputs of a row have one sum, under scales and a bias.
        (Attention, 91472, "weights that are normalised first"),
        (Attention, 91671, "a scale that is folded into Q"),
    ],
)
def test_right_kernels_at_the_edge_are_not_wrong(kind, seed, order):
    trial = kind(seed)
    assert trial.check(kind.RIGHT[order](trial)).verdict == "rounding"


KINDS = (Product, Attention, Convolution)


@pytest.mark.filterwarnings("ignore::tcnum.OptionWarning")
@pytest.mark.parametrize("kind", KINDS)
def test_planted_bugs_are_wrong_and_named(kind):
    each = {name: study_bug(kind, name, 6, 100 * n) for n, name in enumerate(kind.BUGS)}
    # A store that truncates only doubles the error.
    assert {name for name, totals in each.items() if not totals["named"]} <= {"the store truncates"}
    totals = sum(each.values(), collections.Counter())
    # The kernels are NumPy's, so a bug at the limit is wrong on one processor and inconclusive on another.
    assert totals["wrong"] + totals["inconclusive"] >= totals["tripled"] - 1
    assert totals["wrong"] >= 0.95 * totals["tripled"]
    assert totals["named"] >= 0.9 * totals["tripled"]


@pytest.mark.filterwarnings("ignore::tcnum.OptionWarning")
@pytest.mark.parametrize("kind", KINDS)
def test_a_right_kernel_is_not_wrong(kind):
    totals = study_right_kernels(kind, 80, 1)
    assert totals["wrong"] == 0
    assert totals["rounding"] > 30


@pytest.mark.parametrize("path", sorted(LIBRARIES.glob("*.safetensors")), ids=lambda path: path.stem)
def test_a_librarys_result_is_not_wrong_under_its_plain_options(path):
    file = tcnum.VectorFile.load(path)
    known = tcnum.Schedule() if file.metadata["options"] == "unknown" else file.schedule
    options = {name: getattr(known, name) for name in ("alpha", "beta", "a_scale_layout", "b_scale_layout")}
    options |= {"bias": file.bias, "a_scale": file.a_scale, "b_scale": file.b_scale}
    in_format = "tf32" if file.a.dtype == np.float32 else None
    assert (
        tcnum.check(file.d, file.a, file.b, file.c, gpu="H100", in_format=in_format, **options).verdict
        != "wrong"
    )


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (np.zeros_like, "unwritten"),
        (np.negative, "factor"),
        (lambda d: 64 * normal(*d.shape, dtype=d.dtype), None),
    ],
)
def test_an_fp8_result_of_zeros_or_noise_is_wrong(spoil, cause):
    a, b, options = (
        normal(128, 4096, dtype=E4M3),
        normal(4096, 128, dtype=E4M3),
        {"preset": "cublas-fp8", **H100},
    )
    d = spoil(tcnum.matmul(a, b, **options))
    result = tcnum.check(d, a, b, **options)
    assert (*outcome(result), result.proved) == ("wrong", cause, 0)
    assert "statistically" in str(result)
    assert tcnum.check(d, a, b, sample=500, **options).verdict == "wrong"
    with pytest.raises(AssertionError, match="wrong"):
        assert_matches(d, a, b, allow="rounding", **options)


def test_a_missing_bias_or_tile_shows_in_a_bf16_result_of_a_long_k():
    a, b, bias = normal(32, 28672, dtype=BF16), normal(28672, 32, dtype=BF16), normal(32, dtype=BF16)
    d = tcnum.matmul(a[:, :8192], b[:8192], out_format="bf16", **H100)
    assert outcome(tcnum.check(d, a[:, :8192], b[:8192], bias=bias, **H100)) == ("wrong", "missing-addend")
    kept = np.r_[:640, 704:28672]
    result = tcnum.check(tcnum.matmul(a[:, kept], b[kept], out_format="bf16", **H100), a, b, **H100)
    assert (result.verdict, result.cause.text) == ("wrong", "k from 640 to 703 is missing")


def test_where_every_order_gives_the_same_bits_they_are_demanded():
    ones = np.ones((4, 11528), np.float16)
    result = tcnum.check(np.full((4, 4), 11520, np.float16), ones, ones.T, **H100)
    assert (result.verdict, result.proved, result.cause.text) == ("wrong", 16, "the last 8 of K are missing")
    assert "which every order gives" in str(result)


def test_a_librarys_order_is_named():
    file = tcnum.VectorFile.load(LIBRARIES / "addmm.c.bf16-bf16.128x128x256.safetensors")
    result = tcnum.check(file.d, file.a, file.b, file.c, preset="cublas", **H100)
    assert (result.verdict, result.cause.text) == (
        "rounding",
        "a library's order gives every bit: --epilogue late-c",
    )

    a, b, bias = normal(64, 256, dtype=BF16), normal(256, 64, dtype=BF16), normal(64, dtype=BF16)
    result = tcnum.check(tcnum.matmul(a, b, out_format="bf16", **H100) + bias, a, b, bias=bias, **H100)
    assert (result.verdict, result.cause.text.endswith("--epilogue late-bias")) == ("rounding", True)
    with pytest.warns(ExcusedWarning, match="late-bias"):
        assert_matches(
            tcnum.matmul(a, b, out_format="bf16", **H100) + bias, a, b, bias=bias, allow="rounding", **H100
        )


@pytest.mark.filterwarnings("ignore::tcnum.OptionWarning")
@pytest.mark.parametrize("gpu", ["H100", "A100"])
@pytest.mark.parametrize("reduction", ["in-place", "serial"])
def test_an_accumulator_in_bf16_is_no_librarys_order(gpu, reduction):
    a, b = normal(64, 1024, dtype=BF16), normal(1024, 64, dtype=BF16)
    steps = {"split_k_size": 32, "partial_format": "bf16", "reduction": reduction}
    d = tcnum.matmul(a, b, gpu=gpu, out_format="bf16", **steps)
    assert outcome(tcnum.check(d, a, b, gpu=gpu)) == ("wrong", "narrow-sums")


@pytest.mark.filterwarnings("ignore::tcnum.OptionWarning")
def test_narrow_splits_excuse_only_the_calls_that_the_library_splits_so():
    def judged(m, n, k, steps, gpu="H100"):
        a, b = normal(m, k, dtype=BF16), normal(k, n, dtype=BF16)
        result = tcnum.check(tcnum.matmul(a, b, gpu=gpu, schedule=steps), a, b, gpu=gpu)
        return result.verdict, result.excused, result.inconclusive

    sure = tcnum.predict(16, 100, 524, "H100", "bf16", layout="NN")
    doubtful = tcnum.predict(32, 64, 1020, "H100", "bf16", layout="NN")
    assert (sure.basis, doubtful.basis) == ("inferred", "assumed")
    assert sure.schedule.partial_format == doubtful.schedule.partial_format == tcnum.Format("bf16")
    assert judged(16, 100, 524, sure.schedule) == ("rounding", True, False)
    assert judged(32, 64, 1020, doubtful.schedule) == ("rounding", True, True)
    assert judged(64, 64, 1024, doubtful.schedule) == ("wrong", False, False)
    assert judged(64, 64, 1024, doubtful.schedule, "A100") == ("rounding", True, True)


@pytest.mark.parametrize("out", ["bf16", "f16", "f32"])
@pytest.mark.parametrize("dtype", [BF16, np.float16])
@pytest.mark.parametrize("dropped", [8, 64])
def test_one_distinct_output_matches_no_order_by_chance(dtype, out, dropped):
    a, b = np.full((64, 4096), 0.7, dtype), np.full((4096, 64), 0.1, dtype)
    d = tcnum.matmul(a[:, dropped:], b[dropped:], out_format=out, **H100)
    result = tcnum.check(d, a, b, **H100)
    is_hidden_by_the_store = not differ(d, tcnum.matmul(a, b, out_format=out, **H100))
    assert result.verdict == "wrong" or result.inconclusive or is_hidden_by_the_store
    assert not is_hidden_by_the_store or (out, dropped) == ("bf16", 8)


@pytest.mark.parametrize("dtype", [BF16, np.float16])
def test_orders_of_the_ordinary_cores_are_rounding(dtype):
    for seed in range(10):
        a, b = (abs(normal(*shape, seed=seed)) / 8 + 1 for shape in ((1, 512), (512, 8)))
        a, b = (a * (-1) ** np.arange(512)).astype(dtype), b.astype(dtype)
        gemv = tcnum.matmul(a, b, baseline="fma", lanes=32, lane_reduction="halves")
        assert tcnum.check(gemv, a, b, **H100).verdict != "wrong"
    for k in (100, 4096, 30000):
        a, b = np.full((64, k), 0.7, dtype), np.full((k, 64), 0.1, dtype)
        assert tcnum.check(tcnum.matmul(a, b, baseline="fma"), a, b, **H100).verdict != "wrong"


def test_a_conversion_a_layout_printed_digits_and_a_truncating_store_are_named():
    file = tcnum.VectorFile.load(LIBRARIES / "mm.tf32.2048x2048x2048.safetensors")
    result = tcnum.check(file.d, file.a, file.b, in_format="tf32", **H100)
    assert (*outcome(result), result.cause.text.endswith("--convert rne")) == ("rounding", "conversion", True)

    a, w = normal(16, 64), normal(64, 64)
    d = tcnum.matmul(a, w.T, **H100)
    assert tcnum.check(d, a, w, **H100).cause.text == "B is read transposed"
    assert "4 decimals" in tcnum.check(d.round(4), a, w.T, **H100).cause.text
    d = tcnum.matmul(a, w, out_format="bf16", out_rounding="rz", **H100)
    assert outcome(tcnum.check(d, a, w, **H100)) == ("wrong", "truncating-store")


def test_matmuls_own_result_is_exact_in_an_accumulator_that_numpy_lacks():
    unit = tcnum.Unit.load(ROOT / "data/models/e6m9-tree.json")
    a, b = normal(8, 256), normal(256, 8)
    assert (
        tcnum.check(tcnum.matmul(a, b, unit=unit, split_k_size=64), a, b, unit=unit, split_k_size=64).verdict
        == "exact"
    )


def test_identify_keeps_nans_apart_and_finds_fp8_that_was_widened():
    nan = np.array([[0x7FFFFFFE]], np.uint32).view(np.float32)
    assert not tcnum.identify(nan, np.float16([[np.inf]]), np.float16([[0]]), **H100).matches
    a, b = normal(16, 256, dtype=E4M3), normal(256, 16, dtype=E4M3)
    assert tcnum.identify(tcnum.matmul(a, b, in_format="f16", **H100), a, b, **H100).matches


def test_a_local_fault_is_not_averaged_away():
    a, b = normal(2, 128, 8192, dtype=BF16), normal(8192, 128, dtype=BF16)
    right = tcnum.matmul(a, b, split_k_count=4, **H100)
    for place in (np.s_[1, 7, :], np.s_[0, :, 100], np.s_[1, 32:48, 64:80], np.s_[0, 5, 9]):
        d, expected = right.copy(), np.zeros(right.shape, bool)
        d[place] += 0.05
        expected[place] = True
        result = tcnum.check(d, a, b, **H100)
        assert (result.verdict, result.proved) == ("wrong", 0)
        assert np.array_equal(result.mask, expected)
        assert 0.049 < result.max_absolute < 0.06
    assert {"+", "*"} & set(result.draw().splitlines()[0])


def test_data_that_could_hide_a_fault_is_inconclusive():
    a, b = (abs(x) for x in (normal(16, 32768, dtype=BF16), normal(32768, 16, dtype=BF16)))
    d = tcnum.matmul(a[:, 16:], b[16:], out_format="bf16", **H100)
    with pytest.warns(InconclusiveWarning, match="would hide"):
        assert_matches(d, a, b, allow="rounding", **H100)
    with pytest.raises(AssertionError, match="inconclusive"):
        assert_matches(d, a, b, allow="rounding", inconclusive="fail", **H100)


@pytest.mark.parametrize("out", [np.float32, BF16])
@pytest.mark.parametrize(
    ("activation", "function"),
    [("relu", lambda x: np.maximum(x, 0)), ("silu", lambda x: x / (1 + np.exp(-x))), (np.sin, np.sin)],
)
def test_a_fused_activation_is_judged(activation, function, out):
    a, b, bias = normal(32, 512) / 8, normal(512, 32), normal(32, dtype=np.float32)
    options = {"bias": bias, "activation": activation, **H100}
    sums = tcnum.matmul(a, b, bias=bias, split_k_count=3, **H100)
    assert tcnum.check(function(sums).astype(out), a, b, **options).verdict != "wrong"
    assert outcome(tcnum.check(sums.astype(out), a, b, **options)) == ("wrong", "missing-activation")
    short = function(tcnum.matmul(a[:, :504], b[:504], bias=bias, **H100)).astype(out)
    assert outcome(tcnum.check(short, a, b, **options)) == ("wrong", "missing-k")


def test_a_bad_activation_is_refused_and_its_own_errors_pass_through():
    a = normal(4, 4)
    for activation, error, words in (
        ("swish", tcnum.Error, "silu"),
        (np.sum, tcnum.Error, "elementwise"),
        (lambda _: 1 / 0, ZeroDivisionError, "zero"),
    ):
        with pytest.raises(error, match=words):
            tcnum.check(a, a, a, activation=activation, **H100)


def test_the_heat_map_is_plotted_and_explain_takes_the_result():
    pytest.importorskip("matplotlib")
    a, b = normal(16, 64), normal(64, 16)
    d = tcnum.matmul(a[:, :56], b[:56], **H100)
    assert (
        tcnum.plots.heat_map(tcnum.check(d, a, b, **H100)).axes[0].get_title()
        == "the last 8 of K are missing"
    )
    assert "the actual D[0, 1, 2] is" in str(tcnum.explain(a, b, at=(1, 2), actual=d, **H100))


def test_the_command_broadcasts_names_the_cause_and_saves_the_mask(tmp_path):
    a, b = normal(2, 3, 16, 64), normal(3, 64, 16)
    d = tcnum.matmul(a, b, **H100)
    d[1, 2, 8:] = tcnum.matmul(a[1, 2, 8:, :48], b[2, :48], **H100)
    np.savez(tmp_path / "x.npz", a=a, b=b, d=d, c=normal(2, 16, 16))

    def run(line):
        words = f"tcnum {line.replace('AB', 'x.npz:a x.npz:b')} --gpu H100".split()
        return subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)

    checked = run("check AB --actual x.npz:d --map --save-mask mask.npy")
    assert checked.returncode == 1
    assert "the last 16 of K are missing" in checked.stdout
    assert "|################|" in checked.stdout
    assert np.array_equal(np.load(tmp_path / "mask.npy"), tcnum.check(d, a, b, **H100).mask)
    assert "the actual D[5, " in run("explain AB --actual x.npz:d").stdout
    assert run("matmul AB -o d.npy").returncode == 0
    assert_same_bits(np.load(tmp_path / "d.npy"), tcnum.matmul(a, b, **H100))
    assert "activation is missing" in run("check AB --actual d.npy --activation relu").stdout
    assert "do not broadcast" in run("matmul AB x.npz:c").stderr
    assert run("check AB --actual d.npy --save-mask d.npy").returncode == 2
    np.save(tmp_path / "c.npy", d)
    assert run("check AB c.npy --actual d.npy --save-mask c.npy").returncode == 2


def test_a_factor_of_one_is_no_cause():
    unit = tcnum.find_instruction("A100", "bf16").replace({"accumulation.rounding": "rne"}, alignment_bits=20)
    vectors = tcnum.generate(unit=unit)
    operands = vectors.a, vectors.b, vectors.c
    result = tcnum.check(tcnum.matmul(*operands, unit=unit.replace(alignment_bits=19)), *operands, unit=unit)
    assert result.verdict == "wrong"
    assert "times the right one" not in str(result)


def test_the_sign_of_a_zero_is_rounding_in_a_result_saved_wider():
    a, b = np.zeros((4, 16), np.float16), np.ones((16, 4), np.float16)
    result = tcnum.check(np.full((4, 4), -0.0), a, b, **H100)
    assert (result.verdict, result.same_value) == ("rounding", 16)
    assert "16 of the 16 differ only in the sign of a zero" in str(result)


def test_a_truncating_store_does_not_pass_for_a_late_bias():
    a, b, bias = normal(32, 512, dtype=BF16), normal(512, 48, dtype=BF16), normal(48, dtype=BF16)
    d = tcnum.matmul(a, b, bias=bias, out_format="bf16", out_rounding="rz", **H100)
    assert outcome(tcnum.check(d, a, b, bias=bias, **H100)) == ("wrong", "truncating-store")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("store", [{"epilogue": "late-bias"}, {"out_rounding": "rz"}])
def test_an_option_of_the_store_has_effect_on_a_narrow_result(store):
    a, b, bias = normal(8, 64, dtype=BF16), normal(64, 8, dtype=BF16), normal(8, dtype=BF16)
    d = tcnum.matmul(a, b, bias=bias, out_format="bf16", **store, **H100)
    assert tcnum.check(d, a, b, bias=bias, **store, **H100).verdict == "exact"
