"""Triton's launches under `tcnum emulate`, for the whole life of a process."""

from __future__ import annotations

import dataclasses
from contextlib import ExitStack
from typing import Any

from tcnum.triton._versions import check_version, is_supported

_for_good = ExitStack()


class _Refusal:
    """A program that imports another Triton runs until it asks for the GPU."""

    def __init__(self) -> None:
        check_version()

    @staticmethod
    def is_active() -> bool:
        return True


def install(triton: Any) -> None:
    kind: type = _Refusal
    if is_supported():
        from tcnum.triton._autotune import choosing
        from tcnum.triton._driver import ProcessDriver

        kind = ProcessDriver
        _for_good.enter_context(choosing(None, ProcessDriver()))
    backends = triton.backends.backends
    backends["nvidia"] = dataclasses.replace(backends["nvidia"], driver=kind)
