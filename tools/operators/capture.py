"""Run every case on a GPU, and keep digests of the results. It needs PyTorch and expecttest, but not tcnum.

python -m tools.operators.capture operators.json.gz
"""

from __future__ import annotations

import argparse
import gzip
import json
import os
import re
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path

import torch

from tools.operators import hostile, layers, steps
from tools.operators.cases import RAISES, Case, Groups, digest


@cache
def all_groups(with_samples: bool = True) -> Groups:
    if not with_samples:
        return layers.groups() | hostile.groups() | steps.groups()
    from tools.operators import samples  # It takes seconds.

    return all_groups(False) | samples.groups()


def cases_of(name: str) -> Iterator[Case]:
    family, *others = name.split("/")
    if family == "steps" and others[-1].isdigit():
        return steps.groups(int(others[-1]))[name]()
    return all_groups(family.startswith("op_db"))[name]()


def _result(case: Case) -> str:
    operands = case.operands_on("cuda")  # This raises if an earlier kernel has broken the context.
    try:
        return digest(case.function(*operands))
    except Exception:
        torch.cuda.synchronize()
        return RAISES


def capture(name: str) -> str:
    """For each case, its fingerprint and then its result's digest."""
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    # The first call sets the card's order of kernels, over any that a case has asked for.
    torch._fused_sdp_choice(*[torch.zeros(1, 1, 8, 8, device="cuda")] * 3)
    return " ".join(case.fingerprint() + _result(case) for case in cases_of(name))


def write(path: Path, results: dict[str, str]) -> None:
    source = {"card": torch.cuda.get_device_name(), "torch": torch.__version__}
    path.write_bytes(gzip.compress(json.dumps(source | {"results": results}).encode(), mtime=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("--only", default="", help="a pattern for the names of groups")
    parser.add_argument("--seeds", type=int, nargs="+", help="take only the steps, as these draw them")
    given = parser.parse_args()
    if given.seeds:
        names = [name for seed in given.seeds for name in steps.groups(seed)]
    else:
        names = list(all_groups(not given.only.startswith("^steps")))
    names = [name for name in names if re.search(given.only, name)]
    with ProcessPoolExecutor(os.cpu_count(), get_context("spawn")) as pool:
        write(given.path, dict(zip(names, pool.map(capture, names, chunksize=4), strict=True)))


if __name__ == "__main__":
    main()
