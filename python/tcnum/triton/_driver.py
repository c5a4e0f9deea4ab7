"""What Triton's runtime calls in place of a GPU's driver."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn
from unittest import mock

import triton

from tcnum._base.coverage import Tally
from tcnum._base.ledger import LedgerTally, emulated_gpu
from tcnum._core import Error
from tcnum.triton import _nvidia
from tcnum.triton._compile import Target, find_target
from tcnum.triton._launch import Launcher, Trial


class _Device(int):
    """Reads as device 0. Triton keeps its kernels and limits by device, so each target has its own."""

    __hash__ = object.__hash__

    def __eq__(self, other: object) -> bool:
        return self is other


@functools.cache
def _device_of(_target: Target) -> _Device:
    return _Device()


class _Utilities:
    def __init__(self, target: Target) -> None:
        self._target = target

    def get_device_properties(self, _device: object) -> dict[str, int]:
        return dict(self._target.properties)

    def load_binary(self, name: str, binary: bytes, _shared: int, _device: object) -> tuple[Any, ...]:
        """With no module, Triton loads a kernel anew for each driver, and never asks one to unload it."""
        resources = _nvidia.find_resources(binary, name) if self._target.is_nvidia else (0, 0, 1024)
        return None, id(binary), *resources

    def set_printf_fifo_size(self, _size: int) -> None:
        pass

    fill_tma_descriptor = fill_tma_descriptor_tiled = staticmethod(_nvidia.fill_tensor_map)

    def fill_tma_descriptor_im2col(self, *_arguments: object) -> NoReturn:
        raise Error("a tensor descriptor in the im2col mode is not supported")


class Driver:
    """
    Attributes:
        stores_in_storage: Whether a store may go anywhere in the storage of a view.
        trial: While it is set, launches go through it.
    """

    torch_device = "cpu"

    def __init__(self, target: Target, tally: Tally, stores_in_storage: bool) -> None:
        self.target, self.tally, self.stores_in_storage = target, tally, stores_in_storage
        self.trial: Trial | None = None
        self.utils = _Utilities(target)
        self.launcher_cls = functools.partial(Launcher, self)

    @contextmanager
    def activated(self) -> Iterator[None]:
        # Asking Triton for the driver to put back would make it look for a GPU.
        with mock.patch.object(triton.runtime.driver, "_active", self):
            yield

    def get_current_target(self) -> Any:
        return self.target.triton

    def get_current_device(self) -> int:
        return _device_of(self.target)

    def get_current_stream(self, _device: object = None) -> int:
        return 0

    def get_device_capability(self, _device: object = None) -> tuple[int, int]:
        arch = self.target.triton.arch
        return divmod(int(arch), 10) if self.target.is_nvidia else (int(arch[3:-2]), int(arch[-2]))

    def get_active_torch_device(self) -> Any:
        return importlib.import_module("torch").device(self.torch_device)

    def get_benchmarker(self) -> NoReturn:
        raise Error("an emulated kernel cannot be timed as a GPU's; benchmark it on one")

    get_device_interface = get_benchmarker


class ProcessDriver(Driver):
    """Takes the place of NVIDIA's under `tcnum emulate`."""

    torch_device = "cuda:0"

    def __init__(self) -> None:
        super().__init__(find_target(str(emulated_gpu())), LedgerTally(), stores_in_storage=True)

    @staticmethod
    def is_active() -> bool:
        return True
