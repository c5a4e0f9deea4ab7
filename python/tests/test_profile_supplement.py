"""Batched, grouped and small products, against probes of both cards that went into no profile."""

import json

import pytest
from helpers import ROOT

import tcnum

torch = pytest.importorskip("torch")
evaluate = pytest.importorskip("tools.profiling.supplement.evaluate")
operators = pytest.importorskip("tools.profiling.supplement.operators")

PROBES = ROOT / "data/profiles/h200-probes.npz"
OF_H100 = ROOT / "data/profiles/h100-sxm-families.npz"
CASES = json.loads((ROOT / "data/profiles/h200-operators.json").read_text())


def count(outcomes, basis, is_exact):
    return sum(number for key, number in outcomes.items() if key[1:] == (basis, is_exact))


@pytest.mark.parametrize("gpu", ["H100", "H200"])
def test_batched_calls_are_inferred(gpu):
    outcomes = evaluate.judge(PROBES, "batches", gpu, 600)
    assert count(outcomes, "inferred", True) >= 480
    # Most of these have a K of 1, and differ in the sign of a zero.
    assert count(outcomes, "inferred", False) <= 24


@pytest.mark.parametrize("family", ["layers", "odd_layers", "ragged_sums", "long_layers"])
def test_an_inferred_order_of_a_layer_is_seldom_wrong(family):
    outcomes = evaluate.judge(OF_H100, family, "H100", 300)
    assert count(outcomes, "inferred", True) >= 200
    assert count(outcomes, "inferred", False) <= 8


def test_an_h200_has_orders_of_its_own():
    own, other = (evaluate.judge(PROBES, "layers", gpu, 1000) for gpu in ("H200", "H100"))
    assert count(own, "recorded", False) == 0
    assert count(own, "inferred", False) < count(other, "inferred", False)
    assert count(own, "recorded", True) + count(own, "inferred", True) >= 850
    assert count(own, "inferred", False) <= 5


@pytest.mark.parametrize("sizes", [(108, 3072, 384), (114, 576, 1408)])
def test_an_order_for_which_the_survey_cannot_vouch_is_assumed(sizes):
    order = tcnum.predict(*sizes, gpu="H200", in_format="f32")
    assert (order.basis, "are few, or differ" in order.note) == ("assumed", True)


def test_the_report_says_that_an_inferred_order_can_be_wrong():
    x = torch.ones(2, 64, 64, dtype=torch.bfloat16)
    with tcnum.torch.emulate(gpu="H200") as coverage:
        x @ x
    assert "orders: inferred (1)\nan inferred order rests on similar calls and can be wrong" in str(coverage)


def test_batches_that_a_gap_misaligns_are_assumed():
    for gap, basis in ((8, "inferred"), (1, "assumed")):
        x = torch.ones(2, 64 * 64 + gap, dtype=torch.bfloat16)[:, :-gap].view(2, 64, 64)
        with tcnum.torch.emulate(gpu="H200") as coverage:
            x @ x
        assert coverage.basis == {basis: 1}


def replay(name):
    """For each case, its format, whether it has the card's bits, and whether its order is assumed."""
    make, outcomes = getattr(operators, name), []
    for *case, expected in CASES[name]:
        with tcnum.torch.emulate(gpu="H200") as coverage:
            is_exact = operators.digest(make("cpu", *case)) == expected
        outcomes.append((case[0], is_exact, "assumed" in coverage.basis))
    return outcomes


def test_grouped_products_have_a_kernel_of_their_own_only_in_bf16():
    outcomes = replay("grouped")
    assert all(is_exact and not is_assumed for name, is_exact, is_assumed in outcomes if name == "bf16")
    assert all(is_exact or is_assumed for _, is_exact, is_assumed in outcomes)
    assert sum(not is_exact for _, is_exact, _ in outcomes) <= 2


def test_only_a_batch_of_rows_or_columns_keeps_the_sign_of_a_zero_product():
    assert all(is_exact for _, is_exact, _ in replay("outer"))
