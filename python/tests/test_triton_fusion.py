"""The products that tcnum.ptx fuses, against the line tables of the ptxas of Triton and of CUDA."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from helpers import ROOT
from tools.ptx import card
from tools.ptx.fusion import random_kernels
from tools.ptx.fusion.compare import Programs, Tally, compare

triton = pytest.importorskip("triton")

BIN = Path(triton.__file__).parent / "backends/nvidia/bin"
CHOICES = Path(os.environ.get("TCNUM_BUILD", ROOT / "build")) / "tests/ptx/fuse/ptxas_choices"
EFFORT = int(os.environ.get("TCNUM_TEST_EFFORT", "1"))

pytestmark = pytest.mark.skipif(not CHOICES.exists(), reason="needs build: ptxas_choices is not built")


def tally_of(source, ptxas, fuses=True, choices=CHOICES):
    tally = Tally()
    compare(Programs(choices, Path(ptxas), BIN / "nvdisasm"), source, tally, fuses)
    return tally


def random_file(folder, target, count):
    path = folder / "random.ptx"
    path.write_text(random_kernels.module(range(count), target))
    return path


@pytest.mark.parametrize(
    ("ptxas", "target"),
    [("ptxas", "sm_80"), ("ptxas", "sm_90"), ("ptxas-blackwell", "sm_100"), ("ptxas-blackwell", "sm_120")],
)
def test_random_kernels_fuse_as_in_ptxas(ptxas, target, tmp_path):
    tally = tally_of(random_file(tmp_path, target, 80 * EFFORT), BIN / ptxas)
    assert tally.wrong == []
    assert 100 < tally.fused < tally.compared / 2
    assert len(tally.unsure) < tally.compared / 10


def test_nothing_fuses_where_that_is_turned_off(tmp_path):
    tally = tally_of(random_file(tmp_path, "sm_90", 30), BIN / "ptxas", fuses=False)
    assert (tally.wrong, tally.fused) == ([], 0)
    assert tally.compared > 100


def test_the_comparison_finds_wrong_choices(tmp_path):
    never_fuses = tmp_path / "never_fuses"
    never_fuses.write_text(f'#!/bin/sh\nexec "{CHOICES}" "$1" 0 "$3"\n')
    never_fuses.chmod(0o755)
    tally = tally_of(random_file(tmp_path, "sm_90", 30), BIN / "ptxas", choices=never_fuses)
    assert len(tally.wrong) > 0.9 * tally.fused > 20


def test_everyday_cuda_fuses_as_in_ptxas(tmp_path):
    nvcc = shutil.which("nvcc", path=str(Path(card.ptxas()).parent))
    if nvcc is None:
        pytest.skip("needs nvcc: it compiles the kernels")
    source = tmp_path / "kernels.ptx"
    subprocess.run(
        [nvcc, "-ptx", "-arch=sm_90", ROOT / "tools/ptx/fusion/kernels.cu", "-o", source], check=True
    )
    tally = tally_of(source, card.ptxas())
    assert (tally.wrong, tally.unsure) == ([], [])
    assert tally.fused > 30
