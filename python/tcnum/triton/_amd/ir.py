"""A kernel as Triton's compiler leaves it once it has chosen layouts and instructions."""

from __future__ import annotations

import collections
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from tcnum._core import Error

_ELEMENTS: dict[str, Any] = {
    "i1": np.bool_,
    **{f"i{bits}": f"i{bits // 8}" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"f{bits // 8}" for bits in (16, 32, 64)},
    "bf16": ml_dtypes.bfloat16,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "f8E4M3FNUZ": ml_dtypes.float8_e4m3fnuz,
    "f8E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
}
_TYPE = re.compile(r"(?:tensor<|!ttg.memdesc<)?((?:\d+x)*)(!tt.ptr<)?(\w*)")
_OPERATION = re.compile(r'\s*(?:%[^=]*= )?"?([a-z]+\.[\w.]+)')
_LOCATION = re.compile(r' loc\((?:[^()"]|"[^"]*"|\([^()]*\))*\)')


class Source(NamedTuple):
    """A line of the user's program."""

    file: str = ""
    line: int = 0

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.file else "an unknown line"


@dataclass(eq=False)
class Value:
    """
    Attributes:
        type: As text, with the whole layout.
        dtype: Of its elements. A pointer is an address in 64 bits.
        source: The operation whose result it is; None for an argument.
    """

    type: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    source: Operation | None = None


@dataclass(eq=False)
class Block:
    arguments: list[Value]
    operations: list[Operation] = field(default_factory=list)


@dataclass(eq=False)
class Operation:
    """
    Attributes:
        text: Its first line, which has its attributes.
        number: Of that line in the IR.
    """

    name: str
    text: str
    operands: list[Value]
    results: list[Value]
    regions: list[list[Block]]
    number: int
    location: Source

    def attribute(self, name: str, default: str = "") -> str:
        return attribute_of(self.text, name, default)

    def walk(self) -> Iterator[Operation]:
        yield self
        for block in (block for region in self.regions for block in region):
            for operation in block.operations:
                yield from operation.walk()


def attribute_of(text: str, name: str, default: str = "") -> str:
    """The value of the first ``name = value``, without quotes or brackets."""
    found = re.search(rf'\b{name} = (?:"([^"]*)"|\[([^\]]*)\]|array<\w+:? ?([^>]*)>|([\w.-]+))', text)
    return default if found is None else next(each for each in found.groups() if each is not None)


def without_locations(text: str) -> str:
    """Each line keeps its number."""
    return _LOCATION.sub("", re.sub(r"(?m)^#loc.*", "", text))


def _source(location: str, aliases: dict[str, str]) -> Source:
    """Of a chain of calls, the innermost that is not in Triton's own library."""
    if found := re.search(r'"([^"]*)":(\d+):', location):
        return Source() if "/triton/language/" in found[1] else Source(found[1], int(found[2]))
    chain = (_source(aliases[each], aliases) for each in re.findall(r"#loc\d*", location))
    return next((each for each in chain if each.file), Source())


def _lines_inside_out(text: str) -> Iterator[tuple[str, str, int, Source]]:
    """Each operation's name, first line, number and source, after those of its regions."""
    aliases = dict(re.findall(r"(?m)^(#loc\d*) = (.*)", text))
    unclosed: list[tuple[str, str, int]] = []
    for number, whole in enumerate(text.splitlines(), 1):
        line, location = _LOCATION.sub("", whole), whole.rpartition(" loc(")[2]
        found = _OPERATION.match(line)
        if line.lstrip().startswith("}"):
            if not line.endswith("{") and unclosed:
                yield *unclosed.pop(), _source(location, aliases)
        elif found and line.endswith("{"):
            unclosed.append((found[1], line, number))
        elif found:
            yield found[1], line, number, _source(location, aliases)


def read_module(module: Any, text: str) -> tuple[list[Operation], dict[Value, Any]]:
    """Its functions, and the compiler's handle of each value.

    The bindings give the structure and the types, and the text gives the attributes.
    """
    handles: dict[Value, Any] = {}
    values: dict[int, Value] = {}
    blocks: dict[int, Block] = {}
    regions = collections.defaultdict(list)
    lines, functions = collections.deque(_lines_inside_out(text)), []

    def value_of(handle: Any) -> Value:
        if handle.id() not in values:
            text = str(handle.get_type())
            sizes, pointer, element = _TYPE.match(text).groups()  # type: ignore[union-attr]
            dtype = np.dtype(np.uint64 if pointer else _ELEMENTS.get(element, object))
            values[handle.id()] = Value(text, tuple(map(int, sizes.split("x")[:-1])), dtype)
            handles[values[handle.id()]] = handle
        return values[handle.id()]

    def visit(handle: Any) -> None:
        name = handle.get_name()
        if name == "builtin.module":
            return
        own = handle.get_block()
        if own.id() not in blocks:
            blocks[own.id()] = Block([value_of(own.get_argument(n)) for n in range(own.get_num_arguments())])
            regions[own.get_parent().id()].append(blocks[own.id()])
        # A yield of nothing is not printed.
        is_implied = name == "scf.yield" and handle.get_num_operands() == 0 and lines[0][0] != name
        printed, text, number, location = (name, "", 0, Source()) if is_implied else lines.popleft()
        if printed != name:
            raise Error(f"the kernel's IR cannot be read: {name} is printed as {text.strip()!r}")
        operation = Operation(
            name,
            text,
            [value_of(handle.get_operand(n)) for n in range(handle.get_num_operands())],
            [value_of(handle.get_result(n)) for n in range(handle.get_num_results())],
            [regions[handle.get_region(n).id()] for n in range(handle.get_num_regions())],
            number,
            location,
        )
        for value in operation.results:
            value.source = operation
        blocks[own.id()].operations.append(operation)
        if name == "tt.func":
            functions.append(operation)

    module.walk(visit)
    return functions, handles
