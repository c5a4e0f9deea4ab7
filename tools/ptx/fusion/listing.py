"""What ptxas made of each line of a PTX file, read from its line table."""

from __future__ import annotations

import re
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

_KERNEL = re.compile(r"\.text\.(\S+):")
_LINE = re.compile(r'\s*//## File "\.nv_debug_ptx_txt[^"]*", line (\d+)')
_INSTRUCTION = re.compile(r"\s*/\*[0-9a-f]+\*/\s+(?:@\S+ )?U?([FDH](?:ADD|MUL|FMA)2?|\w+)(\S*) ?([^;&?]*)")
_SCALE = re.compile(r"\.[MD][248]\b")
_REGISTER = re.compile(r"U?R\d+")


class Outcome(NamedTuple):
    """One machine instruction that a sum or a scaling became.

    Attributes:
        unfused_line: The line of a multiplication whose rounded result it adds, or 0.
        is_narrow: It works on 16-bit numbers.
    """

    is_fused: bool
    unfused_line: int = 0
    is_narrow: bool = False


def assemble(ptxas: Path, source: Path, target: str, fuses: bool, cubin: Path) -> None:
    options = ["-lineinfo", f"-arch={target}", f"--fmad={str(fuses).lower()}"]
    subprocess.run([ptxas, *options, source, "-o", cubin], check=True, capture_output=True)


def _role(opcode: str, operands: list[str]) -> str:
    """In 16 bits, ptxas also writes a sum as `a * 1 + c`, and a product as `a * b - 0`."""
    if opcode.endswith(("ADD", "ADD2")) and any(each.startswith("-RZ") for each in operands):
        return ""  # It is a negation.
    if opcode == "HFMA2" and operands[1:3] == ["-RZ", "RZ"]:
        return ""  # It loads a number.
    if opcode == "HFMA2" and operands[2:4] in (["1", "1"], ["-1", "-1"]):
        return "ADD"
    if opcode == "HFMA2" and operands[-1].startswith("-RZ"):
        return "MUL"
    return opcode[1:4] if re.fullmatch("[FDH](ADD|MUL|FMA)2?", opcode) else ""


def outcomes(nvdisasm: Path, cubin: Path) -> dict[tuple[str, int], set[Outcome]]:
    """For each kernel and line. An unrolled loop gives a line several."""
    text = subprocess.run([nvdisasm, "-c", "-gp", cubin], check=True, capture_output=True, text=True).stdout
    found = defaultdict(set)
    kernel, line = "", 0
    products: dict[str, int] = {}
    for row in text.splitlines():
        if match := _INSTRUCTION.match(row):
            operands = [each.strip() for each in match[3].split(",")]
            role = _role(match[1], operands)
            if role in ("ADD", "FMA"):
                addend = _REGISTER.search(operands[-1])
                unfused = products.get(addend[0], 0) if addend and role == "FMA" else 0
                found[kernel, line].add(Outcome(role == "FMA", unfused, match[1].startswith("H")))
            elif match[1] == "FMUL":
                found[kernel, line].add(Outcome(_SCALE.search(match[2]) is not None))
            products[operands[0]] = line if role == "MUL" else 0
        elif match := _LINE.match(row):
            line = int(match[1])
        elif match := _KERNEL.match(row):
            kernel = match[1]
        elif row.endswith(":"):
            products.clear()
    return found
