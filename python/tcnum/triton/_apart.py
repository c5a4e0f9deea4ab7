"""Lowers a kernel to LLVM's IR in a process of its own. That process runs this file, and imports no tcnum.

Triton 3.6 picks its conversions of FP8 once in a process, for the first GPU that it compiles one for.
A kernel for another GPU would then silently round as the first does.
"""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from triton._C.libtriton import ir, llvm
from triton.backends.nvidia.compiler import CUDABackend


def make_llir(backend: Any, module: Any, metadata: dict[str, Any], options: Any, capability: int) -> str:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "kernel.ttgir").write_text(str(module))
        (folder / "given").write_bytes(pickle.dumps((backend.target, metadata, options, capability)))
        child = subprocess.run(
            [sys.executable, __file__, name],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            capture_output=True,
            text=True,
        )
        if child.returncode != 0:
            raise RuntimeError(f"Triton could not lower the kernel:\n{child.stderr[-4000:]}")
        text, completed = pickle.loads((folder / "made").read_bytes())
    metadata.update(completed)
    llvm.init_targets()  # The next stage crashes without this, which Triton's own lowering does.
    return str(text)


def _serve(folder: Path) -> None:
    target, metadata, options, capability = pickle.loads((folder / "given").read_bytes())
    backend, context = CUDABackend(target), ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    module = ir.parse_mlir_module(str(folder / "kernel.ttgir"), context)
    module.context = context
    text = backend.make_llir(module, metadata, options, capability)
    (folder / "made").write_bytes(pickle.dumps((text, metadata)))


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
