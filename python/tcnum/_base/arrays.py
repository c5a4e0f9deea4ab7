"""Arrays of NumPy, PyTorch and JAX, in and out. Neither PyTorch nor JAX is imported unless it is in use."""

from __future__ import annotations

import functools
import math
import sys
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tcnum import _core
from tcnum._base.formats import Format, as_format, element_format
from tcnum._core import Error

Array: TypeAlias = Any
"""An array of NumPy, PyTorch or JAX, or anything that `numpy.asarray` takes."""

# What the extension takes and gives.
View: TypeAlias = tuple[Any, _core.Format]
Operands: TypeAlias = tuple[tuple[Any, _core.Format | None], ...]
Matrix: TypeAlias = tuple[NDArray[Any], str]
Position: TypeAlias = tuple[int, int, int]


def is_tensor(x: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(x, torch.Tensor)


def _is_jax_array(x: object) -> bool:
    jax = sys.modules.get("jax")
    return jax is not None and isinstance(x, jax.Array)


def is_complex(x: Array | None) -> bool:
    if type(x) is np.ndarray:
        return bool(x.dtype.kind == "c")
    if x is None:
        return False
    return bool(x.is_complex() if is_tensor(x) else np.iscomplexobj(x))


def first_foreign(*arrays: Array) -> Array | None:
    """The array whose kind and device a result takes: the first of PyTorch or JAX."""
    for x in arrays:
        if x is not None and type(x) is not np.ndarray and (is_tensor(x) or _is_jax_array(x)):
            return x
    return None


def plain_tensor(tensor: Array, packed_axis: int = -1) -> Array:
    """A tensor whose memory holds its elements, with FP4 pairs unpacked to one code in each byte."""
    torch = sys.modules["torch"]
    if tensor.layout != torch.strided or tensor.is_meta or tensor.is_nested:
        raise Error("a tensor is sparse, nested or on the meta device; give a dense one that has data")
    tensor = tensor.detach().resolve_neg()
    if not is_packed(tensor):
        return tensor
    pairs = tensor.view(torch.uint8).movedim(packed_axis, -1)
    return torch.stack([pairs & 15, pairs >> 4], dim=-1).flatten(-2).movedim(-1, packed_axis)


def is_packed(x: Array) -> bool:
    return is_tensor(x) and x.itemsize == 1 and str(x.dtype) == "torch.float4_e2m1fn_x2"


def to_numpy(x: Array, packed_axis: int = -1) -> NDArray[Any]:
    """The same elements as an aligned array in the machine's byte order. It shares their memory if it can."""
    if type(x) is not np.ndarray:
        x = _tensor_to_numpy(x, packed_axis) if is_tensor(x) else _other_to_numpy(x)
    array: NDArray[Any] = x
    # Untyped elements count as aligned anywhere, even as a field of a packed record.
    is_regular = array.flags.c_contiguous or not any(stride % array.itemsize for stride in array.strides)
    if array.flags.aligned and array.dtype.isnative and is_regular:
        return array
    return array.astype(array.dtype.newbyteorder("="))


def _other_to_numpy(x: Array) -> NDArray[Any]:
    sparse = sys.modules.get("scipy.sparse")
    if sparse is not None and sparse.issparse(x):
        if math.prod(x.shape) > 2**28:
            raise Error(
                f"a sparse matrix of shape {x.shape} is too large to make dense; the limit is 2**28 elements"
            )
        x = x.toarray()
    elif isinstance(x, np.ma.MaskedArray) and np.any(x.mask):
        raise Error("an array has masked elements; fill them with x.filled(value)")
    elif hasattr(x, "__dlpack__") and not hasattr(x, "__array__"):
        try:
            x = np.from_dlpack(x)
        except (BufferError, RuntimeError, TypeError) as error:
            if "torch" not in sys.modules:
                raise Error(
                    f"NumPy cannot take this array through DLPack ({error}); import torch, which can"
                ) from None
            x = _tensor_to_numpy(sys.modules["torch"].from_dlpack(x), -1)
    return np.asarray(x)


def _tensor_to_numpy(tensor: Array, packed_axis: int) -> NDArray[Any]:
    # Tensor.numpy() knows neither bf16 nor FP8, so the bits go across as integers.
    dtype = as_format("e2m1" if is_packed(tensor) else tensor.dtype).dtype
    words = getattr(sys.modules["torch"], f"int{8 * dtype.itemsize}")
    array: NDArray[Any] = plain_tensor(tensor, packed_axis).view(words).cpu().numpy()
    return array.view(dtype)


@functools.cache
def torch_dtype(dtype: np.dtype[Any]) -> Any:
    """PyTorch's type for a NumPy one, or None if it has none that can be computed with."""
    is_tiny = as_format(dtype).bits < 8
    return None if is_tiny else getattr(sys.modules["torch"], dtype.name, None)


def like(model: Array | None, values: NDArray[Any]) -> Array:
    """`values` as the kind of array that `model` is, on its device."""
    if model is None:
        return values
    if is_tensor(model) and values.dtype.kind == "c":
        return sys.modules["torch"].from_numpy(values).to(model.device)
    if is_tensor(model):
        if torch_dtype(values.dtype) is None:
            values = values.astype(np.int8 if as_format(values.dtype).is_integer else np.float32)
        words = sys.modules["torch"].from_numpy(values.view(f"i{values.itemsize}"))
        return words.view(torch_dtype(values.dtype)).to(model.device)
    jax = sys.modules["jax"]
    if jax.dtypes.canonicalize_dtype(values.dtype) != values.dtype:
        raise Error(f"JAX would narrow a result in {values.dtype}; set jax_enable_x64, or pass NumPy arrays")
    devices = model.devices()
    return jax.device_put(values, next(iter(devices)) if model.committed and len(devices) == 1 else None)


def broadcast_to(x: Array, shape: tuple[int, ...]) -> Array:
    return x.broadcast_to(shape) if is_tensor(x) else np.broadcast_to(x, shape)


def strides_of(x: Array) -> tuple[int, ...]:
    """In elements."""
    return tuple(x.stride() if is_tensor(x) else (stride // x.itemsize for stride in x.strides))


def stacked(x: Array) -> Array:
    """An array of any rank as a batch of matrices."""
    rows, columns = (1, 1, *x.shape)[-2:]
    return x.reshape(math.prod(x.shape[:-2]), rows, columns)


def view_in(x: Array, format: Format | None = None, codes: bool = True) -> View:
    """An array as a batch of matrices in `format`, or in its own. f32 words pass as tf32 unchanged."""
    array = stacked(to_numpy(x))
    own = element_format(array.dtype, format, codes)
    if format is None or own == format or (format._has_own_dtype and format.dtype == array.dtype):
        return array, format or own
    return _core.convert((array, own), format)[0], format


def empty_result(format: Format, shape: tuple[int, ...]) -> NDArray[Any]:
    """Room for codes, which `values_of` then reads."""
    return np.empty(shape, format.dtype if format._has_own_dtype else f"u{format.itemsize}")


def values_of(matrix: Matrix) -> NDArray[Any]:
    """A batch of the library's matrices as an array of `Format.dtype`."""
    codes, name = matrix
    format = as_format(name)
    if not format._has_own_dtype:
        codes, _ = _core.convert((codes, format), as_format(format.dtype))
    return codes.view(format.dtype)
