"""A kernel's loads and stores. Every copy is done at once, so barriers have nothing to wait for."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from triton._C.libtriton import interpreter

from tcnum._base.memory import Allocation
from tcnum.triton._amd.elementwise import Function, Step
from tcnum.triton._amd.ir import Operation, Value

_TRUE = np.True_


class AddressError(Exception):
    """An access strays. The program adds the line of the source."""


def _flat(x: Any, shape: tuple[int, ...]) -> Any:
    return (x if x.shape == shape else np.broadcast_to(x, shape)).ravel()


class Memory:
    """What a launch may touch. Its addresses are the host's."""

    def __init__(self) -> None:
        self.allocations: Sequence[Allocation] = ()

    def load(self, dtype: np.dtype[Any], addresses: Any, mask: Any = _TRUE, other: Any = None) -> Any:
        words, shape = np.dtype(f"u{dtype.itemsize}"), addresses.shape
        other = np.zeros(shape, words) if other is None else other.view(words)
        addresses, mask = addresses.ravel(), _flat(mask, shape)
        self._check("reads", addresses[mask], dtype.itemsize, self.allocations)
        return interpreter.load(addresses, mask, _flat(other, shape), words).view(dtype).reshape(shape)[()]

    def store(self, addresses: Any, values: Any, mask: Any = _TRUE) -> None:
        addresses, values, mask = (_flat(each, addresses.shape) for each in (addresses, values, mask))
        writable = [each for each in self.allocations if each.is_writable]
        self._check("writes", addresses[mask], values.itemsize, writable)
        words = values.view(f"u{values.itemsize}")
        interpreter.store(*(np.require(each, requirements="W") for each in (addresses, words, mask)))

    def update(self, change: Function, addresses: Any, mask: Any, *operands: Any) -> Any:
        """Atomically. Elements with one address go in row-major order."""
        shape, old = addresses.shape, np.zeros(addresses.size, operands[0].dtype)
        places, left = addresses.ravel(), np.flatnonzero(_flat(mask, shape))
        while len(left):
            firsts = np.unique(places[left], return_index=True)[1]
            now, left = left[firsts], np.delete(left, firsts)
            old[now] = self.load(old.dtype, places[now])
            self.store(places[now], change(old[now], *(each.ravel()[now] for each in operands)))
        return old.reshape(shape)[()]

    @staticmethod
    def _check(access: str, addresses: Any, size: int, allowed: Sequence[Allocation]) -> None:
        if not len(addresses):
            return
        least, most = int(addresses.min()), int(addresses.max()) + size
        if any(each.address <= least and most <= each.address + each.size for each in allowed):
            return
        for each in allowed:
            addresses = addresses[(addresses < each.address) | (addresses > each.address + each.size - size)]
        if len(addresses):
            raise AddressError(f"it {access} {size} bytes {_describe(int(addresses[0]), allowed)}")


def _describe(address: int, allowed: Sequence[Allocation]) -> str:
    nearest = min(allowed, key=lambda x: max(x.address - address, address - x.address - x.size), default=None)
    if nearest is None:
        return f"at the address {address:#x}, which is in no allocation"
    return f"at the offset {address - nearest.address} of {nearest.name}, which has {nearest.size} bytes"


def _offset_from(pointer: Value) -> Function:
    pointee = re.search(r"ptr<(?:!tt.ptr|bf|f|i)(\d*)", pointer.type)
    size = np.int64(max(int(pointee[1] or 64) // 8, 1) if pointee else 1)
    return lambda addresses, offsets: addresses + (offsets * size).view(np.uint64)


_UPDATES: dict[str, Function] = {
    **dict.fromkeys(("add", "fadd"), np.add),
    **dict.fromkeys(("max", "umax"), np.maximum),
    **dict.fromkeys(("min", "umin"), np.minimum),
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "exch": lambda _, new: new,
}


def _load(op: Operation, memory: Memory) -> Function:
    dtype = op.results[0].dtype
    return lambda *operands: memory.load(dtype, *operands)


def _atomic(op: Operation, memory: Memory) -> Function:
    kind, dtype = op.text.split(op.name)[1].split(",")[0].strip(), op.results[0].dtype
    own, change = np.dtype(f"u{dtype.itemsize}") if kind in ("umax", "umin") else dtype, _UPDATES[kind]
    return lambda addresses, x, mask=_TRUE: memory.update(change, addresses, mask, x.view(own)).view(dtype)


def _compare_and_swap(op: Operation, memory: Memory) -> Function:
    dtype = op.results[0].dtype

    def swap(old: Any, wanted: Any, new: Any) -> Any:
        return np.where(old == wanted, new, old)

    def run(addresses: Any, *operands: Any) -> Any:
        words = (each.view(f"u{dtype.itemsize}") for each in operands)
        return memory.update(swap, addresses, _TRUE, *words).view(dtype)

    return run


_ACCESSES: dict[str, Callable[[Operation, Memory], Function]] = {
    "load": _load,
    "store": lambda _, memory: memory.store,
    "atomic_rmw": _atomic,
    "atomic_cas": _compare_and_swap,
}


def _in_buffer(op: Operation, access: Function) -> Function:
    """Such an access has one pointer and a tensor of offsets. Its other scalar is a hint for the cache."""
    base = next(n for n, each in enumerate(op.operands) if each.type.startswith("!tt.ptr"))
    others = [n for n, each in enumerate(op.operands) if each.shape and n != base + 1]
    offset = _offset_from(op.operands[base])
    return lambda *x: access(offset(x[base], x[base + 1]), *(x[n] for n in others))


def _allocate(op: Operation) -> Function:
    result = op.results[0]
    return (lambda x: np.array(x)) if op.operands else lambda: np.zeros(result.shape, result.dtype)


def _slice(op: Operation) -> Function:
    firsts = [int(each) for each in op.text.split("[")[1].split("]")[0].split(",")]
    parts = tuple(slice(first, first + size) for first, size in zip(firsts, op.results[0].shape, strict=True))
    return lambda x: x[parts]


def _as_it_is(function: Function) -> Callable[[Operation], Function]:
    return lambda _: function


_WITHOUT_EFFECT = """
    gpu.barrier ttg.barrier ttg.local_barrier ttg.local_dealloc llvm.intr.assume rocdl.sched.barrier
    rocdl.s.barrier rocdl.s.setprio amdg.cond_barrier amdg.instruction_sched_hint amdg.memory_counter_wait
"""

_BUILDERS: dict[str, Callable[[Operation], Function]] = {
    **dict.fromkeys(_WITHOUT_EFFECT.split(), _as_it_is(lambda *_: None)),
    "tt.addptr": lambda op: _offset_from(op.results[0]),
    "ttg.local_alloc": _allocate,
    "ttg.local_load": _as_it_is(lambda x, *_: x.copy()),
    "ttg.local_store": _as_it_is(lambda x, block: np.copyto(block, x)),
    "ttg.memdesc_index": _as_it_is(lambda x, n: x[int(n)]),
    "ttg.memdesc_subslice": _slice,
}


def memory_step(op: Operation, memory: Memory) -> Step | None:
    """None if it is no such operation."""
    if op.name in _BUILDERS:
        return Step(_BUILDERS[op.name](op))
    name = op.name.removeprefix("tt.").removeprefix("amdg.buffer_")
    if name not in _ACCESSES:
        return None
    access = _ACCESSES[name](op, memory)
    doubt = "a GPU makes atomic additions in any order" if " fadd," in op.text else ""
    return Step(access if op.name.startswith("tt.") else _in_buffer(op, access), doubt=doubt)
