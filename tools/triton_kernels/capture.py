"""Save a hash of what this GPU gives for every configuration, under the Triton that is installed."""

from __future__ import annotations

import argparse
import hashlib
import json

import torch
import triton
from torch import Tensor

from tools.triton_kernels.configurations import CONFIGURATIONS
from tools.triton_kernels.further_configurations import FURTHER_CONFIGURATIONS

ALL_CONFIGURATIONS = CONFIGURATIONS | FURTHER_CONFIGURATIONS


def digest(results: list[Tensor]) -> str:
    codes = b"".join(x.cpu().contiguous().view(torch.uint8).numpy().tobytes() for x in results)
    return hashlib.sha256(codes).hexdigest()[:16]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=argparse.FileType("x"), help="a new .json file")
    output = parser.parse_args().output
    triton.set_allocator(lambda size, _alignment, _stream: torch.empty(size, dtype=torch.int8, device="cuda"))
    hashes = {}
    for name, launch in ALL_CONFIGURATIONS.items():
        try:
            hashes[name] = digest(launch("cuda"))
        except triton.CompilationError as error:
            print(f"{name} does not compile: {error}")
    about = {"card": torch.cuda.get_device_name(), "triton": triton.__version__}
    json.dump(about | {"hashes": hashes}, output, indent=1)


if __name__ == "__main__":
    main()
