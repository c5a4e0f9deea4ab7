"""Runs the cases on a card or on the executor, and keeps digests of their results."""

from __future__ import annotations

import gzip
import json
import subprocess
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tools.ptx.card import Gpu, assemble, ptxas
from tools.ptx.scalar.cases import THREADS, Case, Results, digest, form_case
from tools.ptx.scalar.forms import existing
from tools.ptx.scalar.mixes import mix_case

if TYPE_CHECKING:
    from tcnum.ptx import LaunchReport

_MIXES = 400
# The first blocks, and all.
_BLOCKS = {"forms": (32, 4096), "mixes": (1, 256)}


def case_of(name: str, forms: tuple[str, ...]) -> Case:
    """A random kernel's name is its seed."""
    return mix_case(int(name), forms) if name.isdigit() else form_case(name)


def capture(file: Path, samples: Path | None, first_seed: int) -> None:
    gpu, forms = Gpu(), tuple(existing("sm_90a"))
    kept: dict[str, Any] = {}

    def digests(group: str, name: str) -> list[str]:
        case, (first, blocks) = case_of(name, forms), _BLOCKS[group]
        operands, results = case.arguments(blocks)
        gpu.launch(assemble(case.text), "test", blocks, THREADS, operands, results)
        kept[name] = results[:first].copy()
        return [digest(results[:first]), digest(results)]

    version = subprocess.check_output([ptxas(), "--version"], text=True).splitlines()[-2]
    record: dict[str, Any] = {"gpu": gpu.name, "ptxas": version, "blocks": _BLOCKS}
    for group, names in ("forms", forms), ("mixes", [str(first_seed + n) for n in range(_MIXES)]):
        with ThreadPoolExecutor() as pool:
            record[group] = dict(zip(names, pool.map(digests, [group] * len(names), names), strict=True))
    file.write_bytes(gzip.compress(json.dumps(record, indent=0).encode(), mtime=0))
    if samples:
        np.savez_compressed(samples, **kept)


def read(file: Path) -> Any:
    return json.loads(gzip.decompress(file.read_bytes()))


def emulate(case: Case, blocks: int, gpu: str = "H200") -> tuple[Results, LaunchReport]:
    import tcnum.ptx  # A machine with a card need not have it.

    operands, results = case.arguments(blocks)
    with warnings.catch_warnings(action="ignore"):
        return results, tcnum.ptx.Module(case.text, gpu).launch("test", blocks, THREADS, operands, results)


@dataclass
class Outcome:
    results: int = 0  # Of the kernels that are equal.
    differing: list[str] = field(default_factory=list)


def compare(file: Path, whole: bool, groups: tuple[str, ...] = tuple(_BLOCKS)) -> Outcome:
    record, outcome = read(file), Outcome()
    forms = tuple(record["forms"])
    for group in groups:
        for name, digests in record[group].items():
            case = case_of(name, forms)
            results, _ = emulate(case, record["blocks"][group][whole])
            if digest(results) == digests[whole]:
                outcome.results += case.count(results)
            else:
                outcome.differing.append(name)
    return outcome
