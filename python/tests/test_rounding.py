"""Few random bits, subnormals off and limits, against gfloat; and exact products as fractions."""

from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

import tcnum

GFLOAT_NAMES = {
    "f32": "binary32",
    "f16": "binary16",
    "bf16": "bfloat16",
    **{name: f"ocp_{name}" for name in ("e5m2", "e4m3", "e3m2", "e2m3", "e2m1")},
}


@pytest.fixture
def gfloat():
    return pytest.importorskip("gfloat", reason="needs gfloat: it is not installed")


def info_of(name):
    from gfloat import formats

    return getattr(formats, f"format_info_{GFLOAT_NAMES[name]}")


def assert_same_values(x, y):
    x, y = (np.where(np.isnan(each), np.nan, each) for each in (x.astype(np.float64), y))
    np.testing.assert_array_equal(x.view(np.uint64), y.view(np.uint64))


def across_the_range(name, count=4000):
    """From below the least number to above the largest, with so few more bits that ties are common."""
    random, format = np.random.default_rng(1), tcnum.Format(name)
    bits = format.precision + random.integers(0, 9, count)
    exponents = random.integers(format.min_exponent - format.precision - 3, format.max_exponent + 3, count)
    return np.ldexp(random.integers(-(2**bits), 2**bits).astype(np.float64), exponents - bits)


def draws_of(count, random_bits, seed):
    """The random bits at each position, as gfloat counts them: how many of the fractions go up there."""
    options = {"rounding": "stochastic", "random_bits": random_bits, "seed": seed}
    fractions = np.arange(2**random_bits) / 2**random_bits
    return sum(tcnum.convert(np.full(count, each), "s32", **options) for each in fractions)


@pytest.mark.parametrize("name", GFLOAT_NAMES)
def test_fixed_roundings_are_gfloats(gfloat, name):
    x, info = across_the_range(name), info_of(name)
    modes = {"rne": "TiesToEven", "rna": "TiesToAway", "rz": "TowardZero"}
    for ours, theirs in (modes | {"ru": "TowardPositive", "rd": "TowardNegative"}).items():
        for overflow in ("saturate", "ieee") if info.num_nans else ("saturate",):
            expected = gfloat.round_ndarray(info, x, gfloat.RoundMode[theirs], overflow == "saturate")
            assert_same_values(tcnum.convert(x, name, rounding=ours, overflow=overflow), expected)


@pytest.mark.parametrize("name", GFLOAT_NAMES)
@pytest.mark.parametrize("bits", [1, 2, 4, 7])
def test_few_random_bits_are_gfloats_on_the_same_draws(gfloat, name, bits):
    x, info = across_the_range(name), info_of(name)
    draws = draws_of(len(x), bits, seed=5)
    options = {"rounding": "stochastic", "random_bits": bits, "seed": 5}
    options["overflow"] = "ieee" if info.num_nans else "saturate"
    for ours, theirs in {"rne": "Stochastic", "rna": "StochasticFast", "rz": "StochasticFastest"}.items():
        expected = gfloat.round_ndarray(info, x, gfloat.RoundMode[theirs], not info.num_nans, draws, bits)
        assert_same_values(tcnum.convert(x, name, fraction_rounding=ours, **options), expected)


def test_the_random_bits_are_uniform():
    counts = np.bincount(draws_of(16000, 4, seed=1))
    assert len(counts) == 16
    assert all(abs(counts - 1000) < 125)  # Four standard deviations.


@pytest.mark.parametrize("name", GFLOAT_NAMES)
def test_the_limits_are_gfloats(gfloat, name):
    format, info = tcnum.Format(name), info_of(name)
    for limit in ("precision", "eps", "max", "min", "smallest_normal", "smallest_subnormal"):
        assert getattr(format, limit) == getattr(info, limit), limit
    assert (format.unit_roundoff, format.max_exponent) == (info.eps / 2, info.emax)


def test_the_limits_of_other_formats():
    for name in ("f64", "ue8m0", "e4m3fnuz"):
        format = tcnum.Format(name)
        info = ml_dtypes.finfo(format.dtype)
        for limit in ("eps", "max", "min", "smallest_normal", "smallest_subnormal"):
            assert getattr(format, limit) == float(getattr(info, limit)), (name, limit)
    assert (tcnum.Format("s8").min, tcnum.Format("u8").min) == (-128, 0)
    with pytest.raises(tcnum.Error, match="s8 is an integer format"):
        _ = tcnum.Format("s8").unit_roundoff


