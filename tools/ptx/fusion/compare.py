"""Our choices for one PTX file, held against ptxas's."""

from __future__ import annotations

import re
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from tools.ptx.fusion import listing


class Programs(NamedTuple):
    """
    Attributes:
        choices: ptxas_choices, which is built with the tests.
    """

    choices: Path
    ptxas: Path
    nvdisasm: Path


@dataclass
class Tally:
    """
    Attributes:
        compared: Sums that the line table shows. It has no line for one that ptxas merged with another.
        fused: Those of them that ptxas fused.
        scalings: Multiplications by a small power of two, which can also take in a product.
        unsure: The places of the sums and scalings for which tcnum reports that the bits may differ.
        wrong: The places of those that differ with no report.
    """

    compared: int = 0
    fused: int = 0
    scalings: int = 0
    unsure: list[str] = field(default_factory=list)
    wrong: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return (
            f"{self.compared} sums compared, {self.fused} fused, and {self.scalings} scalings; "
            f"{len(self.unsure)} reported as unsure, {len(self.wrong)} differ with no report"
        )


def compare(
    programs: Programs, source: Path, tally: Tally, fuses: bool = True, cubin: Path | None = None
) -> None:
    """A `cubin` that was assembled from the file with -lineinfo saves running ptxas."""
    text = source.read_text()
    lines = text.split("\n")
    named = re.search(r"^\s*\.target\s+(sm_\d+)(\w*)", text, re.MULTILINE)
    if named is None:
        raise ValueError(f"{source} names no target")
    command = [str(programs.choices), named[1], str(int(fuses)), str(source)]
    ours = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    if not ours:
        return
    with tempfile.TemporaryDirectory() as folder:
        if cubin is None:
            cubin = Path(folder, "kernels.cubin")
            listing.assemble(programs.ptxas, source, named[1] + named[2], fuses, cubin)
        outcomes = listing.outcomes(programs.nvdisasm, cubin)

    # A line has several choices if its function is called twice, or if its lanes fuse apart.
    choices: dict[tuple[str, int], list[tuple[int, bool]]] = {}
    for kernel, line, product, is_sure in map(str.split, ours):
        choices.setdefault((kernel, int(line)), []).append((int(product), is_sure == "1"))
    # Where one scaling takes in another, the instruction has the line of either.
    taken = {(kernel, product) for (kernel, _), made in choices.items() for product, _ in made}
    for place, made in choices.items():
        # ptxas packs two 16-bit operations into one instruction, which may take the line of a neighbour.
        is_narrow = bool(re.search(r"\.b?f16(x2)?\s", lines[place[1] - 1]))
        theirs = [each for each in outcomes.get(place, ()) if each.is_narrow == is_narrow]
        if place in taken or not theirs:
            continue
        if re.search(r"\b(add|sub)\.", lines[place[1] - 1]):
            tally.compared += 1
            tally.fused += any(each.is_fused for each in theirs)
        else:
            tally.scalings += 1
        name = f"{source}:{place[1]}"
        if not all(is_sure for _, is_sure in made):
            tally.unsure.append(name)
            continue
        agreements = [any(_agree(product, each) for product, _ in made) for each in theirs]
        if not (any(agreements) if is_narrow else all(agreements)):
            tally.wrong.append(name)


def _agree(product: int, outcome: listing.Outcome) -> bool:
    return outcome.is_fused == (product != 0) and (product == 0 or outcome.unfused_line != product)
