"""Compares the products that tcnum fuses with ptxas's, and fails if any differs with no report."""

from __future__ import annotations

import argparse
import sys
import tempfile
from pathlib import Path

from tools.ptx import card
from tools.ptx.fusion import random_kernels
from tools.ptx.fusion.compare import Programs, Tally, compare


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.ptx.fusion", description=__doc__)
    parser.add_argument("choices", type=Path, help="the program ptxas_choices, which is built with the tests")
    parser.add_argument("files", type=Path, nargs="*", help="PTX files")
    parser.add_argument("--nvdisasm", type=Path, default="nvdisasm", help="Triton's wheel has one")
    parser.add_argument("--ptxas", type=Path, default=card.ptxas())
    parser.add_argument(
        "--random", type=int, default=0, metavar="COUNT", help="random kernels for each target"
    )
    parser.add_argument("--seed", type=int, default=0, help="of the first random kernel")
    parser.add_argument("--targets", nargs="+", default=["sm_90"])
    parser.add_argument("--no-fmad", action="store_true", help="assemble with --fmad=false")
    parser.add_argument(
        "--verbose", action="store_true", help="also list the sums that are reported as unsure"
    )
    options = parser.parse_args()

    programs, tally = Programs(options.choices, options.ptxas, options.nvdisasm), Tally()
    folder = Path(tempfile.mkdtemp(prefix="fusion")) if options.random else Path()
    written = [folder / f"{target}.ptx" for target in options.targets if options.random]
    for path in written:
        path.write_text(random_kernels.module(range(options.seed, options.seed + options.random), path.stem))
    for path in [*options.files, *written]:
        compare(programs, path, tally, fuses=not options.no_fmad)

    for place in tally.unsure if options.verbose else []:
        print(f"{place}: unsure")
    for place in tally.wrong:
        print(f"{place}: differs")
    print(tally)
    return 1 if tally.wrong else 0


if __name__ == "__main__":
    sys.exit(main())
