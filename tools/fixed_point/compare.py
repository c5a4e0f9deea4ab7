"""Compare every output of fresh calls of DGEMM and ZGEMM on this GPU with the scheme `cublas-fp64`."""

from __future__ import annotations

import argparse
import collections
import functools
import json
import multiprocessing
from pathlib import Path
from typing import Any

import torch

from tools.fixed_point.calls import KINDS, Call, codes_of, digest
from tools.fixed_point.card import Cublas

cublas = functools.cache(Cublas)


def compare(key: tuple[str, int, int]) -> dict[str, Any]:
    call = Call.draw(*key)
    operands = call.operands()
    captured, bits = cublas().multiply(call, operands)
    torch.cuda.empty_cache()
    computed, is_assumed = call.emulate(operands)
    differing = int((codes_of(captured) != codes_of(computed)).sum())
    outcome = "assumed" if is_assumed else "wrong" if differing else "exact"
    if differing:
        print(
            f"{outcome}: {differing} numbers differ in {key}, {call}, for which cuBLAS reports {bits} bits",
            flush=True,
        )
    return {"call": key, "digest": digest(captured), "bits": bits, "outcome": outcome}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="a file that gets a line of JSON for each call")
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--processes", type=int, default=6)
    for kind, count in zip(KINDS, (300, 200, 40, 60), strict=True):
        parser.add_argument(f"--{kind}", type=int, default=count, help=f"the number of {kind} calls")
    arguments = parser.parse_args()
    keys = [(kind, arguments.seed, n) for kind in KINDS for n in range(getattr(arguments, kind))]
    keys.sort(key=lambda key: -Call.draw(*key).products)  # So that no process ends long after the others.
    outcomes: collections.Counter[tuple[str, str]] = collections.Counter()
    with (
        multiprocessing.get_context("spawn").Pool(arguments.processes) as pool,
        arguments.output.open("w") as file,
    ):
        for row in pool.imap_unordered(compare, keys):
            print(json.dumps(row), file=file, flush=True)
            outcomes[row["call"][0], row["outcome"]] += 1
    for (kind, outcome), count in sorted(outcomes.items()):
        print(f"{count} {kind} calls are {outcome}")


if __name__ == "__main__":
    main()
