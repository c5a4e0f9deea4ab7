"""Every unit that mmasim also has, on directed inputs. docs/reference/evidence.md lists the differences."""

import dataclasses
import re

import numpy as np
import pytest
from helpers import bits

import tcnum

torch = pytest.importorskip("torch")
try:
    from mmasim import amd, nv_ptx
    from mmasim.amd import isa_mfma
    from mmasim.nv_ptx import isa_mma, isa_tcgen05mma, isa_wgmma
except (ImportError, RuntimeError) as error:  # It compiles a kernel as it is imported, with ninja.
    pytest.skip(f"mmasim does not import: {error}", allow_module_level=True)

FAMILIES = [
    ("mma.", nv_ptx.MMA, isa_mma.mma_shape_and_type),
    ("mma.", nv_ptx.MMABlockScale, isa_mma.mma_block_scale_shape_and_type),
    ("wgmma.", nv_ptx.WGMMA, isa_wgmma.wgmma_shape_and_type),
    ("tcgen05.", nv_ptx.TCGen05MMA, isa_tcgen05mma.tcgen05mma_shape_and_type),
    ("tcgen05.", nv_ptx.TCGen05MMABlockScale, isa_tcgen05mma.tcgen05mma_block_scale_shape_and_type),
    ("v_mfma_", amd.MFMA, isa_mfma.arch_mfma_suffix),
]


def our_name(prefix, theirs):
    name = re.sub(r"^m64n\d+", "m64n8", theirs)
    if block := re.search(r"k(\d+)\.kind.*\.block(\d+)", name):
        name = name.replace(f"block{block[2]}", f"block_scale.scale_vec::{int(block[1]) // int(block[2])}X")
    if prefix == "tcgen05.":
        name = re.sub(r"^m\d+n\d+|\.kind::(tf32|f16|f8f6f4)", "", name)
    return prefix + name


def their_units():
    """By architecture and our name. Shapes that differ only in M or N share one."""
    units = {}
    for prefix, simulator, table in FAMILIES:
        for architecture, names in table.items():
            for name in names:
                units.setdefault((architecture, our_name(prefix, name)), (simulator, name))
    return units


THEIRS = their_units()
OURS = {
    gpu: {row.name: row for row in tcnum.find_architecture(gpu).instructions}
    for gpu in {g for g, _ in THEIRS}
}


def as_tensor(x, unit):
    format = tcnum.Format(x.dtype)
    if format.bits >= 8:
        return torch.from_numpy(x.view(f"i{x.itemsize}")).view(getattr(torch, x.dtype.name))
    if unit.k == 64:
        return torch.from_numpy(x.astype(np.float16))
    return torch.from_numpy(bits(x) << (6 - format.bits))  # As the register holds it.


def run_theirs(gpu, name, unit, vectors):
    simulator, their_name = THEIRS[gpu, name]

    def rows(x):
        return as_tensor(x, unit)[:, :, None, :].expand(*vectors.d.shape, -1).contiguous()

    def columns(x):
        return as_tensor(x, unit).mT[:, None, :, :].expand(*vectors.d.shape, -1).contiguous()

    scales = () if vectors.a_scale is None else (rows(vectors.a_scale), columns(vectors.b_scale))
    instruction = simulator(gpu, their_name)
    return instruction.dpa(rows(vectors.a), columns(vectors.b), as_tensor(vectors.c, unit), *scales).numpy()


def documented_differences(unit, ours, theirs):
    """Where the bits may differ."""
    is_amd = unit.architecture.startswith("CDNA")
    allowed = np.zeros(ours.shape, bool)
    if is_amd or unit.a_format.name == "f64":
        allowed |= np.isnan(ours) & np.isnan(theirs)
    if unit.architecture in ("CDNA1", "CDNA3") and unit.block_size > 1:
        negative, positive = (ours, theirs) if unit.architecture == "CDNA1" else (theirs, ours)
        allowed |= (bits(negative) == 0x80000000) & (bits(positive) == 0)
    return allowed


@pytest.mark.parametrize(("gpu", "name"), THEIRS)
def test_differs_only_as_documented(gpu, name):
    unit = OURS[gpu][name]
    vectors = tcnum.generate(unit=unit, k=unit.k, m=4, n=4)
    has_f16_addend = name == "mma.m8n8k4.f32.f16.f16.f16"
    if has_f16_addend:
        with np.errstate(over="ignore", invalid="ignore"):
            vectors = dataclasses.replace(vectors, c=vectors.c.astype(np.float16))
    theirs = run_theirs(gpu, name, unit, vectors)
    allowed = documented_differences(unit, vectors.d, theirs)
    if has_f16_addend:
        allowed |= (vectors.c != 0) & (abs(vectors.c) < 2**-14)
    if gpu == "CDNA3" and unit.a_format.bits == 8:
        # The first block's result is the c of the second.
        first = tcnum.matmul(vectors.a[..., :16], vectors.b[:, :16], vectors.c, unit=unit)
        allowed |= ~np.isfinite(first) & np.isfinite(theirs)
    assert np.argwhere((bits(theirs) != bits(vectors.d)) & ~allowed).tolist() == []


@pytest.mark.parametrize(
    ("gpu", "name", "a", "b", "c", "ours", "theirs"),
    [
        ("CDNA3", "v_mfma_f32_16x16x16_f16", 0.0, np.inf, 0.0, 0xFFC00000, 0x7FFFFFFF),
        ("CDNA3", "v_mfma_f32_16x16x32_bf8_bf8", 2.0**13, 2.0**13, np.inf, 0x7F800000, 0x4F000000),
        ("CDNA3", "v_mfma_f32_32x32x8_bf16", -(2.0**-80), 2.0**-80, 0.0, 0, 0x80000000),
        ("CDNA1", "v_mfma_f32_16x16x16f16", 1.0, -0.0, -0.0, 0x80000000, 0),
    ],
)
def test_the_documented_examples(gpu, name, a, b, c, ours, theirs):
    unit = OURS[gpu][name]
    a, b = np.full((1, 1, unit.k), a, unit.a_format.dtype), np.full((1, unit.k, 1), b, unit.b_format.dtype)
    c = np.full((1, 1, 1), c, np.float32)
    vectors = tcnum.VectorFile(a=a, b=b, c=c, d=tcnum.matmul(a, b, c, unit=unit))
    assert (bits(vectors.d).item(), bits(run_theirs(gpu, name, unit, vectors)).item()) == (ours, theirs)


def test_the_catalog_has_every_instruction_of_mmasim():
    assert [(gpu, name) for gpu, name in THEIRS if name not in OURS[gpu]] == []
