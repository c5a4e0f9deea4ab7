"""The memory that a launch may touch: the tensors that it was passed, and those that they point to."""

from __future__ import annotations

import ctypes
import gc
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tcnum._base.arrays import Array, is_tensor
from tcnum._base.memory import Allocation, is_in_host_memory, span_of
from tcnum.triton._arguments import Argument

_ADDRESSES = (2**16, 2**56)  # No process has memory outside these.


def _storage_of(tensor: Array, name: str, is_writable: bool) -> Allocation:
    storage = tensor.untyped_storage()
    return Allocation(storage.data_ptr(), storage.nbytes(), is_writable, name)


def _stored_addresses(memory: Allocation) -> NDArray[np.uint64]:
    """Those of its aligned words that could be addresses."""
    skipped = -memory.address % 8
    count = max(memory.size - skipped, 0) // 8
    words = np.frombuffer(ctypes.string_at(memory.address + skipped, 8 * count), np.uint64)
    return words[(words >= _ADDRESSES[0]) & (words < _ADDRESSES[1])]


def _holds_addresses(tensor: Array) -> bool:
    """A table of pointers has 64-bit integers, or is kept as bytes."""
    return str(tensor.dtype) in ("torch.int64", "torch.uint64", "torch.uint8", "torch.int8")


def _live_tensors() -> Iterator[Array]:
    """The youngest come first, as those are the likeliest, and the quickest to list."""
    torch = sys.modules["torch"]
    for generation in range(3):
        objects = gc.get_objects(generation)
        kinds = {kind for kind in set(map(type, objects)) if issubclass(kind, torch.Tensor)}
        for x in objects:
            if type(x) in kinds and is_in_host_memory(x) and torch._C._has_storage(x):
                yield x


def _pointed_into(addresses: NDArray[np.uint64], known: list[Allocation]) -> list[Allocation]:
    """The storages that these addresses lie in, and those that their own words point into."""
    found: list[Allocation] = []

    def outside(places: NDArray[np.uint64], memory: list[Allocation]) -> NDArray[np.uint64]:
        for each in memory:
            places = places[(places < each.address) | (places >= each.address + each.size)]
        return places

    while len(addresses := outside(np.unique(addresses), known + found)):
        further = [addresses[:0]]
        for tensor in _live_tensors():
            try:
                storage = _storage_of(tensor, "a tensor that a stored pointer reaches", True)
            except RuntimeError:  # A fake tensor has no memory.
                continue
            if len(rest := outside(addresses, [storage])) < len(addresses):
                addresses = rest
                found.append(storage)
                if tensor.itemsize == 8 and _holds_addresses(tensor):
                    further.append(_stored_addresses(storage))
            if not len(addresses):
                break
        addresses = np.concatenate(further)
    return found


def _tensor_in(value: Any) -> Array | None:
    """A descriptor, and what `triton.reinterpret` gives, have a tensor as their base."""
    while value is not None and not is_tensor(value):
        value = getattr(value, "base", None)
    return value


def check_on_gpu(arguments: list[Argument]) -> None:
    """Raises what Triton's own launcher does."""
    for name, _, value in arguments:
        tensor = _tensor_in(value)
        if tensor is not None and tensor.is_cpu and tensor.data_ptr() and not tensor.is_pinned():
            raise ValueError(f"Pointer argument (at {name}) cannot be accessed from Triton (cpu tensor?)")


def find_memory(
    arguments: list[Argument], follows_pointers: bool, stores_in_storage: bool
) -> list[Allocation]:
    """A load may lie in any of these, and a store in one that is writable."""
    memory: list[Allocation] = []
    addresses: list[Any] = []
    for name, kind, value in arguments:
        if (tensor := _tensor_in(value)) is not None:
            span, storage = span_of(tensor, name), _storage_of(tensor, f"the storage of {name}", False)
            if stores_in_storage or span.size == storage.size:
                memory.append(storage._replace(is_writable=True, name=name))
            else:
                memory += [span, storage]
            if follows_pointers and (_holds_addresses(tensor) or kind.startswith("**")):
                addresses.append(_stored_addresses(span))
        elif hasattr(value, "data_ptr"):
            addresses.append([value.data_ptr()])
        elif isinstance(value, int) and (follows_pointers or kind[0] == "*"):
            addresses.append([value] if _ADDRESSES[0] <= value < _ADDRESSES[1] else [])
    if addresses and "torch" in sys.modules:
        words = np.concatenate([np.asarray(each, np.uint64) for each in addresses])
        memory += _pointed_into(words, [each for each in memory if each.is_writable])
    return memory
