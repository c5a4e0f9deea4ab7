"""Run a kernel from its PTX on a CPU, with the bits of a GPU.

>>> module = tcnum.ptx.Module(text, gpu="H100")
>>> module.launch("scale", 4, 256, x, np.float32(0.1), len(x))
"""

from tcnum.ptx._arguments import TensorMap
from tcnum.ptx._module import Module
from tcnum.ptx._records import (
    Card,
    KernelError,
    LaunchReport,
    Location,
    Parameter,
    Remark,
    Signature,
    find_card,
)

__all__ = [
    "Card",
    "KernelError",
    "LaunchReport",
    "Location",
    "Module",
    "Parameter",
    "Remark",
    "Signature",
    "TensorMap",
    "find_card",
]
