"""The study of refinement, against the same algorithms written with NumPy and SciPy."""

import itertools
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

import tcnum

H100 = {"gpu": "H100", "in_format": "f16"}
N, PANEL = 22, 4


def badly_scaled_system(seed, reach):
    """Small integers times powers of two, so that b is exactly A x."""
    random = np.random.default_rng(seed)
    rows, columns = 2.0 ** random.integers(-reach, reach + 1, (2, N))
    a = rows[:, None] * random.integers(-9999, 9999, (N, N)) * columns
    x = random.integers(1, 999, N) / columns
    return a, a @ x, x


def dot_in_order(x, y):
    return np.cumsum(np.append(0.0, x * y))[-1]


def divisors(a, scaling):
    rows, columns = np.ones((2, len(a)))
    if scaling == "two-sided":
        rows = abs(a).max(1)
        columns = abs(a / rows[:, None]).max(0)
    while scaling == "symmetric":
        scaled = abs(a / rows[:, None] / columns)
        rows, columns = rows * np.sqrt(scaled.max(1)), columns * np.sqrt(scaled.max(0))
        if abs(np.append(scaled.max(0), scaled.max(1)) - 1).max() <= 1e-4:
            break
    return rows, columns


def blocked_lu(a, storage, looking):
    """The matrix really is an array of `storage`, and each part is worked on in a buffer of f32."""
    a, order = a.astype(storage), np.arange(N)

    def updated(rows, columns, inner):
        left, right, block = (
            a[at].astype(np.float32) for at in [(rows, inner), (inner, columns), (rows, columns)]
        )
        return tcnum.matmul(left, right, block, alpha=-1, **H100) if left.size and right.size else block

    for first in range(0, N, PANEL):
        panel, below, rest = slice(first, first + PANEL), slice(first, N), slice(first + PANEL, N)
        earlier = slice(0, first if looking == "left" else 0)
        tall = updated(below, panel, earlier)
        for k in range(tall.shape[1]):
            pivot = k + abs(tall[k:, k]).argmax()
            for each in (tall, a[below], order[below]):
                each[[k, pivot]] = each[[pivot, k]]
            tall[k + 1 :, k] /= tall[k, k]
            tall[k + 1 :, k + 1 :] -= np.outer(tall[k + 1 :, k], tall[k, k + 1 :])
        wide = updated(panel, rest, earlier)
        for k in range(len(wide)):
            wide[k + 1 :] -= np.outer(tall[k + 1 : len(wide), k], wide[k])
        a[below, panel], a[panel, rest] = tall, wide
        if looking == "right":
            a[rest, rest] = updated(rest, rest, panel)
    return np.float64(a), order


def lu_solver(a, scaling, storage=np.float32, looking="right"):
    rows, columns = divisors(a, scaling)
    scaled = a / rows[:, None] / columns
    factor = 1 if scaling == "none" else 0.1 * 65504 / abs(scaled).max()
    lu, order = blocked_lu(scaled * factor, storage, looking)

    def solve(b):
        x = (b / rows * factor)[order]
        for i in range(N):
            x[i] -= dot_in_order(lu[i, :i], x[:i])
        for i in reversed(range(N)):
            x[i] = (x[i] - dot_in_order(lu[i, i + 1 :], x[i + 1 :])) / lu[i, i]
        return x / columns

    return solve


def fractions(x):
    return np.vectorize(Fraction)(x)


