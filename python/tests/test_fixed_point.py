"""The scheme cublas-fp64 against an H100, and in each front end."""

import json
import os
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_same_bits, differ
from tools.fixed_point.calls import Call, digest

import tcnum

DATA = Path(__file__).parents[2] / "data/fixed-point"
CAPTURE = np.load(DATA / "fixed-point-1.npz")
COMMAND = Path(os.environ.get("TCNUM_BUILD", DATA.parents[1] / "build")) / "bin/tcnum"
CUBLAS = {"gpu": "H100", "multiword": "cublas-fp64"}


def captured(kind):
    return CAPTURE[f"{kind}.a"], CAPTURE[f"{kind}.b"]


@pytest.mark.filterwarnings("ignore:cuBLAS multiplies in FP64")
@pytest.mark.parametrize("kind", ["normal", "edge", "spread", "too-wide", "positive", "zeros", "split"])
def test_every_count_of_bits_gives_the_cards_result(kind):
    a, b = captured(kind)
    for bits in (7, 20, 39, 55, 63, 79):
        assert_same_bits(tcnum.matmul(a, b, **CUBLAS, mantissa_bits=bits), CAPTURE[f"{kind}.{bits}"])
    assert tcnum.needed_mantissa_bits(a, b) == CAPTURE[f"{kind}.dynamic_bits"]
    assert_same_bits(tcnum.matmul(a, b, **CUBLAS), CAPTURE[f"{kind}.dynamic"])


def test_hostile_calls_give_the_cards_digests():
    rows = [json.loads(line) for line in (DATA / "calls.jsonl").read_text().splitlines()]
    replayed = 0
    for row in rows:
        call = Call.draw(*row["call"])
        if call.products > (1.5e8 if row["call"][0] == "streamed" else 3e6) or call.m * call.n > 2e5:
            continue
        operands = call.operands()
        d, is_assumed = call.emulate(operands)
        assert (digest(d), is_assumed) == (row["digest"], False), call
        # Where zeros hide the count, cuBLAS reports one of over 4000.
        if call.mantissa_bits == 0 and (call.batches == 1 or call.k < 33_000):
            assert tcnum.needed_mantissa_bits(*operands[:2]) == (
                row["bits"] if 0 < row["bits"] < 4000 else None
            ), call
        replayed += 1
    assert replayed > 250


def test_a_call_that_cublas_leaves_to_fp64_says_why():
    a, b = captured("too-wide")
    with pytest.warns(tcnum.OptionWarning, match="need 97 mantissa bits, and it emulates at most 79"):
        tcnum.matmul(a, b, **CUBLAS)
    with pytest.warns(tcnum.OptionWarning, match="not finite"):
        assert tcnum.matmul(np.array([[np.inf]]), np.ones((1, 1)), **CUBLAS, mantissa_bits=55) == np.inf
    with pytest.warns(tcnum.OptionWarning, match="zeros keep it from counting"):
        tcnum.matmul(np.eye(4), np.eye(4), **CUBLAS)


def test_the_splits_are_the_profiles_unless_they_are_given():
    a, b = captured("split")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        by_profile = tcnum.matmul(a, b, profile="H100", multiword="cublas-fp64")
        assert_same_bits(by_profile, CAPTURE["split.dynamic"])
        assert_same_bits(tcnum.matmul(a, b, **CUBLAS, split_k_at=list(range(128, 3000, 128))), by_profile)
        assert differ(tcnum.matmul(a, b, **CUBLAS, split_k_size=1024), by_profile)
    with pytest.warns(tcnum.OptionWarning, match="assumed, because cuBLAS's emulation was measured only on"):
        tcnum.matmul(a, b, gpu="A100", multiword="cublas-fp64")
    with pytest.warns(tcnum.OptionWarning, match="assumed, because .* K up to"):
        tcnum.matmul(np.ones(400_000), np.ones(400_000), **CUBLAS)


@pytest.mark.filterwarnings("ignore:.*has no effect")
@pytest.mark.parametrize(
    "step",
    [{"epilogue": "fused-beta"}, {"addend": "chain"}, {"partial_format": "f64"}, {"complex_terms": "by-b"}],
)
def test_a_step_that_does_not_cut_k_keeps_the_cards_splits(step):
    assert_same_bits(tcnum.matmul(*captured("split"), **CUBLAS, **step), CAPTURE["split.dynamic"])


