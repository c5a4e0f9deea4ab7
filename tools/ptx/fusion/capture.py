"""Runs the random kernels on a real card of compute capability 9.0, and keeps a hash of each one's results.

python -m tools.ptx.fusion.capture FILE COUNT
"""

from __future__ import annotations

import functools
import json
import sys
import zlib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tools.ptx import card
from tools.ptx.fusion.random_kernels import THREADS, WORDS, module, type_of

TARGET, CAPABILITY = "sm_90", 90
_BATCH = 50
_FIELDS = {"f16": (5, 10), "bf16": (8, 7), "f32": (8, 23), "f64": (11, 52)}


def _fields(seed: int) -> tuple[int, int]:
    """The bits of the exponent and of the fraction."""
    return _FIELDS[type_of(seed, CAPABILITY).removesuffix("x2")]


@functools.cache
def _operands(exponent_bits: int, fraction_bits: int) -> NDArray[np.uint64]:
    random, size = (
        np.random.RandomState(exponent_bits + fraction_bits),
        (1 + exponent_bits + fraction_bits) // 8,
    )
    shape, top = (THREADS, WORDS * 8 // size), 2**exponent_bits - 1
    exponents = random.randint(top // 2 - 2, top // 2 + 3, shape)
    limits = random.choice([0, 0, 1, 2, top // 4, top // 4 + 1, top * 3 // 4, top - 2, top - 1], shape)
    is_hostile = (np.arange(THREADS) >= THREADS // 2)[:, None] & (random.rand(*shape) < 0.4)
    leading = np.where(is_hostile, limits, exponents) + (random.randint(0, 2, shape) << exponent_bits)
    codes = (leading << fraction_bits) + random.randint(0, 2**fraction_bits, shape, dtype=np.int64)
    return np.asarray(codes, f"u{size}").view(np.uint64)


def arguments(seed: int) -> tuple[NDArray[np.uint64], np.uint64]:
    """Half of the threads have operands near 1, and the rest also some near the format's limits."""
    operands = _operands(*_fields(seed))
    return np.hstack([operands, np.zeros_like(operands)]), operands[0, 0]


def digest(seed: int, words: NDArray[np.uint64]) -> str:
    """All NaNs count as one, since ptxas keeps a payload wherever it can drop an instruction."""
    exponent_bits, fraction_bits = _fields(seed)
    width = 1 + exponent_bits + fraction_bits
    codes = words[:, WORDS:].copy().view(f"u{width // 8}")
    magnitude = codes.dtype.type(2 ** (width - 1) - 1)
    codes[codes & magnitude > codes.dtype.type((2**exponent_bits - 1) << fraction_bits)] = magnitude
    return f"{zlib.crc32(codes.tobytes()):08x}"


def _run(gpu: card.Gpu, seeds: range) -> list[str]:
    """Loading a module and copying take far longer than a kernel, so a batch shares them."""
    loaded = gpu.load(card.assemble(module(seeds, TARGET)))
    operands, scales = zip(*map(arguments, seeds), strict=True)
    start = gpu.upload(np.stack(operands))
    for place, (seed, scale) in enumerate(zip(seeds, scales, strict=True)):
        gpu.launch(loaded, f"k{seed}", 1, THREADS, start + np.uint64(place * operands[0].nbytes), scale)
    results = gpu.download(start, (len(seeds), *operands[0].shape), np.uint64)
    return [digest(seed, words) for seed, words in zip(seeds, results, strict=True)]


def main(path: Path, count: int) -> None:
    gpu = card.Gpu()
    batches = [range(first, min(first + _BATCH, count)) for first in range(0, count, _BATCH)]
    hashes = [each for batch in batches for each in _run(gpu, batch)]
    path.write_text(json.dumps({"gpu": gpu.name, "hashes": " ".join(hashes)}) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
