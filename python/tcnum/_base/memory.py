"""The memory of arrays, as a kernel is given it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tcnum._base.arrays import Array, is_tensor
from tcnum._base.ledger import emulated_gpu
from tcnum._core import Error


class Allocation(NamedTuple):
    """Memory that a kernel may touch. The name is for messages."""

    address: int
    size: int
    is_writable: bool
    name: str


def is_array(x: object) -> bool:
    return isinstance(x, np.ndarray) or is_tensor(x)


def is_in_host_memory(tensor: Array) -> bool:
    return bool(tensor.is_cpu or (tensor.is_cuda and emulated_gpu() is not None))


def address_of(x: Array, name: str) -> int:
    """Of its first element."""
    if isinstance(x, np.ndarray):
        if x.dtype.hasobject or not x.dtype.isnative:
            raise Error(f"{name} is an array of {x.dtype}, which a kernel cannot read")
        return int(x.__array_interface__["data"][0])
    if not is_in_host_memory(x):
        raise Error(f"{name} is on {x.device}, but an emulated kernel takes tensors on the CPU")
    if str(x.layout) != "torch.strided" or x.is_nested:
        raise Error(f"{name} is sparse or nested, but a kernel takes a dense tensor")
    return int(x.data_ptr())


def byte_strides(x: Array) -> list[int]:
    return list(x.strides) if isinstance(x, np.ndarray) else [each * x.itemsize for each in x.stride()]


def span_of(x: Array, name: str) -> Allocation:
    """From its lowest element to its highest."""
    address, is_writable = address_of(x, name), not isinstance(x, np.ndarray) or x.flags.writeable
    if 0 in x.shape:
        return Allocation(address, 0, is_writable, name)
    reaches = [(size - 1) * stride for size, stride in zip(x.shape, byte_strides(x), strict=True)]
    lowest = address + sum(each for each in reaches if each < 0)
    return Allocation(lowest, sum(map(abs, reaches)) + x.itemsize, is_writable, name)