@pytest.mark.filterwarnings("error")
def test_named_steps_apply_to_the_cards_splits():
    a, b = captured("split")
    c = np.random.default_rng(0).standard_normal((8, 8))
    splits = {"split_k_size": 128, "reduction": "serial"}
    for step in ({"c": c, "alpha": 0.3, "beta": 1.7, "epilogue": "fused-beta"}, {"reduction": "tree"}):
        assert_same_bits(tcnum.matmul(a, b, **CUBLAS, **step), tcnum.matmul(a, b, **CUBLAS, **splits | step))
    # It is not idle, although it cuts nothing.
    assert differ(tcnum.matmul(a, b, **CUBLAS, split_k_size=4096), CAPTURE["split.dynamic"])


@pytest.mark.filterwarnings("ignore:.*cuBLAS multiplies in FP64")
@pytest.mark.parametrize(
    ("kind", "bits", "words", "products"), [("split", 60, 8, 36), ("too-wide", 97, 1, 1)]
)
def test_studies_measure_the_cards_result_and_show_what_it_chose(kind, bits, words, products):
    a, b = captured(kind)
    expected = [bits, bits > 79, tcnum.measure_errors(CAPTURE[f"{kind}.dynamic"], a, b).normwise]
    names = ["mantissa_bits", "in_fp64", "normwise"]
    table = tcnum.study("multiword", a, b, published="cublas-fp64")
    assert [table[name][0] for name in [*names, "words", "products"]] == [*expected, words, products]
    assert ["need 97 mantissa bits" in note for note in table.notes] == [True] * (bits > 79)
    table = tcnum.study("error", a, b, **CUBLAS)
    assert [dict(zip(table["measure"], table["H100 s8"], strict=True))[name] for name in names] == expected
    table = tcnum.study("sweep", a, b, **CUBLAS, parameter="mantissa_bits", values=[39, 55])
    assert list(table["mantissa_bits"]) == [39, 55]
    assert list(table["normwise"]) == [
        tcnum.measure_errors(CAPTURE[f"{kind}.{n}"], a, b).normwise for n in (39, 55)
    ]


def test_the_commands_own_design_has_its_cards_splits():
    files = [f"{DATA / 'fixed-point-1.npz'}:split.{name}" for name in "ab"]
    words = ["study", "error", *files, "--design", "--gpu H100 --multiword cublas-fp64", "--json"]
    rows = json.loads(subprocess.run([COMMAND, *words], capture_output=True, check=True).stdout)["rows"]
    normwise = dict(row.values() for row in rows)["normwise"]
    assert normwise == tcnum.measure_errors(CAPTURE["split.dynamic"], *captured("split")).normwise


def test_refinement_has_the_cards_splits():
    a = np.random.default_rng(0).standard_normal((1040, 1040))
    options = {**CUBLAS, "mantissa_bits": 39, "panel": 1024, "steps": 0}
    card, same, whole = (
        tcnum.study("refinement", a, **options, **cuts)["first_error"]
        for cuts in ({}, {"split_k_size": 128, "reduction": "serial"}, {"split_k_size": 1024})
    )
    assert card == same != whole


@pytest.mark.filterwarnings("ignore:cuBLAS multiplies in FP64")
@pytest.mark.parametrize("kind", ["split", "too-wide"])
def test_check_follows_what_cublas_chose(kind):
    a, b = captured(kind)
    assert tcnum.check(CAPTURE[f"{kind}.dynamic"], a, b, **CUBLAS).verdict == "exact"
    assert tcnum.check(CAPTURE[f"{kind}.79"], a, b, **CUBLAS, mantissa_bits=55).verdict == "rounding"
    assert tcnum.check(CAPTURE[f"{kind}.20"], a, b, **CUBLAS).verdict == "wrong"


def test_check_says_when_tiles_have_orders_of_their_own():
    random = np.random.default_rng(0)
    a, b = (np.maximum(random.standard_normal(shape), 0) for shape in [(5600, 500), (500, 129)])
    with pytest.warns(tcnum.OptionWarning, match="FP64"):
        d = tcnum.matmul(a, b, **CUBLAS)
    with pytest.warns(
        tcnum.OptionWarning, match="FP64|tiles of the result have orders of their own"
    ) as notes:
        assert tcnum.check(d, a, b, **CUBLAS, sample=200).verdict == "rounding"
    assert len(notes) == 2


