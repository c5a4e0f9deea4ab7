"""The Ozaki schemes against the largest relative errors that their authors measured on GPUs.

The figures are from UCHINO-Yuki/GEMMul8_numerical_results: results_07 for a B200, and results_02 for a GH200.
"""

import warnings
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from curand import random_matrix, worst_dots

import tcnum

LINES = np.load(Path(__file__).parents[2] / "data/fixed-point/curand-lines.npz")

pytestmark = pytest.mark.filterwarnings("ignore:.*(follows the steps|only reported)")


def largest_error(a, b, **options):
    d = tcnum.matmul(a, b, gpu="H100", **options)
    # A product in f64 finds the few outputs that are worth an exact sum.
    worst = np.argsort(abs(d / (a @ b) - 1), axis=None)[-8:]
    errors = []
    for i, j in zip(*np.unravel_index(worst, d.shape), strict=True):
        exact = sum(Fraction(x) * Fraction(y) for x, y in zip(a[i], b[:, j], strict=True))
        errors.append(float(abs(Fraction(d[i, j]) / exact - 1)))
    return max(errors)


def six_digits(published):
    return pytest.approx(published, rel=1e-6, abs=0)


@pytest.mark.parametrize(("digits", "published"), [(6, 2.679895e-1), (7, 4.615051e-3)])
def test_ozaki1_has_the_errors_of_ozimmu(digits, published):
    a = random_matrix(1024, 1024, 4, 123456)
    assert largest_error(a, a, multiword="ozaki1", words=digits) == six_digits(published)


@pytest.mark.parametrize(
    ("scheme", "phi", "moduli", "published"),
    [
        ("ozaki2", 0.5, 9, 2.504536e-4),
        ("ozaki2", 0.5, 15, 4.483649e-11),
        ("ozaki2", 4, 9, 8.432713e3),
        ("ozaki2-accurate", 0.5, 9, 1.516682e-5),
        ("ozaki2-accurate", 0.5, 12, 9.884111e-9),
        ("ozaki2-accurate", 0.5, 14, 2.026914e-11),
    ],
)
def test_ozaki2_has_the_errors_of_gemmul8(scheme, phi, moduli, published):
    a, b = random_matrix(128, 1024, phi, 12345), random_matrix(1024, 128, phi, 54321)
    if phi == 0.5:
        # Errors this small show the last bits of a GPU's exp, so the lines that decide them are an H100's.
        assert a[LINES["rows"]] == pytest.approx(LINES["a"], rel=1e-14, abs=0)
        assert b[:, LINES["columns"]] == pytest.approx(LINES["b"], rel=1e-14, abs=0)
        a[LINES["rows"]], b[:, LINES["columns"]] = LINES["a"], LINES["b"]
    assert largest_error(a, b, multiword=scheme, words=moduli) == six_digits(published)


def test_the_fast_mode_wraps_for_tiny_values_and_says_so():
    a = np.full((3, 100), 2.0**-20)
    a[0] = 1
    with pytest.warns(tcnum.OptionWarning, match="4 sums are too large for the moduli"):
        d = tcnum.matmul(a, a.T, gpu="H100", multiword="ozaki2")
    assert ((abs(d / (a @ a.T) - 1) > 0.5) == np.outer([0, 1, 1], [0, 1, 1])).all()
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*too large")
        assert (tcnum.matmul(a, a.T, gpu="H100", multiword="ozaki2-accurate") == a @ a.T).all()
        # These lines' norms alone would not rule a wrap out.
        x = random_matrix(32, 1024, 0, 1)
        tcnum.matmul(x[:16], x[16:].T, gpu="H100", multiword="ozaki2")


NORMAL = np.random.default_rng(0).standard_normal((16, 64))
POSITIVE = np.random.default_rng(0).uniform(0, 0.3, (16, 1024))
FAST = {"gpu": "H100", "multiword": "ozaki2"}


def notes_of(function, *arguments, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        function(*arguments, **options)
    return [str(each.message) for each in caught if "fast mode" in str(each.message)]


@pytest.mark.parametrize(("value", "bits"), [(2.0**10, 48), (2.0**40, 18), (2.0**60, 0), (2.0**-160, 0)])
def test_the_fast_mode_says_how_few_bits_a_line_keeps(value, bits):
    a, b = np.ones((3, 64)), np.ones((64, 5))
    a[1] = value
    (note,) = notes_of(tcnum.matmul, a, b, **FAST)
    assert note.startswith(f"5 sums have a row or a column so far from 1 that ozaki2 keeps as few as {bits} ")
    assert notes_of(tcnum.matmul, b.T, a.T, **FAST) == [note]
    assert notes_of(tcnum.matmul, a + 0j, b, **FAST) == [note.replace("5 sums", "10 sums")]
    assert notes_of(tcnum.conv1d, b[None], a[..., None], **FAST) == [note]
    assert notes_of(tcnum.matmul, a, b, gpu="H100", multiword="ozaki2-accurate") == []


def test_lines_near_one_and_lines_of_zeros_draw_no_note():
    a = np.ones((3, 64)) * [[1023], [0], [1]]
    assert notes_of(tcnum.matmul, a, a.T, **FAST) == []


def test_the_fast_mode_wraps_on_small_values_of_one_sign():
    (note,) = notes_of(tcnum.matmul, POSITIVE, POSITIVE[::-1].T, **FAST)
    assert note.startswith("256 sums are too large")
    assert notes_of(tcnum.conv1d, POSITIVE.T[None], POSITIVE[..., None], **FAST) == [note]
    assert notes_of(tcnum.matmul, 4 * POSITIVE, 4 * POSITIVE[::-1].T, **FAST) == []


@pytest.mark.filterwarnings("ignore:.*fast mode")
@pytest.mark.parametrize(("a", "factor"), [(NORMAL * 1e12, 0), (POSITIVE, -1)])
def test_check_doubts_what_spoilt_sums_could_hide(a, factor):
    d = factor * (a @ a.T)
    for result in (
        tcnum.check(d, a, a.T, **FAST),
        tcnum.check(d + 0j, a + 0j, a.T, **FAST),
        tcnum.check_convolution(d[None], a.T[None], a[..., None], **FAST),
    ):
        assert result.verdict == "wrong" or (result.inconclusive and "ozaki2 itself" in result.doubt)
    assert tcnum.check(d, a, a.T, gpu="H100", multiword="ozaki2-accurate").verdict == "wrong"
    assert "ozaki2 itself" in tcnum.check(a @ a.T, a, a.T, **FAST).doubt


def test_the_dots_behind_the_errors_in_tf32_are_curands():
    stored = np.load(Path(__file__).parents[2] / "tests/check/verify/worst-dots.npz")
    assert {name: x.tobytes() for name, x in stored.items()} == {
        name: x.tobytes() for name, x in worst_dots().items()
    }


def test_ozaki1_halves_a_subnormal_as_ozimmu_does():
    a, b = np.array([[2.0**-1022, 2.0**-1024], [0, 2.0**-1024]]), np.array([[0], [2.0**1000]])
    assert tcnum.matmul(a, b, gpu="H100", multiword="ozaki1").tolist() == [[2.0**-25], [0]]
