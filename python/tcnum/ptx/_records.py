"""What the executor says of a card, a kernel and a launch."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from tcnum import _core
from tcnum._core import Error


@dataclass(frozen=True)
class Card:
    """What a kernel can tell of a GPU, and what a launch must keep within.

    Attributes:
        capability: 90 for sm_90.
        shared_bytes_per_block: The most that a kernel may ask for.
    """

    architecture: str
    capability: int
    multiprocessors: int
    threads_per_multiprocessor: int
    blocks_per_multiprocessor: int
    shared_bytes_per_block: int
    shared_bytes_per_multiprocessor: int


def find_card(gpu: str) -> Card:
    """By product, architecture or target. It must be NVIDIA's, from sm_75 on."""
    return Card(*_core.find_card(gpu))


@dataclass(frozen=True)
class Parameter:
    """One of a kernel's. Its type is such as ``"u64"``, or ``"b8"`` for a struct."""

    name: str
    type: str
    bytes: int


@dataclass(frozen=True)
class Signature:
    """What a kernel declares."""

    name: str
    parameters: tuple[Parameter, ...]
    shared_bytes: int


@dataclass(frozen=True)
class Location:
    """Where an instruction comes from. The file of the user's source is empty if the PTX names none."""

    ptx_line: int = 0
    file: str = ""
    line: int = 0

    def __str__(self) -> str:
        return _core.describe_location(self.ptx_line, self.file, self.line)


@dataclass(frozen=True)
class Remark:
    """A reason why the bits may not be the card's.

    Attributes:
        kind: ``"assumed"`` if nothing measured covers it, or ``"may-differ"`` if the card itself varies or
            its compiler's choice is not certain.
        instruction: Empty if it concerns the whole kernel.
        location: The first at which it arose.
    """

    kind: Literal["assumed", "may-differ"]
    instruction: str
    text: str
    location: Location

    def __str__(self) -> str:
        return f"{self.instruction} at {self.location}: {self.text}" if self.instruction else self.text


@dataclass(frozen=True)
class LaunchReport:
    """What a launch did.

    Attributes:
        output: Of printf, block by block.
        instructions: For each opcode that ran, at how many places of the kernel.
        remarks: Empty if every bit rests on measurements.
    """

    output: str
    instructions: dict[str, int]
    remarks: tuple[Remark, ...]


class KernelError(Error):
    """A kernel did what a GPU would not survive, or would not do alike each time.

    Attributes:
        kind: ``"address"``, ``"alignment"``, ``"race"``, ``"deadlock"``, ``"trap"``, ``"assertion"`` or
            ``"misuse"``.
        location: Of the instruction.
        output: Of printf, until then.
    """

    def __init__(
        self, text: str, kind: str = "misuse", location: Location | None = None, output: str = ""
    ) -> None:
        super().__init__(text)
        self.kind, self.location, self.output = kind, location or Location(), output
