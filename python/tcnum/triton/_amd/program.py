"""A compiled kernel as steps on NumPy's arrays, which run for one program of the grid after another."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from tcnum._base.coverage import Tally
from tcnum._base.memory import Allocation
from tcnum._base.units import Architecture
from tcnum._core import Error
from tcnum.ptx import KernelError, Location
from tcnum.triton._amd.compiled import Compiled
from tcnum.triton._amd.contraction import contracted, unexplained
from tcnum.triton._amd.dots import dot
from tcnum.triton._amd.elementwise import VIEWS, Function, Step, elementwise_step
from tcnum.triton._amd.functions import function_step
from tcnum.triton._amd.ir import Block, Operation, Value
from tcnum.triton._amd.memory import AddressError, Memory, memory_step
from tcnum.triton._amd.reductions import reduction, scan
from tcnum.triton._arguments import Argument

Code: TypeAlias = Callable[..., Sequence[Any]]
"""Takes a block's arguments, and gives the operands of its last operation."""


class Program:
    """It keeps its values in itself, so it runs one launch at a time."""

    def __init__(self, stages: Mapping[str, Any], metadata: Any, architecture: Architecture) -> None:
        """`stages` and `metadata` are those of Triton's compiled kernel."""
        self.kernel = Compiled(stages["ttgir"], metadata, architecture)
        self.memory = Memory()
        self.values: dict[Value, Any] = {}
        self.grid: tuple[int, ...] = ()
        self.place: tuple[int, ...] = ()
        self.steps: list[tuple[str, Step]] = []
        self.assumptions = {"no Triton kernel was compared with an AMD GPU"}
        if metadata.allow_flush_denorm:
            self.assumptions.add("subnormals are kept, though allow_flush_denorm lets the GPU flush them")
        self.entry = self._region(self.kernel.functions[0].regions[0])

    def launch(
        self, grid: tuple[int, ...], arguments: Sequence[Argument], memory: Sequence[Allocation], tally: Tally
    ) -> None:
        self._check_limits(grid)
        self._report(tally)
        parameters = self.kernel.functions[0].regions[0][0].arguments
        numbers = (each for argument in arguments for each in _numbers_of(argument.value))
        given = [np.array(x).astype(each.dtype)[()] for x, each in zip(numbers, parameters, strict=True)]
        self.grid, self.memory.allocations = grid, memory
        try:
            with np.errstate(all="ignore"):
                for z, y, x in itertools.product(*map(range, reversed(grid))):
                    self.place = x, y, z
                    self.entry(*given)
        finally:
            self.values.clear()

    def _check_limits(self, grid: tuple[int, ...]) -> None:
        """Those that HIP states. It counts the threads along x in 32 bits."""
        threads = self.kernel.metadata.num_warps * self.kernel.metadata.warp_size
        for axis, asked, limit in zip("xyz", grid, ((2**32 - 1) // threads, 65535, 65535), strict=True):
            if asked > limit:
                name = self.kernel.architecture.name
                raise Error(f"the grid has {asked} blocks along {axis}, but {name} allows {limit}")

    def _failure(self, op: Operation, kind: Any, text: str) -> KernelError:
        text = f"{op.location}: in program {self.place}, {text}"
        return KernelError(text, kind=kind, location=Location(0, *op.location))

    def _report(self, tally: Tally) -> None:
        for name, step in self.steps:
            if step.doubt:
                tally.missed(name, step.doubt)
            else:
                (tally.coverage.emulated if step.is_emulated else tally.coverage.native)[name] += 1
        tally.assume(*sorted(self.assumptions))

    def _block(self, block: Block) -> Code:
        values, arguments, last = self.values, block.arguments, block.operations[-1].operands
        steps = [(*self._prepare(op), op) for op in block.operations[:-1]]

        def run(*given: Any) -> Sequence[Any]:
            values.update(zip(arguments, given, strict=True))
            for function, operands, op in steps:
                try:
                    made = function(*[values[each] for each in operands])
                except AddressError as error:
                    raise self._failure(op, "address", str(error)) from None
                if len(op.results) == 1:
                    values[op.results[0]] = made
                elif op.results:
                    values.update(zip(op.results, made, strict=True))
            return [values[each] for each in last]

        return run

    def _region(self, blocks: list[Block]) -> Code:
        """An early return makes several blocks, which jump to each other."""
        codes = [self._block(each) for each in blocks]
        ends = [each.operations[-1] for each in blocks]
        successors = [[int(n) for n in re.findall(r"\^bb(\d+)", end.text)] for end in ends]

        def run(*given: Any) -> Sequence[Any]:
            n, passed = 0, codes[0](*given)
            while successors[n]:
                if len(successors[n]) == 1:
                    n = successors[n][0]
                else:
                    count = len(blocks[successors[n][0]].arguments)
                    n, passed = (
                        (successors[n][0], passed[1 : 1 + count])
                        if passed[0]
                        else (successors[n][1], passed[1 + count :])
                    )
                passed = codes[n](*passed)
            return passed

        return run if len(blocks) > 1 else codes[0]

    def _prepare(self, op: Operation) -> tuple[Function, Sequence[Value]]:
        if (control := self._control(op)) is not None:
            return (lambda *x: control(*x)[0]) if len(op.results) == 1 else control, op.operands
        name = op.name.partition(".")[2].removeprefix("buffer_")
        operands: Sequence[Value] = op.operands
        step: Step | None
        if op.name == "tt.dot":
            step, unit = dot(self.kernel, op)
            name = "dot by fma" if unit is None else f"dot by {unit.name}"
            if unit is not None and unit.evidence not in ("measured", "vectors"):
                self.assumptions.add(f"{unit} is {unit.evidence}, and no result from hardware tests it")
        elif op.name in ("tt.reduce", "tt.scan"):
            step = (reduction if name == "reduce" else scan)(self.kernel, op, self._region(op.regions[0]))
        elif fused := contracted(self.kernel, op):
            name, (step, operands) = "fma", fused
        elif step := elementwise_step(op):
            step = step._replace(doubt=unexplained(self.kernel, op))
        else:
            step = function_step(op) or memory_step(op, self.memory)
        if step is None:
            text = op.text[op.text.index(op.name) :].split(" : ")[0]
            raise Error(f"{text} at {op.location} is not supported on AMD's GPUs")
        if op.name == "tt.fp_to_fp" and op.results[0].dtype.itemsize == 1:
            self.assumptions.add("a conversion to 8 bits rounds once, and saturates")
        is_on_floats = any(each.dtype.kind not in "biuO" for each in op.operands)
        only_moves = op.name in VIEWS or op.name.startswith("ttg.")
        if step.doubt or step.is_emulated or (is_on_floats and not only_moves):
            self.steps.append((name, step))
        return step.run, operands

    def _control(self, op: Operation) -> Code | None:
        """None if it is no operation of control."""
        if op.name in ("tt.get_program_id", "tt.get_num_programs"):
            axis = "xyz".index(op.text.split(op.name)[1].strip()[0])
            return lambda: [np.int32((self.place if op.name == "tt.get_program_id" else self.grid)[axis])]
        if op.name == "ub.poison":
            return lambda: [np.zeros(op.results[0].shape, op.results[0].dtype)]
        if op.name == "tt.call":
            callee = op.text.split("@")[1].split("(%")[0].removesuffix("()")
            return self._region(next(f.regions[0] for f in self.kernel.functions if f"@{callee}(" in f.text))
        if op.name in ("tt.assert", "tt.print"):
            return self._message(op)
        if op.name == "tt.map_elementwise":
            return _for_each_element(op, self._region(op.regions[0]))
        if op.name not in ("scf.if", "scf.for", "scf.while"):
            return None
        codes = [self._region(region) for region in op.regions if region]
        if op.name == "scf.if":
            return lambda holds: codes[0]() if holds else codes[1]() if len(codes) > 1 else ()
        return _for_loop(codes) if op.name == "scf.for" else _while_loop(codes)

    def _message(self, op: Operation) -> Code:
        text = op.text.split('"')[1]

        def run(*operands: Any) -> Sequence[Any]:
            if op.name == "tt.print":
                print(f"pid {self.place}{text}", *operands)
            elif not np.all(operands[0]):
                raise self._failure(op, "assertion", f"an assertion fails: {text}")
            return ()

        return run


def _numbers_of(argument: Any) -> Iterator[Any]:
    """The kernel's parameters for one argument. These GPUs have no descriptors, so one comes in parts."""
    if hasattr(argument, "block_shape"):
        sizes = (*argument.shape, *argument.strides)
        rounds = [argument.round_f32_to_tf32] if hasattr(argument, "round_f32_to_tf32") else []
        yield from (argument.base.data_ptr(), *sizes, argument.padding == "nan", *rounds, *sizes)
    else:
        yield argument.data_ptr() if hasattr(argument, "data_ptr") else argument


def _for_each_element(op: Operation, code: Code) -> Code:
    """The function may branch, and takes `pack` consecutive elements of each operand at a time."""
    pack = int(op.attribute("pack"))

    def run(*operands: Any) -> Sequence[Any]:
        rows = np.array(
            [
                code(*row)
                for row in zip(*(x.flat[n::pack] for x in operands for n in range(pack)), strict=True)
            ],
            object,
        )
        return [
            rows[:, n * pack : (n + 1) * pack].astype(each.dtype).reshape(each.shape)
            for n, each in enumerate(op.results)
        ]

    return run


def _for_loop(codes: list[Code]) -> Code:
    def run(first: Any, end: Any, step: Any, *carried: Any) -> Sequence[Any]:
        for index in np.arange(first, end, step, dtype=first.dtype):
            carried = tuple(codes[0](index, *carried))
        return carried

    return run


def _while_loop(codes: list[Code]) -> Code:
    def run(*carried: Any) -> Sequence[Any]:
        while (tested := codes[0](*carried))[0]:
            carried = tuple(codes[1](*tested[1:]))
        return tested[1:]

    return run
