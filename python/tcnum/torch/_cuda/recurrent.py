"""Recurrent layers, which a GPU leaves to cuDNN or to fused cells. They run on the CPU, gradients and all."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from tcnum.torch._cuda.generators import next_seed
from tcnum.torch._cuda.gpu import Gpu
from tcnum.torch._cuda.views import CUDA, two_devices
from tcnum.torch._dispatch import Arguments


def run_recurrent(gpu: Gpu, func: Any, args: Arguments) -> Any:
    gpu.count_on_host(func.overloadpacket.__name__)
    dtype = torch.get_autocast_dtype("cuda") if torch.is_autocast_enabled("cuda") else None

    def on_cpu(x: Tensor) -> Tensor:
        if x.is_floating_point() and not x.is_cuda:
            raise two_devices(x, f"a weight or a state of {func.overloadpacket.__name__}")
        return x.to("cpu", dtype if x.dtype == torch.float32 else None)

    has_dropout = any(isinstance(x, float) and x > 0 for x in args)
    with torch._C._DisableAutocast(), torch.random.fork_rng(devices=[], enabled=has_dropout):
        if has_dropout:
            torch.default_generator.manual_seed(next_seed())
        result = func(*tree_map_only(Tensor, on_cpu, args))
    return tree_map_only(Tensor, lambda x: x.to(CUDA), result)
