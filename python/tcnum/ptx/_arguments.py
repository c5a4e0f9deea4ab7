"""From Python's values to the bytes of a kernel's parameters."""

from __future__ import annotations

import ctypes
import re
import sys
from collections.abc import Sequence

import numpy as np

from tcnum import _core
from tcnum._base.arguments import whole
from tcnum._base.arrays import Array
from tcnum._base.memory import Allocation, address_of, byte_strides, is_array, span_of
from tcnum._core import Error
from tcnum.ptx._records import Parameter

_FLOAT_ELEMENTS = {"float16": "f16", "bfloat16": "bf16", "float32": "f32", "float64": "f64"}
_SIGNED_ELEMENTS = {"int32": "s32", "int64": "s64"}
_RAW = (bytes, bytearray, memoryview, ctypes.Structure, ctypes.Union, ctypes.Array, ctypes._SimpleCData)


class TensorMap:
    """Takes the place of a CUtensorMap, through which a kernel copies boxes of an array.

    Pass it as an argument, or put ``bytes(map)`` in a struct and give the array to `Module.launch` as
    `memory`. Its bytes have a layout of their own.

    Args:
        array: Its last dimension must be contiguous.
        box: The size of one copy, with the dimensions in the array's order.
        swizzle: The width of the pattern in shared memory, which is 0, 32, 64 or 128 bytes.
        element: Such as ``"tf32"``. By default, the array's type. If their sizes differ, the last
            dimension is counted in these.
        element_strides: The step along each dimension, within a box.
        fills_with_nan: What lies outside the array is loaded as NaNs, not as zeros.
    """

    def __init__(
        self,
        array: Array,
        box: Sequence[int],
        *,
        swizzle: int = 0,
        element: str | None = None,
        element_strides: Sequence[int] = (),
        fills_with_nan: bool = False,
    ) -> None:
        if not is_array(array):
            raise Error(f"a tensor map needs an array of NumPy or PyTorch, not {type(array).__name__}")
        address, strides = address_of(array, "the array"), byte_strides(array)
        if strides[-1:] != [array.itemsize] or min(strides) < 0:
            raise Error("a tensor map needs a contiguous last dimension, and no negative stride")
        if swizzle not in (0, 32, 64, 128):
            raise Error(f"swizzle is {swizzle!r}; it must be 0, 32, 64 or 128")
        own = (_FLOAT_ELEMENTS | _SIGNED_ELEMENTS).get(str(array.dtype).removeprefix("torch."))
        element = element or own or f"u{8 * array.itemsize}"
        bits = re.search(r"[1-9]\d*", element)
        length = array.shape[-1] * 8 * array.itemsize // int(bits[0]) if bits else 0
        self.array = array
        self._bytes = _core.encode_tensor_map(
            element,
            address,
            [length, *array.shape[-2::-1]],
            strides[-2::-1],
            [whole("box", each, 0, 2**32 - 1) for each in reversed(box)],
            [whole("element_strides", each, 0, 2**32 - 1) for each in reversed(element_strides)],
            0,
            (0, 32, 64, 128).index(swizzle),
            bool(fills_with_nan),
        )

    def __bytes__(self) -> bytes:
        return self._bytes


def pack(value: object, parameter: Parameter, name: str) -> tuple[bytes, list[Allocation]]:
    """A parameter's bytes, and the memory that they point into."""
    is_struct = parameter.bytes * 8 != int("".join(filter(str.isdigit, parameter.type)) or 0)
    declared = f"a struct of {parameter.bytes} bytes" if is_struct else f".{parameter.type}"
    kind = "struct" if is_struct else {"f": "float", "b": "bits"}.get(parameter.type[0], "integer")
    memory, hint = [], ""
    if isinstance(value, TensorMap):
        given, fits = "a tensor map", True
        packed, memory = bytes(value), [span_of(value.array, name)]
    elif is_array(value):
        given, fits = "an array", kind != "float"
        packed, memory = address_of(value, name).to_bytes(8, sys.byteorder), [span_of(value, name)]
    elif value is None:
        given, fits, packed = "a null pointer", kind != "float", bytes(8)
    elif isinstance(value, _RAW):
        packed, fits = bytes(value), True
        given = f"{len(packed)} bytes"
    elif isinstance(value, np.generic):
        # A 16-bit or an 8-bit float travels as an integer.
        is_wide_float = value.dtype.kind == "f" and value.itemsize > 2
        fits = not is_wide_float if kind == "integer" else kind != "float" or value.dtype.kind == "f"
        given, packed = f"a NumPy {value.dtype}", value.tobytes()
    elif isinstance(value, int | float) and kind == "float":
        return np.array(value, f"f{parameter.bytes}").tobytes(), []
    elif isinstance(value, int) and not is_struct:
        # Compilers declare signed integers as unsigned ones.
        end = 256**parameter.bytes
        return (whole(name, value, -end // 2, end - 1) % end).to_bytes(parameter.bytes, sys.byteorder), []
    else:
        given, fits, packed = f"a Python {type(value).__name__}", False, b""
        hint = "; give an array of NumPy or PyTorch, a NumPy scalar or bytes"
    if not fits or len(packed) != parameter.bytes:
        raise Error(f"{name} is {given}, but the kernel declares {declared}{hint}")
    return packed, memory
