"""Captures the scalar instructions on a card, or compares the executor with a capture.

    python -m tools.ptx.scalar capture FILE [--samples FILE.npz]
    python -m tools.ptx.scalar compare FILE [--whole]

A capture has two digests for each case: of its first blocks, which the tests replay, and of all.
"""

from __future__ import annotations

import argparse
from pathlib import Path

from tools.ptx.scalar.capture import capture, compare


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=("capture", "compare"))
    parser.add_argument("file", type=Path, help="a .json.gz")
    parser.add_argument("--samples", type=Path, help="where to keep the results of the first blocks")
    parser.add_argument("--seed", type=int, default=0, help="of the first random kernel")
    parser.add_argument("--whole", action="store_true", help="compare all blocks")
    options = parser.parse_args()
    if options.action == "capture":
        capture(options.file, options.samples, options.seed)
        return 0
    outcome = compare(options.file, options.whole)
    print(*outcome.differing, sep="\n")
    print(f"{outcome.results:,} results are equal, and {len(outcome.differing)} kernels differ")
    return 1 if outcome.differing else 0


if __name__ == "__main__":
    raise SystemExit(main())
