"""Calls of cuBLAS by its real names, which test_emulate_cublas.py runs under `tcnum emulate`.

Operands are stored by rows, so as in PyTorch cuBLAS is asked for the transposed product.
"""

import ctypes
import pickle
import sys
from pathlib import Path

import ml_dtypes  # noqa: F401  It gives NumPy the names of the narrow types.
import numpy as np

TYPES = {
    "float32": 0,
    "float64": 1,
    "float16": 2,
    "int8": 3,
    "complex64": 4,
    "complex128": 5,
    "int32": 10,
    "bfloat16": 14,
    "float8_e4m3fn": 28,
    "float8_e5m2": 29,
    "float4_e2m1fn": 33,
}
LETTERS = {"float16": "H", "float32": "S", "float64": "D", "complex64": "C", "complex128": "Z"}
LIBRARY = ctypes.CDLL(None)


class StatusError(Exception):
    pass


def call(name, *arguments):
    def passed(x):
        if isinstance(x, np.ndarray):
            return ctypes.c_void_p(x.ctypes.data)
        return ctypes.c_int64(x) if isinstance(x, int) else x

    if status := getattr(LIBRARY, name)(*map(passed, arguments)):
        raise StatusError(status)


def created(name, *arguments):
    handle = ctypes.c_void_p()
    call(name, ctypes.byref(handle), *arguments)
    return handle


def on_gpu(x):
    """The stand-in's memory is the host's, so NumPy can see it."""
    memory = (ctypes.c_char * x.nbytes).from_address(created("cudaMalloc", max(x.nbytes, 1)).value)
    copy = np.frombuffer(memory, x.dtype).reshape(x.shape)
    copy[...] = x
    return copy


def stored(x, letter):
    """The letter C stands for the conjugate, stored by columns."""
    x = x if letter == "N" else x.swapaxes(-1, -2)
    return on_gpu(x.conj() if letter == "C" else x)


def gemm(a, b, c=None, *, layout="NT", alpha=1, beta=0, settings=(), compute=None, algorithm=-1, gap=0):
    """The result and the mantissa bits. With a compute type it is GemmEx, and with three axes a batch."""
    (*batch, m, k), n = a.shape, b.shape[-1]
    d = np.zeros((*batch, m, n + gap), a.dtype if c is None else c.dtype)
    d[..., :n] = 0 if c is None else c
    d, bits = on_gpu(d), on_gpu(np.zeros(1, np.int32))
    handle = created("cublasCreate_v2")
    call("cublasSetFixedPointEmulationMantissaBitCountPointer", handle, bits)
    for name, *values in settings:
        call(f"cublasSet{name}", handle, *values)

    def matrix(x):
        return [x, *[TYPES[x.dtype.name]] * (compute is not None), x.shape[-1], *[x[0].size] * len(batch)]

    factors = {None: a.dtype, 64: "f2", 65: "f2", 72: "i4"}.get(compute, np.promote_types(d.dtype, "f4"))
    if compute is None:
        name = LETTERS[a.dtype.name] + ("gemmStridedBatched" if batch else "gemm" + "_v2" * (a.itemsize > 2))
    else:
        name = "GemmStridedBatchedEx" if batch else "GemmEx"
    head = "NTC".index(layout[1]), "NTC".index(layout[0]), n, m, k, np.array(alpha, factors)
    operands = *matrix(stored(b, layout[1])), *matrix(stored(a, layout[0]))
    tail = np.array(beta, factors), *matrix(d), *batch, *(() if compute is None else (compute, algorithm))
    call(f"cublas{name}", handle, *head, *operands, *tail)
    return d[..., :n].copy(), int(bits[0])


def lt_matmul(
    a, b, c, *, out=None, alpha=1, beta=0, compute=68, attributes=(), pointers=(), workspace=32 << 20
):
    """The result of a layout NT, and what the pointers then point to. Both are by the attributes' numbers."""
    m, n = len(a), b.shape[1]
    c, d = on_gpu(c), on_gpu(np.zeros((m, n), out or c.dtype))
    handle, operation = created("cublasLtCreate"), created("cublasLtMatmulDescCreate", compute, 0)
    arrays = {number: on_gpu(x) for number, x in dict(pointers).items()}
    addresses = {number: np.uint64(x.ctypes.data) for number, x in arrays.items()}
    for number, value in {3: 1, **dict(attributes), **addresses}.items():
        word = np.array(value, np.int32 if type(value) is int else None)
        call("cublasLtMatmulDescSetAttribute", operation, number, word, word.nbytes)

    def matrix(x):
        layout = created("cublasLtMatrixLayoutCreate", TYPES[x.dtype.name], *x.shape[::-1], x.shape[1])
        if TYPES[x.dtype.name] == 33:
            x = x.view(np.uint8)[:, ::2] | x.view(np.uint8)[:, 1::2] << 4
        return x if x is c or x is d else on_gpu(x), layout

    factors = np.array(alpha, np.float32), np.array(beta, np.float32)
    operands = *matrix(b.T), *matrix(a), factors[1], *matrix(c), *matrix(d)
    call("cublasLtMatmul", handle, operation, factors[0], *operands, None, None, workspace, None)
    return d.copy(), {number: x.copy() for number, x in arrays.items()}


def routine(name, *arguments, math_mode=0):
    """Any function with a handle. Arrays with axes go to the GPU, and the result is all the arrays."""
    handle = created("cublasCreate_v2")
    call("cublasSetMathMode", handle, math_mode)
    given = [on_gpu(x) if isinstance(x, np.ndarray) and x.ndim > 0 else x for x in arguments]
    call(name, handle, *given)
    return [x.copy() for x in given if isinstance(x, np.ndarray)]


def missing(names):
    return [name for name in names if not hasattr(LIBRARY, name)]


def main(path):
    """The file has the calls, and then takes what each gave, or the status with which it ended."""
    results = []
    for function, arguments, keywords in pickle.loads(path.read_bytes()):
        try:
            results.append(globals()[function](*arguments, **keywords))
        except StatusError as error:
            results.append(error.args[0])
    path.write_bytes(pickle.dumps(results))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
