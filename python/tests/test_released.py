"""What version 0.1.0 offered still works. tests/released/README.md describes the files."""

import dataclasses
import importlib
import inspect
import subprocess
import sys

import numpy as np
import pytest
from helpers import ROOT, assert_same_bits, normal

import tcnum

RELEASED = ROOT / "tests/released"
NAMES = [line.split() for line in (RELEASED / "python_names.txt").read_text().splitlines()]
NEEDS = {"torch": "torch", "plots": "matplotlib"}


def find(path):
    """The object of that name, or None for a field of a dataclass."""
    _, *words = path.split(".")
    found = tcnum
    if words[0] in NEEDS:
        pytest.importorskip(NEEDS[words[0]])
        found = importlib.import_module(f"tcnum.{words.pop(0)}")
    for word in words:
        if dataclasses.is_dataclass(found) and word in {field.name for field in dataclasses.fields(found)}:
            return None
        found = getattr(found, word)
    return found


@pytest.mark.parametrize("line", NAMES, ids=lambda line: line[0])
def test_a_name_takes_the_calls_that_it_took(line):
    path, *parameters = line
    found = find(path)
    if not parameters:
        return  # find() has raised if the name is gone.
    now = inspect.signature(found)
    named = [each for each in parameters if not each.startswith("*")]
    positional = [each.strip("/=") for each in named if not each.startswith(":")]
    keywords = {each.strip(":="): 0 for each in named if each.startswith(":")}
    by_position = now.bind(*positional, **keywords).arguments
    assert all(by_position[name] == name for name in positional if f"/{name}" not in named)
    required = [each for each in named if not each.endswith("=")]
    now.bind(
        *(0 for each in required if each.startswith("/")),
        **{each.strip(":"): 0 for each in required if not each.startswith("/")},
    )
    if any(each.startswith("**") for each in parameters):
        assert any(each.kind is each.VAR_KEYWORD for each in now.parameters.values())


H100 = {"gpu": "H100"}
CALLS = [
    H100 | {"instruction": "mma.m16n8k16.f32.f16.f16.f32", "in_format": "f16", "acc_format": "f32"},
    {"gpu": "MI300X", "reading": tcnum.find_instruction("MI300X", "f16").readings.copy().popitem()[0]},
    H100 | {"sparse": False, "a_index": None, "preset": "cublas"},
    {"baseline": "fma", "backend": "reference", "threads": 1, "simd_target": ""},
    {"unit": tcnum.find_instruction("A100", "f16"), "schedule": tcnum.Schedule(promote_every=16)},
    {"model": RELEASED / "files/model_windowed.json"},
    H100 | {"in_format": "e4m3", "convert": "rz", "convert_overflow": "saturate", "promote_every": 32},
    H100 | {"split_k_size": 16, "partial_format": "f16", "reduction": "in-place"},
    H100 | {"split_k_count": 2, "split_k_tile": 32, "split_k_interleaved": True},
    H100 | {"residue_first": 32, "addend": "epilogue", "alpha": 0.3, "beta": 0.7, "epilogue": "fused-beta"},
    H100 | {"out_format": "bf16", "out_rounding": "stochastic", "out_overflow": "saturate", "seed": 5},
    H100 | {"a_scale": np.float32(0.3), "b_scale": np.float32(0.7), "bias": np.float32([1, 2])},
]


def results_of_every_call():
    a, b, c = normal(3, 100), normal(100, 2), normal(3, 2, dtype=np.float32)
    return np.stack([tcnum.matmul(a, b, c, **call).astype(np.float32) for call in CALLS])


def test_every_keyword_gives_the_bits_that_it_gave():
    assert_same_bits(results_of_every_call(), np.load(RELEASED / "files/python_results.npy"))


@pytest.mark.parametrize("name", ["check_a_kernel", "custom_unit", "dask_rows"])
def test_an_example_still_runs(name):
    if name == "dask_rows":
        pytest.importorskip("dask")
    assert subprocess.check_output([sys.executable, RELEASED / f"examples/{name}.py"])