@pytest.mark.parametrize(
    ("rounding", "expected"),
    [
        ("rne", [0.0, 0.0, 0.0, 1, 1, -0.0, -1]),
        ("rna", [0.0, 0.0, 1, 1, 1, -0.0, -1]),
        ("rz", [0.0, 0.0, 0.0, 0.0, 1, -0.0, -0.0]),
        ("ru", [0.0, 1, 1, 1, 1, -0.0, -0.0]),
        ("rd", [0.0, 0.0, 0.0, 0.0, 1, -1, -1]),
        ("odd", [0.0, 1, 1, 1, 1, -1, -1]),
    ],
)
def test_without_subnormals_a_tiny_value_rounds_as_in_cpfloat(rounding, expected):
    x = np.array([0, 0.5 - 2**-30, 0.5, 0.5 + 2**-30, 1, -0.25, -0.75]) * 2.0**-14
    rounded = tcnum.convert(x, "f16", rounding=rounding, subnormals=False)
    assert_same_values(rounded, np.array(expected) * 2.0**-14)


def test_without_subnormals_stochastic_rounding_keeps_the_mean():
    x = np.full(10000, 2.0**-16, np.float16)
    codes = tcnum.encode(x, "f16", rounding="stochastic", subnormals=False, seed=1)
    assert set(codes) == {0, 0x400}
    assert abs(np.count_nonzero(codes) - 2500) < 175  # Four standard deviations.


def test_quantize_takes_random_bits():
    x = np.tile([6, 1 + 3 / 32], (50, 16))  # The second drops 3/16 of a unit.
    options = {"rounding": "stochastic", "random_bits": 2, "seed": 1}
    assert set(tcnum.quantize(x, "mxfp4", **options).dequantize().flat) == {1, 1.5, 6}
    assert set(tcnum.quantize(x, "mxfp4", fraction_rounding="rz", **options).dequantize().flat) == {1, 6}


def test_idle_and_bad_options_are_named():
    with pytest.warns(tcnum.OptionWarning, match="random_bits has no effect here: it needs a stochastic"):
        tcnum.convert(1.0, "f16", random_bits=4)
    with pytest.warns(tcnum.OptionWarning, match="fraction_rounding has no effect here: it needs fewer"):
        tcnum.convert(1.0, "f16", rounding="stochastic", fraction_rounding="rz")
    with pytest.warns(tcnum.OptionWarning, match="subnormals has no effect"):
        tcnum.convert(1.0, "s8", subnormals=False)
    for name, value in [
        ("random_bits", 0),
        ("random_bits", 2.5),
        ("fraction_rounding", "odd"),
        ("subnormals", "flush"),
    ]:
        with pytest.raises(tcnum.Error, match=name):
            tcnum.convert(1.0, "f16", rounding="stochastic", **{name: value})


def fractions_of(x):
    return np.vectorize(Fraction, otypes=[object])(np.asarray(x, np.float64))


def test_fractions_are_exact_with_batches_alpha_beta_and_a_bias():
    random = np.random.default_rng(2)
    a, b, c, bias = (
        np.ldexp(random.standard_normal(shape), random.integers(-1070, 1020, shape))
        for shape in [(2, 1, 3, 5), (4, 5, 2), (3, 2), (2,)]
    )
    exact = tcnum.exact_product(a, b, c, bias=bias, alpha=0.3, beta=-1e-300, fractions=True)
    a, b, c, bias = map(fractions_of, (a, b, c, bias))
    assert exact.shape == (2, 4, 3, 2)
    assert all(type(each) is Fraction for each in exact.flat)
    assert exact.tolist() == (Fraction(0.3) * (a @ b) + Fraction(-1e-300) * c + bias).tolist()


@pytest.mark.filterwarnings("ignore:.* is only reported")
def test_fractions_take_block_scales():
    a, b = np.random.default_rng(3).standard_normal((2, 4, 64)) * np.repeat([1e20, 1e-20], 32)
    x, y = tcnum.quantize(a, "mxfp4"), tcnum.quantize(b.T, "mxfp4", side="b")
    exact = tcnum.exact_product(
        x.elements, y.elements, a_scale=x.scales, b_scale=y.scales, gpu="B200", fractions=True
    )
    assert exact.tolist() == (fractions_of(x.dequantize("f64")) @ fractions_of(y.dequantize("f64"))).tolist()


def test_infinities_and_nans_are_floats_among_the_fractions():
    a = np.array([[np.inf, 1], [-np.inf, 1], [np.inf, -np.inf], [1e308, 1e308], [1, -1]])
    exact = tcnum.exact_product(a, np.ones(2), fractions=True)
    assert list(map(repr, exact)) == ["inf", "-inf", "nan", repr(2 * Fraction(1e308)), "Fraction(0, 1)"]
    assert tcnum.exact_product(a[:0], np.ones((2, 3)), fractions=True).shape == (0, 3)
    with pytest.raises(tcnum.Error, match="fractions or out_format"):
        tcnum.exact_product(a, np.ones(2), fractions=True, out_format="f32")
