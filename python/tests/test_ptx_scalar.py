"""Replays what a card gave for the scalar instructions of PTX, alone and in random kernels."""

import re
import shutil

import numpy as np
import pytest
from helpers import ROOT
from tools.ptx.card import ptxas
from tools.ptx.scalar import checksums
from tools.ptx.scalar.cases import THREADS, Case, form_case, kernel
from tools.ptx.scalar.compare import compare, emulate, read
from tools.ptx.scalar.forms import existing

import tcnum.ptx

RECORD = read(ROOT / "data/ptx/scalar.json.gz")
needs_ptxas = pytest.mark.skipif(not shutil.which(ptxas()), reason="needs nvcc: ptxas lists the forms")


def test_each_form_gives_the_cards_bits():
    outcome = compare(RECORD, "forms")
    assert outcome.differing == {}
    assert outcome.equal == 1983


# Where the first blocks of a random kernel differ: the instruction that is reported, and what ptxas 13.0 did.
PTXAS_DECIDED = {
    "1067": ("sub", "It fused a product in some copies of an unrolled loop."),
    "1361": ("sub", "It fused a product in some copies of an unrolled loop."),
    "1047": ("neg", "It dropped the negation of a NaN's negation."),
    "1173": ("neg", "It dropped the negation of a NaN's negation."),
    "1398": ("neg", "It dropped the negation of a NaN's negation."),
    "1183": ("neg", "It folded the negation of a NaN into a selection."),
    "1004": ("set", "It found that a set gives 1, and computed the cosine itself."),
    "1037": ("slct", "It took a square for positive in slct, and so could fuse it."),
    "1222": ("slct", "It took a NaN from ex2 for positive in slct."),
    "1335": ("slct", "It took a NaN from ex2 for positive in slct."),
    "1339": ("slct", "It took the square of a NaN for positive in slct."),
    "1054": ("set", "It converted the f16 that a set gives as if it were a bf16 of the same value."),
    "1135": ("set", "It lost the .ftz of a set that a cnot reads."),
    "1199": ("set", "It converted a negated result of set to u64 without saturation."),
    "1250": ("div", "Its x / x is neither 1 nor -1."),
    "1312": ("set", "It lost the .xorsign.abs of a max with 0."),
    "1381": ("sub", "It lost the carry of x - x."),
}


def test_random_kernels_give_the_cards_bits():
    outcome = compare(RECORD, "mixes")
    assert set(outcome.differing) == set(PTXAS_DECIDED)
    assert outcome.equal == 400 - len(PTXAS_DECIDED)
    for seed, (opcode, _) in PTXAS_DECIDED.items():
        assert any(remark.instruction.startswith(opcode) for remark in outcome.differing[seed]), seed


def test_the_cards_checksum_is_the_hosts_and_sees_two_signs_change():
    results = np.random.default_rng(0).integers(0, 2**32, (3, 5, THREADS), np.uint32)
    sums = np.zeros(3, np.uint64)
    tcnum.ptx.Module(checksums.KERNEL).launch("checksum", 3, THREADS, results, 5 * THREADS, sums)
    results[1, 2, :2] ^= 2**31
    assert (checksums.checksums(results) == sums).tolist() == [True, False, True]


def is_supported(form, target):
    try:
        tcnum.ptx.Module(form_case(form, target).text).signature("test")
    except tcnum.Error:
        return False
    return True


@needs_ptxas
@pytest.mark.parametrize("target", ["sm_75", "sm_80", "sm_89", "sm_100a", "sm_120a"])
def test_a_gpu_has_the_forms_that_ptxas_gives_it(target):
    assert {form for form in existing("sm_100a") if is_supported(form, target)} == set(existing(target))


def on_blackwell(kinds, statements):
    """The sources are a, b and c, and the result is d. All have 64 bits, and halves such as a0 and a1."""
    body = [".reg .b64 a, b, c, d; .reg .b32 a<2>, b<2>, c<2>, d<2>; .reg .b16 g, h; mov.b32 d1, 0;"]
    body += [f"ld.global.b64 {x}, [%in + {8 * n}]; mov.b64 {{{x}0, {x}1}}, {x};" for n, x in enumerate("abc")]
    body += [
        "cvt.u16.u32 g, a0; cvt.u16.u32 h, b0;",
        statements,
        "st.b32 [%out], d0; st.b32 [%out + 256], d1;",
    ]
    results, report = emulate(Case(kernel(body, 3, 2, "sm_100a"), kinds, 2, 1), blocks=32)
    return results, {
        re.sub(r"\..*", "", remark.instruction) for remark in report.remarks if remark.kind == "assumed"
    }


@pytest.mark.parametrize(
    ("kinds", "new", "measured"),
    [
        (
            ("f32x2",) * 3,
            "add.rm.f32x2 d, a, b; mov.b64 {d0, d1}, d;",
            "add.rm.f32 d0, a0, b0; add.rm.f32 d1, a1, b1;",
        ),
        (
            ("f32x2",) * 3,
            "mul.rn.ftz.f32x2 d, a, b; mov.b64 {d0, d1}, d;",
            "mul.rn.ftz.f32 d0, a0, b0; mul.rn.ftz.f32 d1, a1, b1;",
        ),
        (
            ("f32x2",) * 3,
            "fma.rn.f32x2 d, a, b, c; mov.b64 {d0, d1}, d;",
            "fma.rn.f32 d0, a0, b0, c0; fma.rn.f32 d1, a1, b1, c1;",
        ),
        (("bf16", "f32", "f32"), "sub.rz.f32.bf16 d0, g, b0;", "cvt.f32.bf16 d0, g; sub.rz.f32 d0, d0, b0;"),
        (
            ("f16", "f16", "f32"),
            "fma.rn.sat.f32.f16 d0, g, h, c0;",
            "cvt.f32.f16 a0, g; cvt.f32.f16 b0, h; fma.rn.sat.f32 d0, a0, b0, c0;",
        ),
        (("f32",) * 3, "max.NaN.f32 d0, a0, b0, c0;", "max.NaN.f32 d0, a0, b0; max.NaN.f32 d0, d0, c0;"),
        (
            ("f32",) * 3,
            "min.abs.f32 d0, a0, b0, c0;",
            "min.xorsign.abs.f32 d0, a0, b0; min.xorsign.abs.f32 d0, d0, c0; abs.f32 d0, d0;",
        ),
    ],
)
def test_blackwells_forms_equal_measured_ones_and_say_that_they_are_assumed(kinds, new, measured):
    (results, assumed), (expected, assumed_before) = on_blackwell(kinds, new), on_blackwell(kinds, measured)
    assert np.array_equal(results, expected)
    assert assumed - assumed_before == {new.split(".")[0]}
