"""A kernel that Triton compiled for NVIDIA, run from its PTX."""

from __future__ import annotations

import functools
import inspect
import math
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import triton
from triton.backends.nvidia.driver import make_tensordesc_arg

from tcnum import _core, ptx
from tcnum._base.coverage import Tally
from tcnum._base.memory import Allocation, span_of
from tcnum._core import Error
from tcnum.triton._arguments import Argument
from tcnum.triton._miscompiled import is_miscompiled

# Later versions take a further argument, which they do not read.
_UNUSED = (None,) * (len(inspect.signature(make_tensordesc_arg).parameters) - 2)

_INLINE_ASSEMBLY = re.compile(r"// begin inline asm.*?// end inline asm", re.DOTALL)

# For the coverage: the instructions whose results are the GPU's own, and the others that round.
_INSTRUCTION = re.compile(r"(?:^|[{;])\s*(?:@\S+\s+)?([a-z]\w*\.[\w.:]+)", re.MULTILINE)
_MODELLED = re.compile(r"(mma|wgmma\.mma_async|tcgen05\.mma|.*\.approx|div\.full)\.")
_ROUNDING = re.compile(r"(add|sub|mul|fma|div|rcp|sqrt|cvt)\b.*\.(b?f\d\d|tf32|e\dm\d)")
_LAYOUT_WORDS = re.compile(r"\.(sync|aligned|row|col)\b")


@functools.lru_cache(256)
def find_resources(cubin: bytes, name: str) -> tuple[int, int, int]:
    """A thread's registers, its words of local memory, and the most threads that a block may then have."""
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(cubin)
        file.flush()
        usage = subprocess.check_output(
            [triton.knobs.nvidia.cuobjdump.path, "-res-usage", file.name], text=True
        )
    found = re.search(rf"Function {re.escape(name)}:\s+REG:(\d+) STACK:(\d+) .*LOCAL:(\d+)", usage)
    if found is None:
        raise Error(f"cuobjdump does not say how many registers {name} has: {usage}")
    registers, stack, local = map(int, found.groups())
    # Each quarter of an SM has 512 registers for each lane, and a warp takes them in eights.
    warps = 4 * (512 // (8 * math.ceil(registers / 8)))
    return registers, (stack + local) // 4, min(32 * warps, 1024)


def fill_tensor_map(
    address: int,
    swizzle: int,
    itemsize: int,
    element: int,
    box: Sequence[int],
    shape: Sequence[int],
    strides: Sequence[int],
    padding: int,
) -> bytes:
    """Takes what Triton gives its own driver, whose lists start at the outermost dimension."""
    outer = [itemsize * each for each in strides[-2::-1]]
    return _core.encode_tensor_map(
        element, address, shape[::-1], outer, box[::-1], [], 0, swizzle, padding == 1
    )


def _without_inner_places(text: str) -> str:
    """Triton 3.9 counts the lines of inline assembly, such as a load's, as further lines of the source."""
    return _INLINE_ASSEMBLY.sub(lambda found: re.sub(r"\.loc\s.*", "", found[0]), text)


def _scratch(size: int, alignment: int) -> Any:
    room = np.zeros(size + alignment, np.uint8)
    return room[-room.ctypes.data % alignment :][:size]


def _packed(value: Any, size: int) -> bytes:
    if isinstance(value, bytes):
        return value
    if isinstance(value, np.generic) and value.dtype.kind not in "biu":
        return value.tobytes()
    number = value.data_ptr() if hasattr(value, "data_ptr") else int(value or 0)
    return int(number % 256**size).to_bytes(size, sys.byteorder)


class Program:
    def __init__(self, stages: Mapping[str, Any], metadata: Any, gpu: str) -> None:
        text, self._metadata = stages["ptx"], metadata
        self._is_miscompiled = is_miscompiled(text, stages["cubin"])
        self._module = ptx.Module(_without_inner_places(text), gpu, fuses=metadata.enable_fp_fusion)
        self._parameters = self._module.signature(metadata.name).parameters
        written = _INSTRUCTION.findall(text)
        self._modelled = Counter(_LAYOUT_WORDS.sub("", each) for each in written if _MODELLED.match(each))
        self._rounding = Counter(
            each.partition(".")[0] for each in written if _ROUNDING.match(each) and not _MODELLED.match(each)
        )
        self._assumptions = []
        if options := metadata.ptx_options or (triton.knobs.nvidia.disable_ptxas_opt and "--opt-level 0"):
            self._assumptions.append(f"ptxas chooses under {options} as it does without")

    def _values(self, arguments: list[Argument]) -> Iterator[Any]:
        """For each of the parameters, bytes, a number or a tensor."""
        descriptors = iter(self._metadata.tensordesc_meta or ())
        for _, kind, value in arguments:
            if kind.startswith("tensordesc"):
                yield from make_tensordesc_arg(value, next(descriptors, None), *_UNUSED)
            else:
                yield value

    def launch(
        self, grid: tuple[int, ...], arguments: list[Argument], memory: list[Allocation], tally: Tally
    ) -> None:
        about = self._metadata
        tally.assume(*self._assumptions)
        if self._is_miscompiled:
            tally.missed(
                about.name, "this Triton's ptxas gives a wgmma an undefined address, and a card faults"
            )
        blocks = math.prod(grid) * about.num_ctas
        scratches = [
            _scratch(blocks * about.global_scratch_size, about.global_scratch_align),
            _scratch(blocks * about.profile_scratch_size, about.profile_scratch_align),
        ]
        values = [*self._values(arguments), *(each.ctypes.data for each in scratches)]
        report = self._module._launch(
            about.name,
            (grid[0] * about.num_ctas, *grid[1:]),
            32 * about.num_warps,
            [_packed(x, parameter.bytes) for x, parameter in zip(values, self._parameters, strict=True)],
            memory + [span_of(each, "Triton's scratch memory") for each in scratches if each.size],
            shared_bytes=about.shared,
            cluster=about.num_ctas if about.num_ctas > 1 else None,
        )
        sys.stdout.write(report.output)
        tally.coverage.emulated.update(self._modelled)
        tally.coverage.native.update(self._rounding)
        for remark in report.remarks:
            if remark.kind == "assumed":
                tally.assume(f"{remark.instruction}: {remark.text}" if remark.instruction else remark.text)
            else:
                tally.missed(remark.instruction or about.name, f"{remark.text}, at {remark.location}")
