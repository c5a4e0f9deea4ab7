"""Captures the scalar instructions on a Hopper card, or compares the executor with a capture.

A capture has two digests for each kernel: of its first blocks, which the tests replay, and of all.
"""

from __future__ import annotations

import argparse
from pathlib import Path

from tools.ptx.scalar.capture import BLOCKS, capture


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.ptx.scalar", description=__doc__)
    parser.add_argument("action", choices=("capture", "compare"))
    parser.add_argument("file", type=Path, help="such as data/ptx/scalar.json.gz")
    parser.add_argument("--seed", type=int, default=1000, help="of the first random kernel to capture")
    options = parser.parse_args()
    if options.action == "capture":
        capture(options.file, options.seed)
        return 0

    from tools.ptx.scalar.compare import compare, read  # A machine with a card need not have tcnum.

    failures = 0
    for group in BLOCKS:
        outcome = compare(read(options.file), group, whole=True)
        print(f"{outcome.equal} {group} give the card's {outcome.results:,} results")
        for name, remarks in outcome.differing.items():
            print(f"  {name} differs", *remarks, sep="\n    ")
        failures += len(outcome.differing)
    return 1 if failures else 0


if __name__ == "__main__":
    raise SystemExit(main())
