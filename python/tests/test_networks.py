"""Replays what an H100 gave for random calls and whole networks."""

import json

import numpy as np
import pytest
from helpers import ROOT, bits

import tcnum

torch = pytest.importorskip("torch")
DATA = ROOT / "data/networks"


def captured(kind):
    return json.loads((DATA / f"{kind}.json").read_text())["results"]


@pytest.mark.parametrize("kind", ["attention", "convolution", "step"])
def test_a_random_call_is_exact_unless_the_report_warns(kind):
    from tools.networks.random_calls import CALLS, digest

    results, warned = captured(kind), 0
    with tcnum.torch.emulate(
        "H100", profile=None if kind == "step" else DATA / f"{kind}.profile.json"
    ) as coverage:
        for seed, expected, _ in results:
            call = CALLS[kind].draw(seed)
            with torch.utils._python_dispatch._disable_current_modes():
                operands = call.operands()
            before = coverage.assumptions.total() + coverage.may_differ.total()
            y = call.run(*operands)
            is_warned = coverage.assumptions.total() + coverage.may_differ.total() > before
            assert is_warned or digest(y) == expected, call
            warned += is_warned
    assert warned == sum(outcome != "exact" for *_, outcome in results)


@pytest.mark.parametrize("name", ["llama", "gpt2", "resnet"])
def test_a_network_has_the_cards_logits(name):
    pytest.importorskip("transformers")
    from tools.networks.networks import Run

    run = Run(name, "bfloat16", 1, *((8, 224) if name == "resnet" else (1, 200)))
    model, x = run.build()
    with tcnum.torch.emulate("H100") as coverage:
        logits = run.logits(model, x)
    assert np.array_equal(bits(logits[-32:]), np.load(DATA / "networks-1.npz")[name])
    assert not coverage.may_differ


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(("fields", "expected", "outcome"), captured("network"))
def test_other_sizes_formats_and_decoding_have_the_cards_logits(fields, expected, outcome):
    pytest.importorskip("transformers")
    from tools.networks.networks import Run
    from tools.networks.random_calls import digest

    run = Run(*fields)
    model, x = run.build()
    with tcnum.torch.emulate(
        "H100", profile=DATA / "network.profile.json" if run.model == "resnet" else None
    ) as coverage:
        logits = run.logits(model, x)
    if run == Run("gpt2-wide", "bfloat16", 3, 1, 143, 0):
        # The profile misses the splits of its last product.
        assert coverage.basis["assumed"] == 1
    else:
        assert (digest(logits) == expected) == (outcome == "exact")


def test_a_layer_has_the_cards_bits_unless_the_report_warns():
    from tools.networks.random_calls import CALLS, digest

    for seed, expected, outcome in captured("layer"):
        call = CALLS["layer"].draw(seed)
        operands = call.operands()
        with tcnum.torch.emulate("H100") as coverage:
            y = call.run(*operands)
        is_warned = "assumed" in coverage.basis or bool(coverage.may_differ)
        assert is_warned == (outcome != "exact"), call
        assert (digest(y) == expected) == outcome.endswith("exact"), call


def test_an_engine_is_inferred_only_for_the_measured_card_and_aligned_operands():
    x, w = torch.ones(2, 3, 32, 32), torch.ones(64, 3, 4, 4)
    shifted = torch.ones(x.numel() + 1)[1:].view_as(x)
    for gpu, images, basis in (
        ("H100", x, "inferred"),
        ("H100 PCIe", x, "assumed"),
        ("H100", shifted, "assumed"),
    ):
        with tcnum.torch.emulate(gpu) as coverage:
            torch.conv2d(images, w, stride=4)
        assert coverage.basis == {basis: 1}
