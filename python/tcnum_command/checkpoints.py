"""From what torch.save writes to safetensors."""

from __future__ import annotations

import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file


def _tensors(saved: Any, name: str) -> Iterator[tuple[str, Any]]:
    if isinstance(saved, torch.Tensor):
        yield name or "x", saved
    elif isinstance(saved, Mapping | list | tuple):
        for key, value in saved.items() if isinstance(saved, Mapping) else enumerate(saved):
            yield from _tensors(value, f"{name}.{key}" if name else str(key))


def convert(path: str, name: str | None, to: Path) -> None:
    """Copy the tensor of that name, or else all of them. Nested names are joined by dots. No code is run."""
    tensors = dict(_tensors(torch.load(path, "cpu", weights_only=True, mmap=zipfile.is_zipfile(path)), ""))
    if name is not None and name not in tensors:
        raise ValueError(f"it has no tensor {name!r}; it holds {', '.join(list(tensors)[:12])}")
    to.parent.mkdir()
    chosen = {key: x for key, x in tensors.items() if name in (None, key)}
    save_file({key: x.detach().to_dense().contiguous().clone() for key, x in chosen.items()}, to)