def test_emulate_serves_only_products_in_f64_and_counts_their_bits():
    torch = pytest.importorskip("torch", reason="needs torch: it is not installed")
    from tcnum.torch import emulate

    a, b = map(torch.from_numpy, captured("split"))
    wide = [torch.from_numpy(x) for x in captured("too-wide")]
    with emulate("H100"):
        plain = a.float() @ b.float()
    with emulate("H100", multiword="cublas-fp64") as coverage:
        results = a @ b, wide[0] @ wide[1], a.float() @ b.float()
    assert_same_bits(results[0].numpy(), CAPTURE["split.dynamic"])
    assert_same_bits(results[1].numpy(), CAPTURE["too-wide.dynamic"])
    assert torch.equal(results[2], plain)
    assert coverage.mantissa_bits == {60: 1, None: 1}
    assert "mantissa bits: 60 (1), FP64 (1)" in str(coverage)


def test_emulate_gives_the_cards_zgemm():
    torch = pytest.importorskip("torch", reason="needs torch: it is not installed")
    z = np.load(DATA / "zgemm.npz")
    for a, b, d in zip(z["dots_a"], z["dots_b"], z["dots_d"], strict=True):
        x, y, c = map(torch.from_numpy, (b.T, a.T, np.zeros_like(d)))
        with tcnum.torch.emulate(**CUBLAS, mantissa_bits=55) as coverage:
            result = torch.addmm(c, x, y, alpha=complex(z["alpha"]), beta=0)
        assert digest(result.numpy()) == digest(d)
        assert coverage.mantissa_bits == {55: 1}


def test_a_single_output_is_not_transposed_as_a_column_is():
    z = np.load(DATA / "zgemm.npz")
    for a, b, d in zip(z["dots_a"], z["dots_b"], z["dots_d"], strict=True):
        assert digest(
            tcnum.matmul(b.T, a.T, **CUBLAS, mantissa_bits=55, alpha=complex(z["alpha"]))
        ) == digest(d)


def test_a_complex_result_is_checked():
    z = np.load(DATA / "zgemm.npz")
    # cuBLAS stores by columns, so its call is the transposed one.
    a, b, c, d = z["b"].T, z["a"].conj(), z["c"].T, z["d"].T
    options = {**CUBLAS, "alpha": complex(z["alpha"]), "beta": complex(z["beta"])}
    assert tcnum.check(tcnum.matmul(a, b, c, **options), a, b, c, **options).verdict == "exact"
    assert tcnum.check(d, a, b, c, **options, mantissa_bits=55).verdict == "rounding"
    assert tcnum.check(d.conj(), a, b, c, **options).verdict == "wrong"


def test_the_command_gives_the_bits():
    path = DATA / "fixed-point-1.npz"
    words = [
        COMMAND,
        "matmul",
        f"{path}:split.a",
        f"{path}:split.b",
        "--gpu",
        "H100",
        "--multiword",
        "cublas-fp64",
    ]
    run = subprocess.run([*words, "--json"], capture_output=True, text=True, check=True)
    assert "chose 60 mantissa bits" in run.stderr
    assert json.loads(run.stdout)["mantissa_bits"] == 60
    assert_same_bits(np.array(json.loads(run.stdout)["values"]), CAPTURE["split.dynamic"])


CALLS_THE_BLAS = """
import ctypes, sys
import numpy as np
z = {name: np.asfortranarray(x) for name, x in np.load(sys.argv[1]).items()}
m, k = np.array([12], np.int32), np.array([100], np.int32)
arguments = [m, m, k, z["alpha"], z["a"], k, z["b"], k, z["beta"], z["c"], m]
ctypes.CDLL(None).zgemm_(b"C", b"N", *(ctypes.c_void_p(x.ctypes.data) for x in arguments))
sys.exit(z["c"].tobytes() != z["d"].tobytes())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs linux: tcnum run preloads a library")
def test_the_blas_gives_the_cards_zgemm():
    options = ["--gpu", "H100", "--multiword", "cublas-fp64", "--mantissa-bits", "55", "--min-size", "0"]
    program = [sys.executable, "-c", CALLS_THE_BLAS, DATA / "zgemm.npz"]
    subprocess.run([COMMAND, "run", *options, "--", *program], check=True)


def test_what_it_cannot_do_is_refused():
    x = np.ones((1, 1, 4, 4))
    with pytest.raises(tcnum.Error, match="1 to 511"):
        tcnum.matmul(x, x, **CUBLAS, mantissa_bits=600)
    with pytest.raises(tcnum.Error, match="holds -128 to 127"):
        tcnum.matmul(x, x, **CUBLAS, in_format="e4m3")
    with pytest.raises(tcnum.Error, match="ascend"):
        tcnum.matmul(x, x, **CUBLAS, split_k_at=[3, 2])
    with pytest.raises(tcnum.Error, match="whole matrices"):
        tcnum.conv2d(x, x, **CUBLAS)
