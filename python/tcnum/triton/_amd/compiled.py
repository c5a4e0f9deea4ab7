"""What Triton's compiler made of a kernel: its IR, its layouts and its machine instructions."""

from __future__ import annotations

import collections
import functools
import re
import tempfile
from pathlib import Path
from typing import Any

import triton
from triton._C.libtriton import gluon_ir, ir
from triton.compiler import make_backend

from tcnum._base.units import Architecture
from tcnum.triton._amd.ir import Operation, Value, read_module, without_locations


class Compiled:
    """
    Attributes:
        functions: The kernel first, and then any that it calls.
    """

    def __init__(self, text: str, metadata: Any, architecture: Architecture) -> None:
        self.metadata, self.architecture = metadata, architecture
        self._text, self._context = without_locations(text), ir.context()
        ir.load_dialects(self._context)
        make_backend(metadata.target).load_dialects(self._context)
        with tempfile.TemporaryDirectory() as folder:
            self._module = ir.parse_mlir_module(self._written_in(folder), self._context)
        self._builder = gluon_ir.GluonOpBuilder(self._context)
        self.functions = sorted(read_module(self._module, text), key=lambda each: " public " not in each.text)

    def has(self, *names: str) -> bool:
        return any(f" {name} " in self._text for name in names)

    def bits_along(self, value: Value, axis: int) -> list[list[int]]:
        """Which bits of an index along the axis select the register, the lane and the warp, lowest first."""
        layout = self._builder.get_gluon_layout_from_tensor(value.handle)._to_ir(self._builder)
        linear = self._builder.to_linear_layout(layout, value.shape)
        levels = linear.reg_bases, linear.lane_bases, linear.warp_bases
        return [[base[axis].bit_length() - 1 for base in bases if base[axis]] for bases in levels]

    def became(self, op: Operation, pattern: str) -> bool:
        """Whether the operation became a machine instruction that starts with the pattern."""
        return any(re.match(pattern, each) for each in self._instructions[op.number])

    @functools.cached_property
    def _instructions(self) -> dict[int, set[str]]:
        """By line of the IR. A line of Python has many operations, so the IR is compiled as the source."""
        with tempfile.TemporaryDirectory() as folder, triton.knobs.compilation.scope():
            triton.knobs.compilation.disable_line_info = False
            options = self.metadata._asdict() | {"extern_libs": dict(self.metadata.extern_libs)}
            assembly = triton.compile(self._written_in(folder), self.metadata.target, options).asm["amdgcn"]
        found, number = collections.defaultdict(set), 0
        for line in map(str.strip, assembly.splitlines()):
            if line.startswith(".loc"):
                number = int(line.split()[2])
            elif line.startswith("v_"):
                found[number].add(line)
        return found

    def _written_in(self, folder: str) -> str:
        path = Path(folder, "kernel.ttgir")
        path.write_text(self._text)
        return str(path)
