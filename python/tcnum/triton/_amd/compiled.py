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
        self._text, context = without_locations(text), ir.context()
        ir.load_dialects(context)
        make_backend(metadata.target).load_dialects(context)
        with tempfile.TemporaryDirectory() as folder:
            module = ir.parse_mlir_module(self._written_in(folder), context)
        functions, handles = read_module(module, text)
        self.functions = sorted(functions, key=lambda each: " public " not in each.text)
        # None of the compiler's objects is kept, since its bindings complain of those that live until exit.
        builder, self._bases = gluon_ir.GluonOpBuilder(context), dict[Value, Any]()
        for op in (op for each in functions for op in each.walk() if op.name in ("tt.reduce", "tt.scan")):
            value = op.operands[0]
            layout = builder.get_gluon_layout_from_tensor(handles[value])._to_ir(builder)
            linear = builder.to_linear_layout(layout, value.shape)
            self._bases[value] = linear.reg_bases, linear.lane_bases, linear.warp_bases

    def has(self, *names: str) -> bool:
        return any(f" {name} " in self._text for name in names)

    def bits_along(self, value: Value, axis: int) -> list[list[int]]:
        """Which bits of an index along the axis select the register, the lane and the warp, lowest first."""
        return [[base[axis].bit_length() - 1 for base in bases if base[axis]] for bases in self._bases[value]]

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
