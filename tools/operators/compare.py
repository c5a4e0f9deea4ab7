"""Run the cases of a capture under `emulate`, and list each difference that the report does not name.

python -m tools.operators.compare operators.json.gz

Under `tcnum emulate`, they run on its GPU instead.
"""

from __future__ import annotations

import argparse
import gzip
import json
import re
import sys
import warnings
from collections import Counter
from pathlib import Path
from typing import Literal, TypeAlias

import tcnum
import tcnum.torch
from tcnum._base.ledger import emulated_gpu
from tcnum.torch._cuda import the_gpu
from tools.operators.capture import cases_of
from tools.operators.cases import RAISES, Case, digest

Outcome: TypeAlias = Literal[
    "exact",
    "reported",
    "both raise",
    "refused",
    "as on a CPU",
    "other operands",
    "differs",
    "other type",
    "raises",
    "does not raise",
]
FAULTS = ("differs", "other type", "raises", "does not raise")


def read(path: Path) -> dict[str, str]:
    results: dict[str, str] = json.loads(gzip.decompress(path.read_bytes()))["results"]
    return results


def natively(case: Case) -> str:
    try:
        return digest(case.function(*case.operands_on("cpu")))
    except Exception:
        return RAISES


def on_the_emulated_gpu(case: Case) -> tuple[str, bool]:
    operands, coverage = case.operands_on("cuda"), the_gpu().coverage
    before = coverage.assumptions.total() + coverage.may_differ.total()
    try:
        result = case.function(*operands)
    except Exception as error:
        return RAISES, isinstance(error, tcnum.Error) and "on the GPU" in str(error)
    is_reported = coverage.assumptions.total() + coverage.may_differ.total() > before
    return digest(result), is_reported


def emulated(case: Case) -> tuple[str, bool]:
    """The result's digest, and whether the report has anything against it or tcnum refuses the call."""
    if emulated_gpu() is not None:
        return on_the_emulated_gpu(case)
    operands = case.operands_on("cpu")
    with tcnum.torch.emulate("H100") as coverage:
        of_the_block = coverage.assumptions.total()
        try:
            result = case.function(*operands)
        except Exception as error:
            return RAISES, isinstance(error, tcnum.Error) and "on the GPU" in str(error)
    return digest(result), bool(coverage.may_differ) or coverage.assumptions.total() > of_the_block


def judge(case: Case, captured: str) -> Outcome:
    operands, expected = captured[:4], captured[4:]
    if case.fingerprint() != operands:
        return "other operands"  # Some of PyTorch's samples depend on the processor that draws them.
    result, is_reported = emulated(case)
    if result == expected:
        return "both raise" if result == RAISES else "reported" if is_reported else "exact"
    if result == RAISES and is_reported:
        return "refused"
    if RAISES in (result, expected):
        # One device lacks the type, or checks what the other does not.
        if (natively(case) == RAISES) == (result == RAISES):
            return "as on a CPU"
        return "raises" if result == RAISES else "does not raise"
    if result[:2] != expected[:2] and not (is_reported and natively(case)[:2] == result[:2]):
        return "other type"
    return "reported" if is_reported else "differs"


def compare(name: str, captured: str, step: int = 1) -> list[tuple[Case, Outcome]]:
    """Of one group, or of every `step`-th of its cases."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases, entries = list(cases_of(name)), captured.split()
        if len(cases) != len(entries):
            return [(case, "other operands") for case in cases[::step]]
        return [(case, judge(case, entry)) for case, entry in list(zip(cases, entries, strict=True))[::step]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("--only", default="", help="a pattern for the names of groups")
    parser.add_argument("--every", type=int, default=1, help="take one of each so many groups")
    given = parser.parse_args()
    groups = [(name, each) for name, each in read(given.path).items() if re.search(given.only, name)]
    counts: Counter[tuple[str, Outcome]] = Counter()
    for name, captured in groups[:: given.every]:
        for case, outcome in compare(name, captured):
            counts[name.partition("/")[0], outcome] += 1
            if outcome in FAULTS:
                print(f"{name}: {case.label}: {outcome}", flush=True)
    for (family, outcome), count in sorted(counts.items()):
        print(f"{count:7} {family}: {outcome}")
    sys.exit(any(outcome in FAULTS for _, outcome in counts))


if __name__ == "__main__":
    main()
