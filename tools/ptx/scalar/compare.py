"""Runs the cases of a capture on the executor."""

from __future__ import annotations

import gzip
import json
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tcnum.ptx
from tools.ptx.scalar.capture import case_of
from tools.ptx.scalar.cases import THREADS, Case, Results
from tools.ptx.scalar.checksums import checksums, digest


def read(file: Path) -> Any:
    return json.loads(gzip.decompress(file.read_bytes()))


def emulate(case: Case, blocks: int, gpu: str | None = None) -> tuple[Results, tcnum.ptx.LaunchReport]:
    operands, results = case.arguments(blocks)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return results, tcnum.ptx.Module(case.text, gpu).launch("test", blocks, THREADS, operands, results)


@dataclass
class Outcome:
    equal: int = 0
    results: int = 0  # Of the kernels that are equal.
    differing: dict[str, list[tcnum.ptx.Remark]] = field(default_factory=dict)


def compare(record: Any, group: str, whole: bool = False) -> Outcome:
    """The group is "forms" or "mixes"."""
    forms, outcome = tuple(record["forms"]), Outcome()
    for name, digests in record[group].items():
        case = case_of(name, forms)
        results, report = emulate(case, record["blocks"][group][whole])
        if digest(checksums(results)) == digests[whole]:
            outcome.equal += 1
            outcome.results += case.count(results)
        else:
            outcome.differing[name] = list(report.remarks)
    return outcome
