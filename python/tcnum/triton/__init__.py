"""Run Triton kernels on a CPU, with the bits of a GPU."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Literal

from tcnum._base.coverage import AssumptionWarning, Coverage, Tally
from tcnum._core import Error
from tcnum.triton._versions import SUPPORTED_VERSIONS, check_version

__all__ = ["SUPPORTED_VERSIONS", "AssumptionWarning", "Coverage", "UnmodelledOperationWarning", "emulate"]


class UnmodelledOperationWarning(AssumptionWarning):
    """A kernel has an operation whose bits may not be the emulated GPU's."""


@contextmanager
def emulate(
    gpu: str = "H100",
    *,
    strict: bool = False,
    config: int | Mapping[str, object] | Literal["all"] | None = None,
    bounds: Literal["view", "storage"] = "view",
) -> Iterator[Coverage]:
    """Run every Triton or Gluon kernel on CPU tensors as a GPU would, for the length of a ``with`` block.

    It needs no GPU, and works whether or not TRITON_INTERPRET is set. It applies to the whole process, in
    which one thread at a time may launch kernels. A kernel that goes wrong raises `tcnum.ptx.KernelError`.

    Args:
        gpu: One of NVIDIA's, from sm_75 to sm_120, or of AMD's CDNA2 or CDNA3.
        strict: Raise an Error from a launch that rests on an assumption, or has an operation which may
            differ. Otherwise such a block ends with one `AssumptionWarning`.
        config: Which configuration an autotuned kernel takes: its index, or values such as
            ``{"BLOCK": 64, "num_warps": 8}``. By default it takes the first that fits the GPU. ``"all"``
            also runs each of the others on the same memory, and reports whether they give the same bits.
        bounds: Where a kernel may store: within the ``"view"`` that it was passed, from its lowest element
            to its highest, or anywhere in that view's ``"storage"``. It may always load from the storage.

    Yields:
        The `Coverage` of the block. It counts each operation of a kernel once for each launch.

    Example:
        >>> with tcnum.triton.emulate(gpu="H100") as coverage:
        ...     kernel[grid](a, b, d)
        >>> print(coverage)
    """
    check_version()
    if bounds not in ("view", "storage"):
        raise Error(f'bounds is {bounds!r}; it must be "view" or "storage"')
    # These use parts of Triton that other versions lack.
    from tcnum.triton._autotune import choosing
    from tcnum.triton._compile import compiling, find_target
    from tcnum.triton._driver import Driver

    tally = Tally(strict)
    driver = Driver(find_target(gpu), tally, stores_in_storage=bounds == "storage")
    with choosing(config, driver), driver.activated(), compiling():
        yield tally.coverage
    tally.warn(UnmodelledOperationWarning)
