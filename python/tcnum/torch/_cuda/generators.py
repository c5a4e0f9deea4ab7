"""Random operators, which draw from PyTorch's own generators for CUDA."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch

from tcnum.torch._cuda.views import signature_of
from tcnum.torch._dispatch import Arguments, Keywords, Operator

if TYPE_CHECKING:
    from tcnum.torch._cuda.gpu import Gpu

UNMODELLED = "its random numbers are not the card's"


def next_seed(generator: Any = None) -> int:
    """For what the host draws by itself. It follows from the generator's state, and advances that."""
    generator = generator or torch.cuda.default_generators[0]
    offset = generator.get_offset()
    generator.set_offset(offset + 4)
    # The CPU's generator reads only the low half of a seed.
    return hash((generator.initial_seed(), offset)) % 2**32


def draw(gpu: Gpu, op: Operator, args: Arguments, kwargs: Keywords) -> Any:
    names = list(signature_of(op.func).parameters)
    place = names.index("generator") if "generator" in names else len(args)
    args, generator = (
        args[:place],
        (*args, None)[place] if place < len(args) else kwargs.pop("generator", None),
    )
    if generator is not None and generator.device.type != "cuda":
        raise RuntimeError(f"Expected a 'cuda' device type for generator but found '{generator.device.type}'")
    gpu.tally.missed(op.name, UNMODELLED)
    if "generator" in names:
        return op.func(*args, **kwargs, generator=torch.Generator().manual_seed(next_seed(generator)))
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(next_seed())
        return op.func(*args, **kwargs)
