"""Measure how many fresh calls of each family `predict` gets exactly."""

from __future__ import annotations

import argparse
import collections
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tcnum._base.requests import choose_profile
from tcnum._ops.profiles import adopt_prediction
from tools.profiling.supplement.calls import (
    AnyCall,
    Batched,
    card_corner,
    emulated_corner,
    fresh_batches,
    fresh_layers,
    fresh_long_layers,
    fresh_odd_layers,
    fresh_ragged_sums,
)

CALLS = 3000
FAMILIES: dict[str, Callable[[int, int], Sequence[AnyCall]]] = {
    "batches": fresh_batches,
    "layers": fresh_layers,
    "odd_layers": fresh_odd_layers,
    "ragged_sums": fresh_ragged_sums,
    "long_layers": fresh_long_layers,
}


def _seed_of(call: AnyCall) -> int:
    """The odd ones show how an addend meets the sum."""
    return 3 * (call.beta != 0) if isinstance(call, Batched) else 103


def capture(path: Path, seed: int) -> None:
    """The calls follow from the seed. Each has the CRC of its probe's corner, or 0 if that varies."""
    sums: dict[str, Any] = {
        family: np.array(
            [zlib.crc32(card_corner(x, _seed_of(x)) or b"") for x in fresh(CALLS, seed)], np.uint32
        )
        for family, fresh in FAMILIES.items()
    }
    with path.open("xb") as file:
        source = f"PyTorch {torch.__version__} on the {torch.cuda.get_device_name()}"
        np.savez(file, source=source, seed=seed, **sums)


def judge(
    path: Path, family: str, profile: Path | str, count: int = CALLS
) -> collections.Counter[tuple[str, str, bool]]:
    """How many of the first calls there are of each format, basis and outcome."""
    chosen = choose_profile(profile, None)
    outcomes: collections.Counter[tuple[str, str, bool]] = collections.Counter()
    with np.load(path) as file:
        for call, expected in zip(
            FAMILIES[family](count, int(file["seed"])), file[family].tolist(), strict=False
        ):
            order = adopt_prediction(chosen.predict(call.described()))
            is_exact = zlib.crc32(emulated_corner(order, call, _seed_of(call))) == expected
            outcomes[call.in_format, order.basis, is_exact] += 1
    return outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("probes", type=Path, help="a .npz file; if it does not exist, the GPU makes it")
    parser.add_argument("profile", help="the name of a card, or a file")
    parser.add_argument("--seed", type=int, default=2, help="draws the calls")
    arguments = parser.parse_args()
    if not arguments.probes.exists():
        capture(arguments.probes, arguments.seed)
    with np.load(arguments.probes) as file:
        families = [family for family in FAMILIES if family in file]
    for family in families:
        outcomes = judge(arguments.probes, family, arguments.profile)
        for name in ("bf16", "f16", "tf32", "f32", "recorded", "inferred", "assumed", "all"):
            counts = [(key[-1], count) for key, count in outcomes.items() if name in (*key, "all")]
            exact = sum(count for is_right, count in counts if is_right)
            print(f"{family}, {name}: {exact} of {sum(count for _, count in counts)} are exact")


if __name__ == "__main__":
    main()
