"""Gives pytest the option ``--tcnum-gpu NAME``, under which every Triton kernel of a suite is emulated."""

from __future__ import annotations

from collections.abc import Generator

import pytest

import tcnum


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("tcnum")
    group.addoption("--tcnum-gpu", metavar="NAME", help="run Triton kernels on the CPU, with this GPU's bits")
    group.addoption(
        "--tcnum-strict", action="store_true", help="with it, fail on an operation that may differ"
    )


@pytest.hookimpl(wrapper=True)
def pytest_collection(session: pytest.Session) -> Generator[None, object, object]:
    """A module of tests may ask Triton for its target as it is imported."""
    return (yield from _emulated(session.config))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item: pytest.Item) -> Generator[None, object, object]:
    return (yield from _emulated(item.config))


def _emulated(config: pytest.Config) -> Generator[None, object, object]:
    gpu, strict = config.getoption("tcnum_gpu"), config.getoption("tcnum_strict")
    if gpu is None:
        if strict:
            raise pytest.UsageError("--tcnum-strict needs --tcnum-gpu")
        return (yield)
    with tcnum.triton.emulate(gpu, strict=strict):
        return (yield)
