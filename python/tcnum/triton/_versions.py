"""The versions of Triton that are supported."""

import triton

from tcnum._core import Error

SUPPORTED_VERSIONS = ("3.6", "3.7", "3.8", "3.9")
"""Of Triton. Another may pass a kernel its arguments otherwise, so it is refused."""


def is_supported() -> bool:
    return ".".join(triton.__version__.split(".")[:2]) in SUPPORTED_VERSIONS


def check_version() -> None:
    if not is_supported():
        first, *_, last = SUPPORTED_VERSIONS
        raise Error(f"this is Triton {triton.__version__}, but tcnum supports Triton {first} to {last}")
