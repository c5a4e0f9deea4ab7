"""Random kernels of products and sums, against an H200's results. test_triton_fusion.py has ptxas's side."""

import json

import pytest
from helpers import ROOT
from tools.ptx.fusion import capture, random_kernels

from tcnum import ptx

CAPTURED = ROOT / "data/ptx/fusion.json"
# Here ptxas 13.0 turns a 16-bit selp into a guarded load, which overwrites a value that a later sum reads.
MISCOMPILED = {631, 2252}


@pytest.mark.filterwarnings("ignore::tcnum.OptionWarning")
def test_a_kernel_has_the_cards_bits_unless_it_is_reported():
    hashes = json.loads(CAPTURED.read_text())["hashes"].split()
    module = ptx.Module(random_kernels.module(range(len(hashes)), capture.TARGET))
    reported, differing = set(), set()
    for seed, expected in enumerate(hashes):
        words, scale = capture.arguments(seed)
        report = module.launch(f"k{seed}", 1, random_kernels.THREADS, words, scale)
        if any(each.kind == "may-differ" for each in report.remarks):
            reported.add(seed)
        if capture.digest(seed, words) != expected:
            differing.add(seed)
    assert differing - reported == MISCOMPILED
    assert len(reported) < len(hashes) / 4