@pytest.mark.parametrize("residuals", ["f64", "exact"])
@pytest.mark.parametrize(
    ("scaling", "storage", "looking"),
    [
        ("none", np.float32, "right"),
        ("symmetric", np.float32, "left"),
        *itertools.product(["two-sided"], [np.float16, ml_dtypes.bfloat16], ["right", "left"]),
    ],
)
def test_every_error_has_the_bits_of_numpys(scaling, storage, looking, residuals):
    a, b, truth = badly_scaled_system(1, reach=0 if scaling == "none" else 2)
    ways = {"scaling": scaling, "storage": storage, "looking": looking, "residuals": residuals}
    table = tcnum.study("refinement", a, b, panel=PANEL, steps=range(31), **ways, **H100)
    solve = lu_solver(a, scaling, storage, looking)
    norm = max(dot_in_order(abs(row), 1) for row in a)
    tolerance = np.sqrt(N) * 2.0**-53
    x = solve(b)
    for step in range(31):
        if residuals == "exact":
            excess = np.float64(fractions(a) @ fractions(x) - fractions(b))
        else:
            excess = np.array([dot_in_order(row, x) for row in a]) - b
        forward, backward = abs(x - truth).max() / abs(truth).max(), abs(excess).max() / (norm * abs(x).max())
        assert (table["forward_error"][step], table["backward_error"][step]) == (forward, backward)
        terms = np.array([dot_in_order(abs(row), abs(x)) for row in a]) + abs(b)
        assert table["componentwise_backward"][step] == max(abs(excess) / terms)
        converged = backward <= tolerance and (residuals == "f64" or forward <= tolerance)
        if converged:
            break
        x -= solve(excess)
    assert (table["converged"][-1], table["steps"][-1]) == (converged, step)
    assert converged or storage is ml_dtypes.bfloat16


@pytest.mark.parametrize("tolerance", [1e-2, 1e-4, 1e-8])
def test_gmres_takes_as_many_iterations_as_scipys(tolerance):
    linalg = pytest.importorskip("scipy.sparse.linalg")
    u, _, v = np.linalg.svd(np.random.default_rng(2).normal(size=(N, N)))
    a, b = u * np.geomspace(1, 1e-6, N) @ v, np.ones(N)
    options = {"solver": "gmres", "gmres_tolerance": tolerance, "steps": 1, "panel": PANEL}
    table = tcnum.study("refinement", a, b, **options, **H100)
    solve, norms = lu_solver(a, "two-sided"), []
    preconditioned = np.transpose([solve(column) for column in a.T])
    right_side = solve(a @ solve(b) - b)
    linalg.gmres(
        preconditioned, right_side, rtol=tolerance, restart=N, callback=norms.append, callback_type="pr_norm"
    )
    assert 1 < table["iterations"][0] == len(norms) < N


def test_gmres_converges_where_the_factors_alone_do_not():
    table = tcnum.study("refinement", condition=1e7, size=48, solver=["lu", "gmres"], **H100)
    assert list(table["outcome"]) == ["diverged", "converged"]
    assert list(table["converged"]) == [0, 1]


def test_the_condition_number_is_estimated_from_below():
    for seed in range(5):
        a, _, _ = badly_scaled_system(seed, reach=5)
        assert 0.9 < tcnum.study("refinement", a, **H100)["condition"][0] / np.linalg.cond(a) < 1.000001


def test_forward_errors_are_against_the_solution_for_the_rounded_right_side():
    hilbert = 1 / (1 + np.add.outer(range(10), range(10)))
    options = {"gpu": "H100:f64", "residuals": "exact"}
    for table in [
        tcnum.study("refinement", hilbert, **options),
        tcnum.study("refinement", condition=1e12, size=24, **options),
    ]:
        assert table["first_error"][0] > 1e-9
        assert table["forward_error"][0] < 2.0**-50


def test_a_failed_factorisation_has_no_errors_to_show():
    a, b, _ = badly_scaled_system(3, reach=0)
    for factor, outcome in [(1e3, "overflow"), (1e-13, "zero pivot")]:
        table = tcnum.study("refinement", a * factor, b, scaling=["none", "two-sided"], storage="f16", **H100)
        assert list(table["outcome"]) == [outcome, "converged"]
        assert np.isnan([table[name][0] for name in ("first_error", "forward_error", "backward_error")]).all()


def test_theta_falls_to_make_room_for_growth_unless_it_is_given():
    wilkinson = np.eye(8) - np.tri(8, k=-1)  # With ones in its last column, U grows to 128.
    wilkinson[:, -1] = 1
    options = {"storage": "f16", **H100}
    assert tcnum.study("refinement", wilkinson, theta=0.1, **options)["outcome"] == "overflow"
    table = tcnum.study("refinement", wilkinson, **options)
    assert (table["outcome"], table["theta"]) == ("converged", 0.001)


