"""Runs the cases on a card, and keeps digests of their results."""

from __future__ import annotations

import gzip
import json
import subprocess
from collections.abc import Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tools.ptx.card import Gpu, assemble, ptxas
from tools.ptx.scalar import checksums
from tools.ptx.scalar.cases import THREADS, Case, form_case, table
from tools.ptx.scalar.forms import existing, header
from tools.ptx.scalar.mixes import mix_case
from tools.ptx.scalar.operands import Words

# The first blocks, which the tests replay, and all.
BLOCKS = {"forms": (32, 2048), "mixes": (2, 512)}
_MIXES = 400


def case_of(name: str, forms: tuple[str, ...]) -> Case:
    """A random kernel's name is its seed."""
    return mix_case(int(name), forms) if name.isdigit() else form_case(name)


def _assemble_together(cases: Sequence[Case]) -> bytes:
    start = header("sm_90a")
    return assemble(
        start
        + "".join(
            case.text.removeprefix(start).replace("test", f"test{n}", 1) for n, case in enumerate(cases)
        )
    )


class Batch:
    """Cases that are ready for a card. Loading a module and waiting for a kernel take long, so few do."""

    def __init__(self, cases: list[Case], blocks: int, pool: Executor) -> None:
        self.cases, self.blocks = cases, blocks
        self._per_module = len(cases) // 32 + 1
        columns = list({case.kinds for case in cases})
        parts = [cases[n : n + self._per_module] for n in range(0, len(cases), self._per_module)]
        self._cubins = pool.map(_assemble_together, parts)
        self._tables = zip(columns, pool.map(partial(table, blocks=blocks), columns), strict=True)

    def run(self, gpu: Gpu) -> Words:
        """The checksums, by case and by block."""
        self._modules = [gpu.load(cubin) for cubin in self._cubins]
        self._operands = {columns: gpu.upload(rows) for columns, rows in self._tables}
        self.results = gpu.allocate(4 * THREADS * self.blocks * max(case.words for case in self.cases))
        summing = gpu.load(assemble(checksums.KERNEL))
        shape = (len(self.cases), self.blocks)
        sums = gpu.upload(np.zeros(shape, np.uint64))
        for n, case in enumerate(self.cases):
            self.launch(gpu, n)
            size, own = np.uint64(THREADS * case.words), sums + np.uint64(8 * n * self.blocks)
            gpu.launch(summing, "checksum", self.blocks, THREADS, self.results, size, own)
        return gpu.download(sums, shape, np.uint64)

    def launch(self, gpu: Gpu, n: int) -> None:
        case, (module, kernel) = self.cases[n], divmod(n, self._per_module)
        gpu.clear(self.results, 4 * THREADS * self.blocks * case.words)
        gpu.launch(
            self._modules[module],
            f"test{kernel}",
            self.blocks,
            THREADS,
            self._operands[case.kinds],
            self.results,
        )


def record_of(gpu: Gpu, names: dict[str, Sequence[str]], sums: dict[str, Words]) -> bytes:
    version = subprocess.check_output([ptxas(), "--version"], text=True).splitlines()[-2]
    record: dict[str, Any] = {"gpu": gpu.name, "ptxas": version, "blocks": BLOCKS}
    for group, rows in sums.items():
        record[group] = {
            name: [checksums.digest(row[:blocks]) for blocks in BLOCKS[group]]
            for name, row in zip(names[group], rows, strict=True)
        }
    return gzip.compress(json.dumps(record).encode(), mtime=0)


def capture(file: Path, first_seed: int) -> None:
    forms = existing("sm_90a")
    names: dict[str, Sequence[str]] = {"forms": forms, "mixes": [str(first_seed + n) for n in range(_MIXES)]}
    with ProcessPoolExecutor() as pool:
        batches = {
            group: Batch([case_of(name, forms) for name in names[group]], BLOCKS[group][1], pool)
            for group in names
        }
        gpu = Gpu()
        file.write_bytes(record_of(gpu, names, {group: batch.run(gpu) for group, batch in batches.items()}))