def test_a_failed_trial_is_counted_and_has_no_steps():
    options = {"condition": 5e4, "size": 32, "panel": 4, "trials": 6, **H100}
    each = tcnum.study("refinement", statistics="none", **options)
    converged = each["converged"] == 1
    assert 0 < converged.sum() < 6
    table = tcnum.study("refinement", **options)
    assert f"{converged.sum()} converged, " in table["outcome"][0]
    assert table["steps.max"][0] == each["steps"][converged].max()


def test_any_array_may_hold_the_matrix():
    sparse = pytest.importorskip("scipy.sparse")
    a = 4 * np.eye(9) - np.eye(9, k=1) - 2 * np.eye(9, k=-3)
    expected = tcnum.study("refinement", a, **H100).csv
    for same in [
        sparse.csr_array(a),
        sparse.coo_matrix(a),
        np.asfortranarray(a),
        np.int32(a),
        np.float16(a),
        a.tolist(),
    ]:
        assert tcnum.study("refinement", same, **H100).csv == expected


@pytest.mark.parametrize("n", [3, 10, 40])
def test_a_singular_matrix_is_refused_though_rounding_hides_it(n):
    random = np.random.default_rng(n)
    for _ in range(10):
        a = random.integers(-99, 99, (n, n - 1)) @ random.integers(-99, 99, (n - 1, n))
        with pytest.raises(tcnum.Error, match="singular"):
            tcnum.study("refinement", a * 2.0 ** random.integers(-60, 60, (n, 1)), **H100)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ([np.ones((2, 3))], "2x3.*square"),
        ([np.ones((2, 3, 3))], "2x3x3.*square"),
        ([np.zeros((0, 0))], "from 2 to 4096"),
        ([np.broadcast_to(1.0, (4097, 4097))], "from 2 to 4096"),
        ([[[1, 2], [np.inf, 4]]], "matrix is not finite.*row 1 and column 0"),
        ([[[1, 0], [2, 0]]], "singular: its column 1"),
        ([[[1e308, 1e308], [1e308, -1e308]]], "overflow f64"),
        ([np.eye(2) * 1e-300, [1e300, 1]], "solution is beyond"),
        ([np.eye(2), [1, np.nan]], "right side is not finite"),
        ([np.eye(2), [1, 2, 3]], "right side is 1x3"),
        ([np.eye(2), [0, 0]], "right side is zero"),
        ([None, [1, 2]], "without its matrix"),
        ([np.eye(2), [1, 2], [1, 2]], "no c"),
    ],
)
def test_a_system_that_cannot_be_studied_is_refused(arrays, message):
    with pytest.raises(tcnum.Error, match=message):
        tcnum.study("refinement", *arrays, **H100)


@pytest.mark.filterwarnings("ignore::tcnum.OptionWarning")
@pytest.mark.parametrize(
    "design",
    [{"multiword": "ozaki2"}, {"multiword": "ozaki2", "in_format": "f16"}, {"in_format": "bf16"}],
)
def test_a_matrix_is_scaled_to_one_unless_a_narrow_range_limits_it(design):
    # Each row and column already has the largest magnitude 1.
    a = np.random.default_rng(0).uniform(-1, 1, (N, N))
    np.fill_diagonal(a, 1)
    table = tcnum.study("refinement", a, gpu="H100", panel=PANEL, scaling=["two-sided", "none"], **design)
    assert table["first_error"][0] == table["first_error"][1]
    assert np.isnan(table["theta"]).all()
    with pytest.raises(tcnum.Error, match="theta has no effect"):
        tcnum.study("refinement", a, gpu="H100", theta=0.5, **design)


def test_only_the_factorisation_that_is_kept_draws_notes():
    a = np.tril(-np.ones((N, N)), -1) + np.eye(N)
    a[:, -1] = 1
    with pytest.warns(
        tcnum.OptionWarning, match="in an update: .* values of B are beyond the largest of f16"
    ):
        tcnum.study("refinement", a[-10:, -10:], panel=PANEL, theta=0.1, **H100)
    assert tcnum.study("refinement", a[-10:, -10:], panel=PANEL, **H100).notes == []
